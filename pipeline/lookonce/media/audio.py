"""Takes a source's sound into its recording: copied where browsers can play it, and otherwise converted to AAC."""

import contextlib
import io
from fractions import Fraction
from typing import Any

import av
from av.container import InputContainer

_AAC_RATE = 48000  # samples a second


def first_sound_stream(container: InputContainer) -> av.AudioStream | None:
    """Return the first stream of sound that FFmpeg can decode, if there is one."""
    return next((stream for stream in container.streams.audio if stream.codec_context is not None), None)


class AudioTrack:
    """Turns the packets of one stream of sound into packets that an MP4 can hold.

    It works on the thread that reads the source, so the recorder needs nothing from the open file or connection.
    A recorder makes its own stream from `description`. Tracks of equal `format` can follow one another in a file.
    """

    def __init__(self, source: av.AudioStream) -> None:
        self._is_copied = _can_be_copied(source.codec_context)
        # This container is never written. It keeps the stream's description alive after the source is closed.
        self._holder = av.open(io.BytesIO(), "w", format="mp4")
        if self._is_copied:
            self.description = self._holder.add_stream_from_template(source, opaque=True)
        else:
            layout = "mono" if source.codec_context.layout.nb_channels == 1 else "stereo"
            self.description = self._holder.add_stream("aac", rate=_AAC_RATE, layout=layout)
            self.description.codec_context.time_base = Fraction(1, _AAC_RATE)
            self._holder.start_encoding()
        output = self.description.codec_context
        self.format = (output.codec.canonical_name, output.sample_rate, output.layout.nb_channels, output.extradata)
        self._resampler: av.AudioResampler | None = None
        self._resampler_input: tuple[str, str, int] | None = None
        self._latest_time: Fraction | None = None

    def convert(self, packet: Any, offset: float) -> list[Any]:
        """Return the packets to record for this one, with `offset` seconds added to their times.

        The empty packet with which a demuxer ends brings out what the encoder still holds.
        """
        if packet.pts is not None:
            packet.pts += round(offset / packet.time_base)
            packet.dts = packet.pts
        packets = [packet] if self._is_copied else self._as_aac(packet)
        return [packet for packet in packets if self._moves_forward(packet)]

    def _as_aac(self, packet: Any) -> list[Any]:
        encoder = self.description.codec_context
        packets = []
        with contextlib.suppress(av.FFmpegError):  # a damaged packet is a moment of silence
            for frame in packet.decode():
                for resampled in self._resampler_for(frame).resample(frame):
                    packets += encoder.encode(resampled)
        if not packet.size:
            packets += encoder.encode(None)
        return packets

    def _resampler_for(self, frame: av.AudioFrame) -> av.AudioResampler:
        """Return a resampler that takes this frame. One takes only a single format, and a stream's may change."""
        frame_format = (frame.format.name, frame.layout.name, frame.rate)
        if self._resampler is None or frame_format != self._resampler_input:
            self._resampler = av.AudioResampler("fltp", self.description.codec_context.layout, _AAC_RATE)
            self._resampler_input = frame_format
        return self._resampler

    def _moves_forward(self, packet: Any) -> bool:
        """Say whether the packet is later than all before it, as a file requires, and note its time if so."""
        if packet.dts is None or not packet.size:
            return False
        time = packet.dts * packet.time_base
        if self._latest_time is not None and time <= self._latest_time:
            return False
        self._latest_time = time
        return True


def _can_be_copied(codec: av.AudioCodecContext) -> bool:
    if codec.codec.canonical_name == "mp3":
        return True
    # AAC from a transport stream lacks the set-up bytes that an MP4 header needs.
    return codec.name in ("aac", "opus") and bool(codec.extradata)
