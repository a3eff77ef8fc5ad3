"""Reads a video file as a source."""

from collections.abc import Callable, Generator, Iterator
from fractions import Fraction
from typing import Any

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.stream import Disposition
from typing_extensions import override

from lookonce.media.audio import AudioTrack, first_sound_stream
from lookonce.media.frame_reader import FrameReader
from lookonce.media.frames import Frame, Item, Origin, SourceEnd
from lookonce.media.holding.decoder import HoldingDecoder, StreamFrame
from lookonce.media.holding.policy import HoldPolicy
from lookonce.sources.files.base import FileSource, decoder_threads
from lookonce.sources.files.clock import FileClock
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import require_file

MAX_PIXELS = 8192 * 8192  # in a frame, so that a crafted file cannot take all memory
_FULL_HD_PIXELS = 1920 * 1088  # as it is coded, in whole blocks
_MAX_BELIEVED_RATE = 240  # some files state the rate of their timestamps as that of their frames
_STATES_ITS_LENGTH = ("mov", "matroska", "flv", "asf")  # for others FFmpeg estimates it from what is there
_LENGTH_SLACK = 0.5  # seconds by which a whole file may be shorter than it states


class VideoFile(FileSource):
    """Reads one video file, past any damage."""

    is_video_file = True

    def __init__(self, origin: Origin, hardware: HWAccel | None = None) -> None:
        super().__init__(origin.name, [origin], length=None)  # the length is known once the file has been opened
        self._hardware = hardware

    @override
    def read(
        self, report: Callable[[str], None], audio: bool = False, share: float = 1, policy: HoldPolicy | None = None
    ) -> Generator[Item]:
        with open_video(self.origins[0], self._hardware) as container:
            stream = self._video_stream(container)
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            stream.thread_type = "AUTO"
            # Threads make decoding a tenth dearer. Up to full HD, the other stages need half the cores anyway.
            is_large = stream.width * stream.height > _FULL_HD_PIXELS
            stream.thread_count = decoder_threads(share if is_large else share / 2)
            self.length = _expected_frames(container, stream)
            reader = FrameReader(float(stream.sample_aspect_ratio or 1))
            can_hold = container.format.name != "avi"  # its frames get their times by being decoded
            decoder = HoldingDecoder(stream, reader.picture, policy if can_hold else None)
            yield from self._frames(container, stream, decoder, report, audio)

    def _video_stream(self, container: InputContainer) -> av.VideoStream:
        streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
        if not streams or container.format.name == "tty":  # FFmpeg would render a text file as video
            ending = ", only sound." if container.streams.audio else "."
            raise InputError(f"{self} has no video in it{ending}")
        stream = streams[0]
        if stream.codec_context is None:
            raise InputError(f"{self} uses a video codec that cannot be decoded. Convert it to H.264.")
        if stream.width * stream.height > MAX_PIXELS:
            raise InputError(f"{self} is {stream.width}x{stream.height}; the limit is {MAX_PIXELS:,} pixels.")
        return stream

    def _frames(
        self,
        container: InputContainer,
        stream: av.VideoStream,
        decoder: HoldingDecoder,
        report: Callable[[str], None],
        audio: bool,
    ) -> Iterator[Item]:
        clock = FileClock(stream.time_base or Fraction(1, 25), (container.start_time or 0) / av.time_base)
        sound = first_sound_stream(container) if audio else None
        track = AudioTrack(sound) if sound else None
        sound_packets: list[Any] = []  # since the frame before
        stamp_of = _stamp_reader(container, stream)
        tolerant = _TolerantReading()
        index = 0
        for packet in tolerant.demux(container):
            if packet is None or packet.stream is stream:
                for decoded in tolerant.decode(decoder, packet):
                    time = clock.time_of(stamp_of(decoded), decoded.duration)
                    yield Frame(self, self.origins[0], index, decoded.picture, time, clock.gap, track, sound_packets)
                    index += 1
                    sound_packets = []
            elif track and packet.stream is sound:
                sound_packets += track.convert(packet, clock.offset)
        if not index:
            raise InputError(f"{self} has no frame that can be decoded.")
        promised = _promised_seconds(container, stream)
        if tolerant.end < promised - max(_LENGTH_SLACK, 2 * clock.gap):
            report(f"{self} is cut short: it ends after {index} frames, at {tolerant.end:.1f} s of {promised:.1f} s.")
        elif tolerant.faults:
            report(f"{self} is damaged or cut short. Its {index} readable frames were processed.")
        yield SourceEnd(self, sound_packets)


