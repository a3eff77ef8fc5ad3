"""Records a camera's packets without encoding them. `PacketCopier` prepares them, and `VideoCopier` writes them."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer, OutputContainer

from lookonce.media import nal_units
from lookonce.media.audio import AudioTrack, first_sound_stream
from lookonce.media.encoder import TIME_BASE
from lookonce_engines.core.geometry import Size

_COPIED_CODECS = ("h264", "hevc", "mjpeg")
# Sound further than this from the video shows that timestamps have just jumped. It may lag by a whole fragment.
_MAX_SECONDS_SOUND_LEADS = 2
_MAX_SECONDS_SOUND_LAGS = 10
_LEAST_SOUND_STEP = 0.001  # seconds; packets that are closer could get the same time in the file


@dataclass(frozen=True)
class StreamFormat:
    """Holds what a file's header states. Packets of equal formats can share a file, whatever their connection."""

    codec: str
    size: Size
    parameter_sets: frozenset[bytes]
    sound_format: object
    audio: AudioTrack | None = field(compare=False)


class CopiedPacket(NamedTuple):
    """Carries a packet to the recorder, with its time on the camera's clock."""

    packet: Any
    time: float
    stream_format: StreamFormat | None = None  # sound has none

    @property
    def can_start_a_file(self) -> bool:
        """Say whether this is a keyframe of the video, which needs no packet before it."""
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
    """Prepares the packets of one connection for a file.

    It works on the camera's thread, so that the recorder needs nothing from the connection.
    """

    @classmethod
    def of(cls, container: InputContainer) -> Self | None:
        """Return a copier of the container's video and sound, or None if its video is of a kind that is not copied."""
        video = container.streams.video[0]
        if video.codec_context.codec.canonical_name not in _COPIED_CODECS:
            return None
        return cls(video, first_sound_stream(container))

    def __init__(self, video: av.VideoStream, sound: av.AudioStream | None) -> None:
        self._codec = video.codec_context.codec.canonical_name
        self._sound = sound
        self._track = AudioTrack(sound) if sound else None
        # RTSP may give the parameter sets in the stream's description alone. Those of MP4 are added by the filter.
        announced = video.codec_context.extradata or b""
        has_start_codes = nal_units.has_start_codes(announced)
        self._parameter_sets = nal_units.parameter_sets(self._codec, announced) if has_start_codes else frozenset()
        self._format: StreamFormat | None = None
        self._with_start_codes = BitStreamFilterContext(
            "null" if self._codec == "mjpeg" else f"{self._codec}_mp4toannexb", video
        )

    def video(self, packet: Any, size: Size) -> Iterator[CopiedPacket]:
        """Yield the packet as a file can hold it. This empties `packet`, whose times are on the camera's clock."""
        try:
            converted = self._with_start_codes.filter(packet)
        except av.FFmpegError:  # damaged
            return
        for filtered in converted:
            whole: Any = self._with_parameter_sets(filtered) if filtered.is_keyframe else filtered
            if whole.is_keyframe or self._format is None:
                self._update_format(size)
            whole.time_base = TIME_BASE
            yield CopiedPacket(whole, float(whole.pts * TIME_BASE), self._format)

    def _with_parameter_sets(self, keyframe: Any) -> Any:
        """Return the keyframe with all that a file's first frame needs."""
        own = nal_units.parameter_sets(self._codec, memoryview(keyframe))
        if nal_units.sequence_sets(self._codec, own):
            self._parameter_sets = own
            return keyframe
        if not self._parameter_sets:
            return keyframe
        return duplicate(keyframe, nal_units.with_start_codes(self._parameter_sets) + bytes(keyframe))

    def _update_format(self, size: Size) -> None:
        old = self._format
        # Some encoders vary the picture parameters as they go. The packets keep those, so they need no new file.
        sequence_sets = nal_units.sequence_sets(self._codec, self._parameter_sets)
        if old and old.size == size and nal_units.sequence_sets(self._codec, old.parameter_sets) == sequence_sets:
            return
        sound_format = self._track.format if self._track else None
        self._format = StreamFormat(self._codec, size, self._parameter_sets, sound_format, self._track)

    def sound(self, packet: Any, offset: float | None, now: float) -> Iterator[CopiedPacket]:
        """Yield the packet as a file can hold it, if it is sound that lies near the video's time `now`.

        `offset` moves its time to the camera's clock. It is None until the video has had a timestamp.
        """
        if self._track is None or packet.stream is not self._sound or packet.pts is None or offset is None:
            return
        lead = packet.pts * packet.time_base + offset - now
        if -_MAX_SECONDS_SOUND_LAGS < lead < _MAX_SECONDS_SOUND_LEADS:
            for converted in self._track.convert(packet, offset):
                yield CopiedPacket(converted, float(converted.dts * converted.time_base))


class VideoCopier:
    """Writes copied packets of one format into a file. They may come from several connections."""

    def __init__(self, container: OutputContainer, stream_format: StreamFormat, start: float) -> None:
        self._container = container
        self._start = start
        self._is_hvc1 = stream_format.codec == "hevc" and bool(stream_format.parameter_sets)
        if self._is_hvc1:
            self._video = _add_hvc1_stream(container, stream_format)
        else:
            width, height = stream_format.size
            self._video = container.add_mux_stream(stream_format.codec, width=width, height=height)
        self._video.time_base = TIME_BASE
        track = stream_format.audio
        self._audio = container.add_stream_from_template(track.description, opaque=True) if track else None
        self._last_sound_time = -math.inf

    def write(self, copy: CopiedPacket) -> None:
        """Write the packet, with its time counted from the file's start."""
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
        """Finish the file."""
        self._container.close()


def _add_hvc1_stream(container: OutputContainer, stream_format: StreamFormat) -> av.stream.Stream:
    """Add H.265 under the tag that Apple's players need. Its packets must have lengths in place of start codes.

    PyAV can set a tag only on a stream that is made from a template. The template comes from an empty MP4, because
    FFmpeg strips the parameter sets from every packet of an hvc1 stream whose header is not in MP4's form already.
    That would ruin video whose sets change.
    """
    width, height = stream_format.size
    header = nal_units.with_start_codes(stream_format.parameter_sets)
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
