"""Carries a file's sound to its recording: copied where browsers can play it, and otherwise as AAC."""

import contextlib
import io
from fractions import Fraction
from typing import Any

import av

_AAC_RATE = 48000


class AudioTrack:
    """Packets are prepared on the capture thread, so the recorder needs nothing from the open file."""

    def __init__(self, source: av.AudioStream) -> None:
        codec = source.codec_context
        # AAC from a transport stream lacks the set-up bytes that an MP4 header needs.
        self._copy = codec.codec.canonical_name == "mp3" or (codec.name in ("aac", "opus") and bool(codec.extradata))
        # This container is never written. It keeps the stream's description alive after the file is closed.
        self._holder = av.open(io.BytesIO(), "w", format="mp4")
        if self._copy:
            self.description = self._holder.add_stream_from_template(source, opaque=True)
        else:
            layout = "mono" if codec.layout.nb_channels == 1 else "stereo"
            self.description = self._holder.add_stream("aac", rate=_AAC_RATE, layout=layout)
            self.description.codec_context.time_base = Fraction(1, _AAC_RATE)
            self._holder.start_encoding()
        carried = self.description.codec_context
        # Tracks with the same format can follow one another in a file.
        self.format = (carried.codec.canonical_name, carried.sample_rate, carried.layout.nb_channels, carried.extradata)
        self._resampler: av.AudioResampler | None = None
        self._resampler_input: tuple[str, str, int] | None = None
        self._latest: Fraction | None = None

    def carry(self, packet: Any, offset: float) -> list[Any]:
        """`offset` moves the file's timestamps to the recording's. The demuxer's last, empty packet flushes."""
        if packet.pts is not None:
            packet.pts = packet.dts = packet.pts + round(offset / packet.time_base)
        packets = [packet] if self._copy else self._as_aac(packet)
        return [packet for packet in packets if self._moves_forward(packet)]

    def _as_aac(self, packet: Any) -> list[Any]:
        encoder = self.description.codec_context
        packets = []
        with contextlib.suppress(av.FFmpegError):  # a damaged packet is a moment of silence
            for frame in packet.decode():
                if (kind := (frame.format.name, frame.layout.name, frame.rate)) != self._resampler_input:
                    self._resampler, self._resampler_input = av.AudioResampler("fltp", encoder.layout, _AAC_RATE), kind
                assert self._resampler is not None
                for resampled in self._resampler.resample(frame):
                    packets += encoder.encode(resampled)
        return packets if packet.size else packets + encoder.encode(None)

    def _moves_forward(self, packet: Any) -> bool:
        if packet.dts is None or not packet.size:
            return False
        time = packet.dts * packet.time_base
        if self._latest is not None and time <= self._latest:
            return False
        self._latest = time
        return True
