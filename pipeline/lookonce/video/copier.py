"""Records a camera's own packets, without encoding."""

import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer, OutputContainer

from lookonce.video.audio import AudioTrack
from lookonce.video.encoder import TIME_BASE
from lookonce_engines.geometry import Size

_START_CODE = b"\x00\x00\x01"
_COPIED_CODECS = ("h264", "hevc", "mjpeg")
# The first byte of each unit that describes the whole sequence (SPS, VPS), that describes pictures (PPS), and that
# holds a slice of a picture.
_SEQUENCE_UNITS = {"h264": b"\x27\x47\x67", "hevc": b"\x40\x42"}
_PICTURE_UNITS = {"h264": b"\x28\x48\x68", "hevc": b"\x44"}
_FIRST_SLICE = {
    "h264": re.compile(rb"\x00\x00\x01[\x01\x21\x41\x61\x25\x45\x65]"),
    "hevc": re.compile(rb"\x00\x00\x01[\x00-\x3f]"),
}
# Sound further than this from the video shows that timestamps have just jumped. It may lag by a whole fragment.
_MAX_SECONDS_SOUND_LEADS = 2
_MAX_SECONDS_SOUND_LAGS = 10
_LEAST_SOUND_STEP = 0.001  # seconds; packets that are closer could get the same time in the file


@dataclass(frozen=True)
class Layout:
    """What a file's header states. Packets can share a file if their layouts are equal, whatever their connection."""

    codec: str
    size: Size
    parameter_sets: frozenset[bytes]
    sound_format: object
    audio: AudioTrack | None = field(compare=False)


class Copy(NamedTuple):
    packet: Any
    time: float
    layout: Layout | None = None  # sound has none

    @property
    def can_start_a_file(self) -> bool:
        return self.layout is not None and self.packet.is_keyframe


def duplicate(original: Any, prefix: bytes = b"") -> Any:
    """In memory of its own, with the padding that decoders read into."""
    packet: Any = av.Packet(len(prefix) + original.size)
    packet.update(prefix + bytes(original))
    for name in ("pts", "dts", "duration", "is_keyframe", "is_corrupt"):
        setattr(packet, name, getattr(original, name))
    return packet


class Tap:
    """Prepares packets on the camera's thread, so that the recorder needs nothing from the connection."""

    @classmethod
    def of(cls, container: InputContainer) -> Self | None:
        """None for video that an MP4 cannot hold."""
        video = container.streams.video[0]
        sound = next((s for s in container.streams.audio if s.codec_context is not None), None)
        return cls(video, sound) if video.codec_context.codec.canonical_name in _COPIED_CODECS else None

    def __init__(self, video: av.VideoStream, sound: av.AudioStream | None) -> None:
        self._codec, self._sound = video.codec_context.codec.canonical_name, sound
        self._track = AudioTrack(sound) if sound else None
        # RTSP may give the parameter sets in the stream's description alone. Those of MP4 are added by the filter.
        announced = video.codec_context.extradata or b""
        has_start_codes = announced.startswith((_START_CODE, b"\x00" + _START_CODE))
        self._parameter_sets = _parameter_sets(self._codec, announced) if has_start_codes else frozenset()
        self._layout: Layout | None = None
        self._with_start_codes = BitStreamFilterContext(
            "null" if self._codec == "mjpeg" else f"{self._codec}_mp4toannexb", video
        )

    def video(self, packet: Any, size: Size) -> Iterator[Copy]:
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
            yield Copy(packet, float(packet.pts * TIME_BASE), self._layout)

    def _with_parameter_sets(self, keyframe: Any) -> Any:
        """Return the keyframe with all that a file's first frame needs."""
        own = _parameter_sets(self._codec, memoryview(keyframe))
        if _sequence_sets(self._codec, own):
            self._parameter_sets = own
            return keyframe
        return duplicate(keyframe, _with_start_codes(self._parameter_sets)) if self._parameter_sets else keyframe

    def _update_layout(self, size: Size) -> None:
        old = self._layout
        # Some encoders vary H.264's picture parameters from keyframe to keyframe, and its packets keep them.
        sequence_sets = _sequence_sets(self._codec, self._parameter_sets)
        if (
            self._codec == "h264"
            and old
            and (old.size, _sequence_sets("h264", old.parameter_sets)) == (size, sequence_sets)
        ):
            return
        sound_format = self._track.format if self._track else None
        self._layout = Layout(self._codec, size, self._parameter_sets, sound_format, self._track)

    def sound(self, packet: Any, offset: float | None, now: float) -> Iterator[Copy]:
        if self._track is None or packet.stream is not self._sound or packet.pts is None or offset is None:
            return
        if -_MAX_SECONDS_SOUND_LAGS < packet.pts * packet.time_base + offset - now < _MAX_SECONDS_SOUND_LEADS:
            for carried in self._track.carry(packet, offset):
                yield Copy(carried, float(carried.dts * carried.time_base))


