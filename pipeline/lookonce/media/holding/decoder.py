"""Decodes a video stream, except for the packets that a policy holds. Every frame still comes out, in order."""

import heapq
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

import av
from av.video.frame import PictureType

from lookonce.media.holding.decoder_setup import DecoderSetup
from lookonce.media.holding.gop import Gop
from lookonce.media.holding.policy import HoldPolicy
from lookonce.media.holding.samples import PacketFacts, Sampler
from lookonce.media.yuv import YuvPicture

MAX_DECODER_DELAY = 32  # packets: more than reordering and threads can hold back
_HELD_CODECS = ("h264", "hevc")
_LEAST_REGULAR_FRAMES = 4  # that must have come out as predicted before any is held


class StreamFrame(NamedTuple):
    """Holds one frame's picture, which may be a `HeldPicture`, and its timing in the ticks of its packets."""

    picture: YuvPicture
    pts: int | None
    dts: int | None
    duration: int | None
    is_corrupt: bool = False


@dataclass(order=True, slots=True)
class _Awaited:
    """Stands for a frame whose packet has come, and that has not been given yet."""

    pts: int
    duration: int | None = field(compare=False)
    gop: Gop = field(compare=False)
    picture: YuvPicture | None = field(compare=False)  # of a keyframe that was decoded alone


