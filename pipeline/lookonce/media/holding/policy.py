"""Decides which packets of a quiet scene may be left undecoded, under `--adaptive`."""

import math
from typing import Any, Literal, Protocol

from lookonce.media.holding.gop import MAX_PACKETS
from lookonce.media.holding.packet_sizes import KeyframeSizes, PacketSizes
from lookonce.media.yuv import YuvPicture
from lookonce_engines.core.geometry import Pixels, Size

MAX_KEYFRAME_SECONDS = 4.2  # from one to the next
# Keyframes of the usual size are held too, but one is checked after so long. That finds a change which was too faint.
_CHECK_SECONDS = 5.9
_CHECK_SECONDS_IF_FRAMES_WAIT = 9.9  # nothing is lost then by finding it late
_MAX_PIXELS_TO_CATCH_UP = 250 * 1920 * 1080  # about a third of a second's decoding
_MAX_PACKETS_TO_CATCH_UP = MAX_PACKETS - 20  # a `Gop` must keep these, and the B-frames after the next keyframe
_DISTRUST_SECONDS = 60.0  # of decoding everything, after the sizes have missed a large change
_END_OF_FILLER = b"\xff\xff\x80"  # with which an encoder pads a packet to a constant bit rate

Difference = Literal["none", "small", "large"]


class SceneWatch(Protocol):
    """Knows from the decoded frames whether a scene is changing. The motion gate is one."""

    @property
    def changes(self) -> int:
        """Return a count that grows with every frame in which something has changed."""

    def is_quiet(self, seconds_ahead: float) -> bool:
        """Say whether the network can rest this long after the latest frame, provided that nothing changes."""

    def check_keyframe(self, picture: YuvPicture) -> Difference:
        """Say how much a keyframe, which follows frames that nobody has seen, differs from the last examined frame."""

    def check_residual(self, changes: Pixels) -> bool:
        """Say whether a held packet changes anything that matters. The map is upright, and 1 where it changes."""


class Candidate(Protocol):
    """Describes a packet whose decoding could be put off, which is called holding it. It is valid during one call."""

    packet: Any
    seconds_ahead: float  # of the latest frame that the decoder has given
    size: Size  # of that frame
    can_be_held: bool  # the frames before it have come out as predicted

    def decode_alone(self) -> YuvPicture | None:
        """Return a keyframe's picture, if it needs no other packet."""

    def probe(self) -> Pixels | None:
        """Return a small upright map that is 1 where any other packet changes the picture, or None if it is unknown."""


class HoldPolicy(Protocol):
    """Chooses the packets that a `HoldingDecoder` holds."""

    @property
    def delay(self) -> float:
        """Return for how many seconds of video a held frame may wait, in case it has to be decoded after all."""

    @property
    def pause(self) -> float:
        """Return for how many seconds a camera's next packets may be left unread, since nothing is happening."""

    def holds(self, candidate: Candidate) -> bool:
        """Say whether to hold this packet. It is asked about every packet from a keyframe to a break, in order."""

    def is_unchanged(self, keyframe: YuvPicture) -> bool:
        """Say whether a keyframe that was held shows that the frames which wait before it need no decoding."""

    def note_break(self) -> None:
        """Take note that the stream is damaged or new, so that the packets so far are no guide."""


