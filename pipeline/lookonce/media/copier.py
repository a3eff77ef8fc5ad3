"""Records a camera's own packets, without encoding."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer, OutputContainer

from lookonce.media import nal_units
from lookonce.media.audio import AudioTrack
from lookonce.media.encoder import TIME_BASE
from lookonce_engines.core.geometry import Size

_COPIED_CODECS = ("h264", "hevc", "mjpeg")
# Sound further than this from the video shows that timestamps have just jumped. It may lag by a whole fragment.
_MAX_SECONDS_SOUND_LEADS = 2
_MAX_SECONDS_SOUND_LAGS = 10
_LEAST_SOUND_STEP = 0.001  # seconds; packets that are closer could get the same time in the file


@dataclass(frozen=True)
class StreamFormat:
    """What a file's header states. Packets can share a file if their layouts are equal, whatever their connection."""

    codec: str
    size: Size
    parameter_sets: frozenset[bytes]
    sound_format: object
    audio: AudioTrack | None = field(compare=False)


class CopiedPacket(NamedTuple):
    """A packet for the recorder, with its time on the camera's clock."""

    packet: Any
    time: float
    stream_format: StreamFormat | None = None  # sound has none

    @property
    def can_start_a_file(self) -> bool:
        return self.stream_format is not None and self.packet.is_keyframe


def duplicate(original: Any, content: bytes | None = None) -> Any:
    """Return a packet like this one, perhaps with other content, in memory of its own that is padded for decoders."""
    content = bytes(original) if content is None else content
    packet: Any = av.Packet(len(content))
    packet.update(content)
    for name in ("pts", "dts", "duration", "is_keyframe", "is_corrupt"):
        setattr(packet, name, getattr(original, name))
    return packet


class PacketCopier:
    """Prepares packets on the camera's thread, so that the recorder needs nothing from the connection."""

    @classmethod
    def of(cls, container: InputContainer) -> Self | None:
        """Return a tap on the container's video and sound, or None for video that is not copied."""
        video = container.streams.video[0]
        sound = next((s for s in container.streams.audio if s.codec_context is not None), None)
        return cls(video, sound) if video.codec_context.codec.canonical_name in _COPIED_CODECS else None

    def __init__(self, video: av.VideoStream, sound: av.AudioStream | None) -> None:
        self._codec = video.codec_context.codec.canonical_name
        self._sound = sound
        self._track = AudioTrack(sound) if sound else None
        # RTSP may give the parameter sets in the stream's description alone. Those of MP4 are added by the filter.
        announced = video.codec_context.extradata or b""
        has_start_codes = nal_units.has_start_codes(announced)
        self._parameter_sets = nal_units.parameter_sets(self._codec, announced) if has_start_codes else frozenset()
        self._layout: StreamFormat | None = None
        self._with_start_codes = BitStreamFilterContext(
            "null" if self._codec == "mjpeg" else f"{self._codec}_mp4toannexb", video
        )

    def video(self, packet: Any, size: Size) -> Iterator[CopiedPacket]:
        """Yield the packet as a file can hold it. This empties `packet`, whose times are on the camera's clock."""
        try:
            converted = self._with_start_codes.filter(packet)
        except av.FFmpegError:  # damaged
            return
        for packet in converted:
            if packet.is_keyframe:
                packet = self._with_parameter_sets(packet)
            if packet.is_keyframe or self._layout is None:
                self._update_layout(size)
            packet.time_base = TIME_BASE
            yield CopiedPacket(packet, float(packet.pts * TIME_BASE), self._layout)

    def _with_parameter_sets(self, keyframe: Any) -> Any:
        """Return the keyframe with all that a file's first frame needs."""
        own = nal_units.parameter_sets(self._codec, memoryview(keyframe))
        if nal_units.sequence_sets(self._codec, own):
            self._parameter_sets = own
            return keyframe
        if not self._parameter_sets:
            return keyframe
        return duplicate(keyframe, nal_units.with_start_codes(self._parameter_sets) + bytes(keyframe))

    def _update_layout(self, size: Size) -> None:
        old = self._layout
        # Some encoders vary the picture parameters as they go. The packets keep those, so they need no new file.
        sequence_sets = nal_units.sequence_sets(self._codec, self._parameter_sets)
        if old and old.size == size and nal_units.sequence_sets(self._codec, old.parameter_sets) == sequence_sets:
            return
        sound_format = self._track.format if self._track else None
        self._layout = StreamFormat(self._codec, size, self._parameter_sets, sound_format, self._track)

    def sound(self, packet: Any, offset: float | None, now: float) -> Iterator[CopiedPacket]:
        if self._track is None or packet.stream is not self._sound or packet.pts is None or offset is None:
            return
        if -_MAX_SECONDS_SOUND_LAGS < packet.pts * packet.time_base + offset - now < _MAX_SECONDS_SOUND_LEADS:
            for carried in self._track.carry(packet, offset):
                yield CopiedPacket(carried, float(carried.dts * carried.time_base))


class VideoCopier:
    """Writes copies of one layout into a file. They may come from several connections."""

    def __init__(self, container: OutputContainer, layout: StreamFormat, start: float) -> None:
        self._container = container
        self._start = start
        self._is_hvc1 = layout.codec == "hevc" and bool(layout.parameter_sets)
        if self._is_hvc1:
            self._video = _add_hvc1_stream(container, layout)
        else:
            self._video = container.add_mux_stream(layout.codec, width=layout.size.width, height=layout.size.height)
        self._video.time_base = TIME_BASE
        self._audio = layout.audio and container.add_stream_from_template(layout.audio.description, opaque=True)
        self._last_sound_time = -math.inf

    def write(self, copy: CopiedPacket) -> None:
        packet = copy.packet
        shift = round(self._start / packet.time_base)
        packet.pts -= shift
        packet.dts -= shift
        if copy.stream_format:
            if self._is_hvc1:
                packet = duplicate(packet, nal_units.with_lengths(bytes(packet)))
                packet.time_base = TIME_BASE
            packet.stream = self._video
            self._container.mux_one(packet)
        # The sound of a new connection may begin before that of the last one ended.
        elif self._audio and packet.dts >= 0 and copy.time > self._last_sound_time + _LEAST_SOUND_STEP:
            self._last_sound_time = copy.time
            packet.stream = self._audio
            self._container.mux_one(packet)

    def close(self) -> None:
        self._container.close()


def _add_hvc1_stream(container: OutputContainer, layout: StreamFormat) -> av.stream.Stream:
    """Add H.265 under the tag that Apple's players need. Its packets must have lengths in place of start codes.

    PyAV can set a tag only on a stream that is made from a template. The template comes from an empty MP4, because
    FFmpeg strips the parameter sets from every packet of an hvc1 stream whose header is not in MP4's form already.
    That would ruin video whose sets change.
    """
    width, height = layout.size
    header = nal_units.with_start_codes(layout.parameter_sets)
    empty_mp4 = io.BytesIO()
    with (
        av.open(io.BytesIO(header), "r", "hevc") as raw,
        av.open(empty_mp4, "w", "mp4", container_options={"movflags": "empty_moov"}) as muxer,
    ):
        muxer.add_stream_from_template(raw.streams.video[0], opaque=True, width=width, height=height, extradata=header)
        muxer.start_encoding()
    with av.open(io.BytesIO(empty_mp4.getvalue()), "r", "mp4") as template:
        stream: av.stream.Stream = container.add_stream_from_template(
            template.streams.video[0], opaque=True, codec_tag="hvc1"
        )
    return stream