class HoldingDecoder:
    """Turns packets into frames. When a policy stops holding packets, it goes back to the keyframe and catches up.

    A held frame's place among the others is predicted from the timestamps. So packets are held only while the decoded
    frames bear that prediction out, which they do not with damage, with fields in separate packets, or with invented
    timestamps.
    """

    def __init__(
        self,
        stream: av.VideoStream,
        to_picture: Callable[[av.VideoFrame], YuvPicture],
        policy: HoldPolicy | None,
        turn: AbstractContextManager[object] | None = None,
    ) -> None:
        """Make a decoder that holds nothing if there is no policy. Set the stream's options first.

        It enters `turn` for each packet that it decodes or probes.
        """
        self._turn = turn or nullcontext()
        self.is_holding = False
        self._stream = stream
        self._to_picture = to_picture
        self._setup = DecoderSetup.of(stream.codec_context)
        self._policy = policy if self._setup.codec in _HELD_CODECS else None
        self._gop: Gop | None = None  # None from a fault until the next keyframe
        self._previous_gop: Gop | None = None
        self._awaited: list[_Awaited] = []  # a heap
        self._tick = 0.0  # seconds
        self._reorder_depth = 0
        self._given: StreamFrame | None = None  # the latest frame
        self._latest_decoded: YuvPicture | None = None
        self._regular_frames = 0
        self._released_until = -math.inf  # held frames up to this timestamp need not wait
        self._repeats: set[int] = set()  # the timestamps of frames that are decoded after they were given
        self._has_unreported_damage = False
        self._sampler = Sampler(self._setup, self._turn)
        self._keyframe_picture: YuvPicture | None = None  # of the latest packet, if it was decoded alone

    def decode(self, packet: Any) -> Iterator[StreamFrame]:
        """Yield the frames that are due after this packet. None or an empty packet ends the stream.

        Raises `av.FFmpegError` if the packet is decoded and rejected. Use each frame before taking the next, so that
        the policy knows of it.
        """
        if self._policy:
            is_held = self._offer(packet, self._policy)
            if self.is_holding and not is_held:
                yield from self._release_unchanged_groups(self._policy)
                yield from self._catch_up()
            self.is_holding = is_held
            self._remember(packet)
            if is_held:
                yield from self._release(packet, self._policy.delay)
                return
        try:
            with self._turn:
                frames = self._stream.decode(packet)
        except av.FFmpegError:
            self._note_fault()
            raise
        yield from self._decoded(frames)

    def interrupt(self) -> Iterator[StreamFrame]:
        """Yield the held frames that still wait, because no more packets will come, or some will be left out."""
        while self.is_holding and self._awaited:
            yield self._held(heapq.heappop(self._awaited))
        self.is_holding = False
        self._note_fault()

    def skip(self, packet: Any) -> None:
        """Take note of a packet that is left out, after `interrupt`. The policy can still learn from its size."""
        if self._policy:
            self._offer(packet, self._policy)

    def _offer(self, packet: Any, policy: HoldPolicy) -> bool:
        """Say whether the packet can be held, and the policy wants that."""
        self._keyframe_picture = None
        if not _is_whole(packet):
            policy.note_break()
            return False
        is_same_sequence = True
        if packet.is_keyframe:
            self._tick = float(packet.time_base)
            self._reorder_depth = self._stream.codec_context.reorder_depth
            before = self._setup
            self._setup = before.at(packet, self._reorder_depth)
            is_same_sequence = self._setup.sequence == before.sequence
            if self._setup != before:
                self._sampler = Sampler(self._setup, self._turn)
        given = self._given
        if given is None or not is_same_sequence:
            policy.note_break()
        if given is None or given.pts is None:
            return False
        is_regular = self._gop and is_same_sequence and self._regular_frames >= _LEAST_REGULAR_FRAMES
        # Holding begins only once the last keyframe has come out. That shows that it stands alone, and that no frame of
        # an earlier group is still inside the decoder.
        can_begin = self.is_holding or (self._gop and given.pts >= self._gop.start)
        can_be_held = bool(is_regular and can_begin and packet.pts > given.pts)
        seconds_ahead = (packet.pts - given.pts) * self._tick
        candidate = PacketFacts(packet, seconds_ahead, given.picture.size, can_be_held, self._sampler, given.picture)
        is_held = policy.holds(candidate) and can_be_held
        self._keyframe_picture = candidate.picture
        return is_held

    def _remember(self, packet: Any) -> None:
        """Add the packet to its group of pictures, and await its frame."""
        if packet is None or not packet.size:
            return
        if not _is_whole(packet) or (len(self._awaited) > MAX_DECODER_DELAY and not self.is_holding):
            self._note_fault()
            return
        if packet.is_keyframe:
            if self._gop and self._gop.setup.sequence != self._setup.sequence:
                self._regular_frames = 0  # so that nothing is held until frames of the new size have been seen
            self._previous_gop = self._gop
            self._gop = Gop(self._setup, packet)
        elif self._gop:
            self._gop.add(packet)
        else:
            return
        owner = self._gop
        if self._previous_gop and packet.pts <= owner.start:
            self._previous_gop.add(packet, follows_the_next_keyframe=True)
            owner = owner if packet.is_keyframe else self._previous_gop
        picture = self._keyframe_picture if self.is_holding else None
        heapq.heappush(self._awaited, _Awaited(packet.pts, packet.duration, owner, picture))

    def _release(self, packet: Any, delay: float) -> Iterator[StreamFrame]:
        """Yield the held frames that have waited long enough, and that no later packet can come before.

        They go in bursts, since waking the next threads costs more than a held frame does.
        """
        awaited = self._awaited
        waited = (packet.pts + (packet.duration or 0) - awaited[0].pts) * self._tick
        if self._keyframe_picture or waited >= delay:
            self._released_until = packet.pts
        while len(awaited) > self._reorder_depth and awaited[0].pts <= self._released_until:
            yield self._held(heapq.heappop(awaited))

    def _release_unchanged_groups(self, policy: HoldPolicy) -> Iterator[StreamFrame]:
        """Yield the frames that wait before the last keyframe, if that was held and shows that nothing had changed."""
        gop = self._gop
        assert gop and self._given
        if self._released_until >= gop.start or not (self._awaited and self._awaited[0].pts < gop.start):
            return
        sampler = self._sampler if self._sampler.setup == gop.setup else Sampler(gop.setup, self._turn)
        keyframe = sampler.decode_alone(gop.packets[0], self._given.picture)
        if keyframe and policy.is_unchanged(keyframe):
            while len(self._awaited) > self._reorder_depth and self._awaited[0].pts < gop.start:
                yield self._held(heapq.heappop(self._awaited))

    def _held(self, frame: _Awaited) -> StreamFrame:
        self._latest_decoded = frame.picture or self._latest_decoded
        assert self._latest_decoded
        picture = frame.picture or frame.gop.picture(frame.pts, self._latest_decoded)
        self._given = StreamFrame(picture, frame.pts, None, frame.duration)
        return self._given

    def _catch_up(self) -> Iterator[StreamFrame]:
        """Decode the held packets from their keyframe on, and yield the frames that have not been given yet."""
        assert self._gop and self._given and self._given.pts is not None
        self.is_holding = False
        self._released_until = -math.inf
        needed = {self._gop, *(frame.gop for frame in self._awaited)}
        # In an open GOP, B-frames that refer to the group before may still come.
        if self._previous_gop and self._reorder_depth and self._given.pts < self._gop.start:
            needed.add(self._previous_gop)
        groups = sorted(needed, key=attrgetter("start"))
        self._stream.codec_context.flush_buffers()
        if any(group.is_full for group in groups):  # only a main stream that stands by is held for that long
            self._has_unreported_damage = True
            self._note_fault()
            return
        start = groups[0].start
        packets = [packet for group in groups for packet in group.packets]
        self._repeats = {packet.pts for packet in packets} - {frame.pts for frame in self._awaited}
        packets[0] = groups[0].setup.with_parameter_sets(packets[0])
        for packet in packets:
            try:
                with self._turn:
                    frames = self._stream.decode(packet)
            except av.FFmpegError:
                # What is shown before the first keyframe refers to earlier packets, and is not needed.
                self._has_unreported_damage |= packet.pts >= start
                continue
            self._has_unreported_damage |= any(frame.is_corrupt and (frame.pts or 0) >= start for frame in frames)
            yield from self._decoded(frames)

    def _decoded(self, frames: list[av.VideoFrame]) -> Iterator[StreamFrame]:
        for frame in frames:
            if frame.pts in self._repeats:
                continue
            is_corrupt = frame.is_corrupt or self._has_unreported_damage
            given = StreamFrame(self._to_picture(frame), frame.pts, frame.dts, frame.duration, is_corrupt)
            if self._policy:
                self._check_prediction(given)
            if self._gop and frame.pts == self._gop.start and frame.pict_type != PictureType.I:
                self._note_fault()  # the stream renews its picture in waves, and no one packet is a fresh start
            yield given

    def _check_prediction(self, frame: StreamFrame) -> None:
        """Check that a decoded frame is whole, and the one that would have been given next if it had been held."""
        self._repeats.clear()
        self._has_unreported_damage = False
        self._given = frame
        self._latest_decoded = frame.picture
        if not frame.is_corrupt and self._awaited and self._awaited[0].pts == frame.pts:
            heapq.heappop(self._awaited)
            self._regular_frames += 1
        elif self._regular_frames or frame.is_corrupt or (self._awaited and (frame.pts or 0) > self._awaited[0].pts):
            self._note_fault()  # otherwise it was still in the decoder at the last fault

    def _note_fault(self) -> None:
        """Hold nothing until frames have come out as predicted again, which begins at a keyframe."""
        self._gop = None
        self._previous_gop = None
        self._awaited.clear()
        self._regular_frames = 0


def _is_whole(packet: Any) -> bool:
    """Say whether the packet promises one undamaged frame with a timestamp."""
    return bool(packet and packet.size and packet.pts is not None and not (packet.is_corrupt or packet.is_discard))
