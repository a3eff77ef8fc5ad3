"""Decodes the packets of one connection, tells damaged frames from whole ones, and never falls far behind."""

import math
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import av
from av.container import InputContainer

from lookonce.media.copier import CopiedPacket, PacketCopier, duplicate
from lookonce.media.encoder import TIME_BASE
from lookonce.media.frame_reader import FrameReader
from lookonce.media.holding.decoder import MAX_DECODER_DELAY, HoldingDecoder, StreamFrame
from lookonce.media.holding.policy import HoldPolicy
from lookonce.media.yuv import YuvPicture
from lookonce.runtime.base.machine import CORES
from lookonce.sources.cameras.connection.failures import CameraDown
from lookonce.sources.cameras.connection.pauses import ReadingPauses
from lookonce.sources.cameras.connection.timing import Backlog, LiveClock
from lookonce.sources.cameras.connection.turns import DecodingTurn
from lookonce.sources.cameras.connection.watchdog import FREEZE_SECONDS, Watchdog
from lookonce.sources.cameras.protocols.base import has_timestamps
from lookonce.sources.files.clock import LEAST_GAP
from lookonce.sources.files.video import MAX_PIXELS
from lookonce_engines.core.geometry import Size

_MAX_SECONDS_UNUSABLE = 30  # longer than any usual keyframe interval
_MAX_DECODER_THREADS = 4
_PIXELS_FOR_ONE_CORE = 2560 * 1600  # the largest picture that one core decodes in real time
_MAX_REORDERING_SECONDS = 1  # between decoding a frame and showing it
_MAX_BELIEVED_RATE = 1000  # some streams state the rate of their timestamps as that of their frames
_TICK = float(TIME_BASE)  # arithmetic with a Fraction costs as much as the rest of a held packet
_END_OF_JPEG = b"\xff\xd9"


class ReceivedFrame(NamedTuple):
    """Says what became of one frame that the camera sent."""

    picture: YuvPicture | None  # None if it was skipped or rejected
    time: float  # on the camera's clock
    age: float = 0  # seconds since it arrived
    trusted: bool = False  # not smeared by lost data


