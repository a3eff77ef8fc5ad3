"""Records a camera's own packets, without encoding."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer, OutputContainer

from lookonce.video.audio import AudioTrack
from lookonce.video.encoder import TIME_BASE
from lookonce_engines.geometry import Size

# The start of each codec's sequence parameters, which a file's first frame needs.
_PARAMETERS = {"h264": rb"\x00\x00\x01[\x27\x47\x67]", "hevc": rb"\x00\x00\x01\x42\x01", "mjpeg": rb""}
_MAX_SOUND_OFFSET = 2  # seconds from the video


class Layout(NamedTuple):
    """What a file's header states, so a change needs a new file."""

    codec: str
    size: Size
    audio: AudioTrack | None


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
        return cls(video, sound) if video.codec_context.codec.canonical_name in _PARAMETERS else None

    def __init__(self, video: av.VideoStream, sound: av.AudioStream | None) -> None:
        self._codec, self._sound = video.codec_context.codec.canonical_name, sound
        self._track = AudioTrack(sound) if sound else None
        self._announced = video.codec_context.extradata or b""
        self._with_start_codes = BitStreamFilterContext(
            "null" if self._codec == "mjpeg" else f"{self._codec}_mp4toannexb", video
        )

    def video(self, packet: Any, size: Size) -> Iterator[Copy]:
        """It empties the packet, whose times are on the camera's clock."""
        try:
            converted = self._with_start_codes.filter(packet)
        except av.FFmpegError:  # damaged
            return
        for packet in converted:
            # RTSP may give the parameters in the stream's description alone.
            if packet.is_keyframe and not re.search(_PARAMETERS[self._codec], memoryview(packet)):
                packet = duplicate(packet, self._announced)
            packet.time_base = TIME_BASE
            yield Copy(packet, float(packet.pts * TIME_BASE), Layout(self._codec, size, self._track))

    def sound(self, packet: Any, offset: float | None, now: float) -> Iterator[Copy]:
        if self._track is None or packet.stream is not self._sound or packet.pts is None or offset is None:
            return
        if abs(packet.pts * packet.time_base + offset - now) < _MAX_SOUND_OFFSET:  # else timestamps have just jumped
            for carried in self._track.carry(packet, offset):
                yield Copy(carried, float(carried.dts * carried.time_base))


class VideoCopier:
    def __init__(self, container: OutputContainer, layout: Layout, start: float) -> None:
        self._container, self._start = container, start
        self._video = container.add_mux_stream(layout.codec, width=layout.size.width, height=layout.size.height)
        self._video.time_base = TIME_BASE
        self._audio = layout.audio and container.add_stream_from_template(layout.audio.description, opaque=True)

    def write(self, copy: Copy) -> None:
        packet = copy.packet
        shift = round(self._start / packet.time_base)
        packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
        if copy.layout:
            packet.stream = self._video
            self._container.mux_one(packet)
        elif packet.dts >= 0:
            packet.stream = self._audio
            self._container.mux_one(packet)

    def close(self) -> None:
        self._container.close()