def _parameter_sets(codec: str, content: bytes | memoryview) -> frozenset[bytes]:
    """Return the parameter sets that come before the first slice of a picture."""
    if codec not in _FIRST_SLICE:
        return frozenset()
    first_slice = _FIRST_SLICE[codec].search(content)
    head = bytes(content[: first_slice.start()] if first_slice else content)
    units = (unit.rstrip(b"\x00") for unit in head.split(_START_CODE))
    return frozenset(unit for unit in units if unit and unit[0] in _SEQUENCE_UNITS[codec] + _PICTURE_UNITS[codec])


def _sequence_sets(codec: str, parameter_sets: frozenset[bytes]) -> set[bytes]:
    return {unit for unit in parameter_sets if unit[0] in _SEQUENCE_UNITS[codec]}


def _with_start_codes(parameter_sets: frozenset[bytes]) -> bytes:
    """Join the sets, each after those that it refers to."""
    # The low five bits of the first byte rise in that order, in both codecs.
    in_order = sorted(parameter_sets, key=lambda unit: (unit[0] & 0x1F, unit))
    return b"".join(b"\x00" + _START_CODE + unit for unit in in_order)


class VideoCopier:
    """Writes copies of one layout into a file. They may come from several connections."""

    def __init__(self, container: OutputContainer, layout: Layout, start: float) -> None:
        self._container = container
        self._start = start
        self._video = _add_video_stream(container, layout)
        self._video.time_base = TIME_BASE
        self._audio = layout.audio and container.add_stream_from_template(layout.audio.description, opaque=True)
        self._last_sound_time = -math.inf

    def write(self, copy: Copy) -> None:
        packet = copy.packet
        shift = round(self._start / packet.time_base)
        packet.pts -= shift
        packet.dts -= shift
        if copy.layout:
            packet.stream = self._video
            self._container.mux_one(packet)
        # The sound of a new connection may begin before that of the last one ended.
        elif self._audio and packet.dts >= 0 and copy.time > self._last_sound_time + _LEAST_SOUND_STEP:
            self._last_sound_time = copy.time
            packet.stream = self._audio
            self._container.mux_one(packet)

    def close(self) -> None:
        self._container.close()


def _add_video_stream(container: OutputContainer, layout: Layout) -> av.stream.Stream:
    width, height = layout.size
    if layout.codec != "hevc" or not layout.parameter_sets:
        return container.add_mux_stream(layout.codec, width=width, height=height)
    # Apple's players refuse FFmpeg's default tag, hev1. PyAV can set another only on a stream made from a template.
    header = _with_start_codes(layout.parameter_sets)
    with av.open(io.BytesIO(header), "r", "hevc") as template:
        stream = container.add_stream_from_template(template.streams.video[0], opaque=True, width=width, height=height)
    stream.codec_context.extradata = header
    stream.codec_context.codec_tag = "hvc1"
    return stream