def open_video(origin: Origin, hardware: HWAccel | None = None) -> InputContainer:
    """Open a video file for reading, or raise an `InputError` that says why it cannot be."""
    require_file(origin.path)
    if not origin.path.stat().st_size:
        raise InputError(f"{origin.name} is empty.")
    try:
        # The prefix keeps a colon in the name from being a protocol; the list keeps a playlist off the network.
        options = {"protocol_whitelist": "file"}
        return av.open(f"file:{origin.path}", metadata_errors="ignore", container_options=options, hwaccel=hardware)
    except av.FFmpegError as error:
        raise InputError(
            f"{origin.name} cannot be read as a video ({error.strerror}). It is of another kind, or was never finished."
        ) from None


class _TolerantReading:
    """Reads and decodes past errors, and counts them."""

    def __init__(self) -> None:
        self.faults = 0
        self.end = 0.0  # the latest time in any stream, in seconds

    def demux(self, container: InputContainer) -> Iterator[Any]:
        """Yield the container's packets. After an error that ends the reading, the last is None."""
        ends_early = False
        ticks = [float(stream.time_base or 0) for stream in container.streams]
        try:
            for packet in container.demux():
                if packet.size:
                    # Only the last one counts: files that were joined together have a flagged packet at the seam.
                    ends_early = packet.is_corrupt
                    stamp = packet.pts or packet.dts or 0
                    self.end = max(self.end, (stamp + (packet.duration or 0)) * ticks[packet.stream_index])
                yield packet
        except av.FFmpegError:
            ends_early = True
            yield None  # flushes the frames that the decoder still holds
        if ends_early:
            self.faults += 1

    def decode(self, decoder: HoldingDecoder, packet: Any) -> Iterator[StreamFrame]:
        """Yield the frames that the packet completes, or none if it is damaged."""
        if packet is not None and not packet.size and packet.dts is not None:
            return  # a repeated frame, which the decoder would take for the end
        try:
            for frame in decoder.decode(packet):
                if frame.is_corrupt:
                    self.faults += 1
                yield frame
        except av.FFmpegError:
            self.faults += 1


def _stamp_reader(container: InputContainer, stream: av.VideoStream) -> Callable[[StreamFrame], int | None]:
    """Return a function that gives a decoded frame's timestamp."""
    if container.format.name != "avi":
        return lambda frame: frame.dts if frame.pts is None else frame.pts
    # AVI stores no presentation times, and with B-frames FFmpeg's guesses are out of order. The time of the packet that
    # released a frame is right, but for the decoder's constant delay.
    delay: int | None = None

    def from_decoding_time(frame: StreamFrame) -> int | None:
        nonlocal delay
        if frame.dts is None:
            return None
        if delay is None:
            delay = frame.dts - (stream.start_time or 0)
        return frame.dts - delay

    return from_decoding_time


def _promised_seconds(container: InputContainer, stream: av.VideoStream) -> float:
    """Return the length that the file's header states, or 0 if its format states none."""
    if container.format.name == "avi":
        return stream.frames * float(stream.time_base or 0)
    return _stated_seconds(container) if container.format.name.startswith(_STATES_ITS_LENGTH) else 0


def _expected_frames(container: InputContainer, stream: av.VideoStream) -> int | None:
    if stream.frames:
        return stream.frames
    rate = min(stream.guessed_rate or 0, _MAX_BELIEVED_RATE)
    return round(_stated_seconds(container) * rate) or None


def _stated_seconds(container: InputContainer) -> float:
    return (container.duration or 0) / av.time_base