class ConnectionDecoder:
    """Decodes the packets of one connection, and copies them for the recorder if `copies` is set."""

    def __init__(
        self, container: InputContainer, clock: LiveClock, watchdog: Watchdog, copies: bool, policy: HoldPolicy | None
    ) -> None:
        """Prepare to decode every packet but those that the `policy` holds."""
        if not container.streams.video or container.streams.video[0].codec_context is None:
            raise CameraDown("it offers no video that can be decoded")
        stream = container.streams.video[0]
        self._stream = stream
        self._codec_name = stream.codec_context.codec.canonical_name
        stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        if self._codec_name == "hevc":  # or else frames that refer to a lost one vanish uncounted
            stream.codec_context.options["flags"] = "+output_corrupt"
        # Each further thread delays every frame by one, so only a picture that one core cannot decode gets them.
        is_large = stream.width * stream.height > _PIXELS_FOR_ONE_CORE
        stream.thread_count = min(CORES, _MAX_DECODER_THREADS) if is_large else 1
        stream.thread_type = "AUTO"
        self._turn = DecodingTurn()
        self._decoder = HoldingDecoder(stream, _SizedReader(stream).picture, policy, self._turn if policy else None)
        self._policy = policy
        self._pauses = ReadingPauses(clock, watchdog)
        self._has_given_frames = False  # for the latest packet
        self._copier = PacketCopier.of(container) if copies else None
        self.can_copy = self._copier is not None
        self._clock = clock
        self._watchdog = watchdog
        self._backlog = Backlog()
        self._has_stamps = has_timestamps(container)
        self._stream_tick = float(stream.time_base or 0)
        codec = stream.codec_context.codec
        self._all_are_keyframes = codec.intra_only or codec.name in ("wrapped_avframe", "png")
        self._has_started = False  # the first keyframe has come
        self._is_decoding = False
        self._trusted_from = math.inf  # the time of the first clean keyframe since any damage
        self._shown = -math.inf  # the time of the latest picture
        self._has_given_a_picture = False
        self._unusable_since = math.inf  # the arrival of the first packet since the last trusted picture
        self._fruitless_since = math.inf  # likewise, since the decoder last gave any picture
        self._fruitless_packets = 0
        self._ends_its_jpegs = False
        clock.reconnect()

    def read(self, packets: Iterable[Any], can_pause: bool = False) -> Iterator[ReceivedFrame | CopiedPacket]:
        """Yield the frames and copies. Raise `CameraDown` when the stream ends, falls silent or is of no use.

        With `can_pause`, the connection keeps packets until they are read, so a quiet scene's are read in bursts.
        """
        try:
            yield from self._read(self._in_bursts(packets) if can_pause and self._policy else packets)
        except Exception:
            yield from self._waiting_frames()
            raise

    def _in_bursts(self, packets: Iterable[Any]) -> Iterator[Any]:
        """Yield the packets. In a quiet scene, pause each time that the frames so far have been passed on."""
        assert self._policy
        for packet in packets:
            self._has_given_frames = False
            yield packet
            if self._has_given_frames:
                self._pauses.pause(self._policy.pause)

    def _read(self, packets: Iterable[Any]) -> Iterator[ReceivedFrame | CopiedPacket]:
        self._watchdog.opened()
        previous_at = time.monotonic()  # when the video packet before came
        asked_at = previous_at
        waited = 0.0  # of the seconds since then, those that went to waiting for the camera
        for packet in packets:
            self._watchdog.check()  # a read that was interrupted first hands over the stale frame that the parser held
            now = time.monotonic()
            waited += now - asked_at
            if self._all_are_keyframes and packet.stream is self._stream:
                packet.is_keyframe = True  # devices do not say so
            if packet.size and packet.stream is self._stream and (self._has_started or packet.is_keyframe):
                self._has_started = True
                yield from self._video(packet, now, now - previous_at - waited, waited)
                self._check_usefulness(now)
                if self._has_given_a_picture:
                    self._watchdog.note_packet()
                previous_at = now
                waited = 0.0
            elif packet.size and self._copier and self._has_started:
                yield from self._copier.sound(packet, self._clock.offset, self._clock.time)
            asked_at = time.monotonic()
        raise CameraDown("the stream has ended")

    def describe(self, picture: YuvPicture) -> str:
        """Put the video into words for the log, as in `h264, 1280x720 at 25 FPS`."""
        context = self._stream.codec_context
        is_uncompressed = self._codec_name in ("rawvideo", "wrapped_avframe")
        description = f"{context.pix_fmt if is_uncompressed else self._codec_name}, {picture.size}"
        rate = self._stream.average_rate if self._has_stamps else None
        if rate and rate <= _MAX_BELIEVED_RATE:
            description += f" at {float(rate):.4g} FPS"
        if context.is_hwaccel:
            description += ", decoded in hardware"
        return description

    def _video(self, packet: Any, now: float, worked: float, waited: float) -> Iterator[ReceivedFrame | CopiedPacket]:
        """Yield the copy of one video packet, and then the frames that it completes."""
        time_before = self._clock.time
        self._pauses.note_packet(packet.size)
        shown_at = self._restamp(packet, now)
        self._backlog.update(worked, waited, self._clock.time - time_before if self._has_stamps else None)
        self._turn.arrived_at = now - self._backlog.seconds
        if self._is_decoding and self._backlog.is_hopeless:
            yield from self._waiting_frames()
        self._pause_or_resume(packet, now)
        if self._is_decoding:
            frames, is_usable = self._decode(packet, shown_at, now)
        else:
            self._decoder.skip(packet)
            frames, is_usable = [], False
        if self._copier and self._stream.width:
            to_copy = duplicate(packet) if self._policy else packet  # the copier empties it
            yield from self._copier.video(to_copy, Size(self._stream.width, self._stream.height))
        self._has_given_frames = bool(frames)
        for frame in frames:
            yield self._received(frame, shown_at, now - self._pauses.seconds_unread)
        if not is_usable:
            yield ReceivedFrame(None, shown_at)

    def _waiting_frames(self) -> Iterator[ReceivedFrame]:
        """Yield the held frames that have not been given yet, because the packets stop here."""
        for frame in self._decoder.interrupt():
            yield self._received(frame, self._clock.time, self._clock.time + self._clock.lag)

    def _pause_or_resume(self, packet: Any, now: float) -> None:
        """Stop decoding when it has fallen too far behind, and start again at a keyframe once it has caught up."""
        if self._backlog.is_hopeless:
            self._is_decoding = False
        elif packet.is_keyframe and self._backlog.is_cleared and not self._is_decoding:
            self._stream.codec_context.flush_buffers()
            self._is_decoding = True
            self._trusted_from = math.inf
        # While decoding rests to catch up, the lack of pictures is not the camera's fault.
        is_resting = not self._is_decoding and not self._backlog.is_cleared
        self._unusable_since = math.inf if is_resting else min(self._unusable_since, now)

    def _received(self, frame: StreamFrame, shown_at: float, arrived_at: float) -> ReceivedFrame:
        """Give a frame its time and its age, and judge whether it can be trusted."""
        stated = shown_at if frame.pts is None else frame.pts * _TICK
        self._shown = max(stated, self._shown + LEAST_GAP)
        if frame.is_corrupt:
            self._trusted_from = math.inf
        is_trusted = stated >= self._trusted_from
        if is_trusted:
            self._has_given_a_picture = True
            self._unusable_since = math.inf
        held_for = max(0.0, self._clock.time - stated)  # it came with an earlier packet than the latest
        age = self._backlog.seconds + time.monotonic() - arrived_at + held_for
        return ReceivedFrame(frame.picture, self._shown, age, is_trusted)

    def _check_usefulness(self, now: float) -> None:
        """Raise `CameraDown` if packets keep coming, but no picture comes of them."""
        if self._fruitless_packets > MAX_DECODER_DELAY and now - self._fruitless_since > FREEZE_SECONDS:
            raise CameraDown(f"its {self._codec_name} video cannot be decoded")
        if now - self._unusable_since > _MAX_SECONDS_UNUSABLE:
            raise CameraDown(f"it has sent no undamaged picture for {_MAX_SECONDS_UNUSABLE} s")

    def _restamp(self, packet: Any, now: float) -> float:
        """Move the packet to the camera's clock, which frames and copies then share. Return when it is shown."""
        stamp = None
        delay = 0.0
        if self._has_stamps and packet.dts is not None and packet.pts is not None:
            stamp = packet.dts * self._stream_tick
            delay = min(max(0, (packet.pts - packet.dts) * self._stream_tick), _MAX_REORDERING_SECONDS)
        decoded_at = self._clock.time_of(stamp, now)
        packet.time_base = TIME_BASE
        packet.duration = round(self._clock.gap / _TICK)
        packet.dts = round(decoded_at / _TICK)
        packet.pts = round((decoded_at + delay) / _TICK)
        return float(packet.pts * _TICK)

    def _decode(self, packet: Any, shown_at: float, now: float) -> tuple[list[StreamFrame], bool]:
        """Return the frames that are due after the packet, and whether the decoder has accepted it."""
        # FFmpeg flags only the frame that was hit, but all that are predicted from it are smeared too.
        if packet.is_corrupt or self._is_a_cut_jpeg(packet):
            self._trusted_from = math.inf
        elif packet.is_keyframe:
            self._trusted_from = min(self._trusted_from, shown_at)
        self._fruitless_since = min(self._fruitless_since, now)
        frames: list[StreamFrame] = []
        try:
            frames.extend(self._decoder.decode(packet))  # those before an error are kept
        except av.FFmpegError:
            self._trusted_from = math.inf
            self._fruitless_packets += MAX_DECODER_DELAY  # an error is no mere delay
            return frames, False
        if frames or self._decoder.is_holding:
            self._fruitless_since = math.inf
            self._fruitless_packets = 0
        else:
            self._fruitless_packets += 1
        return frames, True

    def _is_a_cut_jpeg(self, packet: Any) -> bool:
        """Say whether a JPEG lacks the end that this camera's others have. FFmpeg would fill the rest in unflagged."""
        if self._codec_name != "mjpeg":
            return False
        has_an_end = bytes(packet).rfind(_END_OF_JPEG) >= 0
        if has_an_end:
            self._ends_its_jpegs = True
        return self._ends_its_jpegs and not has_an_end


class _SizedReader:
    """Wraps a stream's decoded frames as pictures.

    This is a class of its own because a method of `ConnectionDecoder` would make a reference cycle, and so keep a
    closed connection's decoder alive.
    """

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream = stream
        self._reader = FrameReader(pixel_aspect=1)
        self._size: Size | None = None

    def picture(self, frame: av.VideoFrame) -> YuvPicture:
        size = Size(frame.width, frame.height)
        if size != self._size:  # a new size may come with other colours and another shape of pixel
            self._reader = FrameReader(float(self._stream.codec_context.sample_aspect_ratio or 1))
            self._size = size
        return self._reader.picture(frame)