class QuietPolicy:
    """Holds packets while the scene is quiet, and neither their sizes, their residuals nor the keyframes show a change.

    Only the packets whose sizes could hide a small person have their residuals probed.
    """

    def __init__(self, watch: SceneWatch, delay: float) -> None:
        """With an infinite `delay`, held frames wait until a keyframe has shown that nothing changed."""
        self.delay = delay
        self._watch = watch
        self._check_seconds = _CHECK_SECONDS_IF_FRAMES_WAIT if delay == math.inf else _CHECK_SECONDS
        self._known = PacketSizes()
        self._keyframe_sizes = KeyframeSizes()
        self._checked_at = -math.inf  # the time of the last keyframe that was checked
        self._sizes: list[int] | None = None  # since the keyframe; None if nothing can be learnt from this group
        self._must_decode_group = False
        self._keyframe_time = 0.0
        self._picture_size: Size | None = None
        self._changes_at_keyframe = 0
        self._distrusted_since = -math.inf

    @property
    def pause(self) -> float:
        """Return the `delay` while the scene is quiet, also if its packets cannot be held, and otherwise 0."""
        return self.delay if not self._must_decode_group and self._watch.is_quiet(0) else 0

    def note_break(self) -> None:
        """Hold nothing and learn nothing until the next keyframe."""
        self._sizes = None

    def holds(self, candidate: Candidate) -> bool:
        """Say whether to hold this packet. After a sign of change, none is held until the next keyframe."""
        packet = candidate.packet
        if packet.is_keyframe:
            self._begin_group(float(packet.pts * packet.time_base), candidate.size)
            self._keyframe_sizes.add(packet.size)
        elif self._sizes is None:
            return False
        elif _is_padded(packet) or _is_too_much_to_catch_up(len(self._sizes), candidate.size):
            self._sizes = None
            self._known.forget()
        else:
            self._sizes.append(packet.size)
        if self._must_decode_group or not (self._known.are_telling and candidate.can_be_held):
            return False
        if not self._watch.is_quiet(candidate.seconds_ahead):
            return False
        if self._sizes:
            self._must_decode_group = self._packet_shows_a_change(candidate, self._sizes)
        elif self._must_check_keyframe():
            self._checked_at = self._keyframe_time
            self._must_decode_group = self._keyframe_shows_a_change(candidate.decode_alone())
        return not self._must_decode_group

    def is_unchanged(self, keyframe: YuvPicture) -> bool:
        """Say whether a keyframe that was held is like the last examined frame."""
        return self._watch.check_keyframe(keyframe) == "none"

    def _begin_group(self, time: float, size: Size) -> None:
        """Learn from the group that ends at this keyframe, if nothing changed in it."""
        is_distrusted = 0 <= time - self._distrusted_since < _DISTRUST_SECONDS
        is_late = self._sizes is not None and not 0 < time - self._keyframe_time <= MAX_KEYFRAME_SECONDS
        if is_distrusted or is_late or size != self._picture_size:
            self._known.forget()
        elif self._sizes is not None and self._watch.changes == self._changes_at_keyframe:
            self._known.learn(self._sizes, size)
        self._sizes = []
        self._must_decode_group = False
        self._keyframe_time = time
        self._picture_size = size
        self._changes_at_keyframe = self._watch.changes

    def _packet_shows_a_change(self, candidate: Candidate, sizes: list[int]) -> bool:
        """Say whether a packet between keyframes shows a change, by its size or else by its residual."""
        verdict = self._known.judge(sizes)
        if verdict != "doubtful":
            return verdict == "changed"
        changes = candidate.probe()
        return changes is None or self._watch.check_residual(changes)

    def _must_check_keyframe(self) -> bool:
        """Say whether the present keyframe has to be decoded, and compared with what was last seen."""
        is_recent = 0 < self._keyframe_time - self._checked_at < self._check_seconds
        return not (is_recent and self._keyframe_sizes.is_last_usual)

    def _keyframe_shows_a_change(self, keyframe: YuvPicture | None) -> bool:
        """Say whether a keyframe differs from what was last seen. If it does, the sizes have missed that."""
        difference = self._watch.check_keyframe(keyframe) if keyframe else "large"
        if difference == "large":
            self._distrusted_since = self._keyframe_time
            self._known.forget()
        elif difference == "small" and keyframe:
            self._known.unlearn(keyframe.size)
        return difference != "none"


def _is_too_much_to_catch_up(packets: int, picture: Size) -> bool:
    return packets > _MAX_PACKETS_TO_CATCH_UP or packets * math.prod(picture) > _MAX_PIXELS_TO_CATCH_UP


def _is_padded(packet: Any) -> bool:
    return memoryview(packet)[-len(_END_OF_FILLER) :] == _END_OF_FILLER
