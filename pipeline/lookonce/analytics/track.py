"""Defines `Track`, which holds what is known about one object, and a few measures of boxes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from lookonce_engines.core.detections import NO_TRACK
from lookonce_engines.core.geometry import Floats

Box = Sequence[float]  # x1, y1, x2, y2 in pixels

_PIXEL_CHECK_SECONDS = 0.5
_EMPTY_CHECKS = 2  # pixel checks in a row that must miss a settled object before it is doubted


@dataclass(eq=False, slots=True)
class Track:
    """Holds one object's label, its sightings so far, and whether it is at rest. Times are on the source's clock."""

    box: Box  # where it was last seen
    class_index: int  # the winner of `votes`
    first_seen: float
    score: float = 0.0  # of its last detection
    id: int = NO_TRACK  # until it is confirmed
    votes: dict[int, float] = field(default_factory=dict)  # by class
    # Its sightings:
    first_box: Box = field(init=False)
    last_seen: float = field(init=False)
    last_hit: float = field(init=False)  # when a detection that is not weak last showed it
    last_present: float = field(init=False)  # when a detection or its pixels last showed it
    hits: int = 0  # detections above the confidence threshold
    total_score: float = 0.0  # of those
    best_score: float = 0.0
    results: int = 0  # since it was first seen
    misses: int = 0  # results since it was last seen
    # Its motion:
    resting_box: Box = field(init=False)  # it has stayed near this since `resting_since`
    resting_since: float = field(init=False)
    has_moved: bool = False  # since it was first seen, or last settled
    # A person or animal that has appeared must have walked, so until it settles its events say that it has moved.
    has_walked_in: bool = False
    is_settled: bool = False  # it has been still for long enough to be remembered
    has_arrived: bool = True  # False if it stood there all along and was only detected late, which raises no `enter`
    patch: Floats | None = None  # its pixels, once it has been still for a moment
    patch_box: Box = field(init=False)  # where the patch was taken
    next_pixel_check: float = -math.inf  # its pixels are not compared with the background again before this
    mismatched_until: float = -math.inf  # till then, a box away from its place is taken to be on another object
    empty_checks: int = 0  # pixel checks in a row at which its place was in plain view and did not show it
    is_unverified: bool = False  # nothing has shown it since a break in the video

    def __post_init__(self) -> None:
        self.first_box = self.box
        self.resting_box = self.box
        self.patch_box = self.box
        self.last_seen = self.first_seen
        self.last_hit = self.first_seen
        self.last_present = self.first_seen
        self.resting_since = self.first_seen

    @property
    def steady_box(self) -> Box:
        """Return the object's box or, if it has settled, the box in which it came to rest, which does not jitter."""
        return self.resting_box if self.is_settled else self.box

    @property
    def is_in_place(self) -> bool:
        """Say whether the object has settled, and is taken to be there whether or not it is detected."""
        return self.is_settled and self.empty_checks < _EMPTY_CHECKS

    def see(self, box: Box, score: float, time: float, is_weak: bool) -> None:
        """Record a detection of the object. A weak one does not count as a hit."""
        self.box = box
        self.score = score
        self.last_seen = time
        self.misses = 0
        self.verify(time)
        if not is_weak:
            self.last_hit = time
            self.hits += 1
            self.total_score += score
            if score > self.best_score:
                self.best_score = score

    def verify(self, time: float) -> None:
        """Record that the object is present at this time, as shown by a detection or by its pixels."""
        self.last_present = time
        self.empty_checks = 0
        self.is_unverified = False

    def prolong(self, result_time: float, time: float) -> None:
        """If the result at `result_time` showed the object, treat it as seen at the later `time` too."""
        if self.last_present >= result_time:
            self.last_present = time
        if self.last_seen >= result_time:
            self.last_seen = time
        if self.last_hit >= result_time:
            self.last_hit = time

    def move_to(self, box: Box, time: float) -> None:
        """Record that the object has moved by more than jitter, and start timing its stillness again at this box."""
        self.has_moved = True
        self.has_arrived = True
        self.is_settled = False
        self.patch = None
        self.resting_box = box
        self.resting_since = time

    def settle(self) -> None:
        """Record that the object has been still for long enough to count as settled."""
        self.is_settled = True
        self.has_walked_in = False
        self.has_moved = False

    def absorb(self, successor: "Track") -> None:
        """Take over the last detection and the votes of a newer track, which shows the same object."""
        self.see(successor.box, successor.score, successor.last_seen, is_weak=False)
        for class_index, weight in successor.votes.items():
            self._add_votes(class_index, weight)

    def claim_pixel_check(self, time: float) -> bool:
        """Say whether the object's pixels may be checked now. If so, put off the next check for up to 0.5 s."""
        if time < self.next_pixel_check:
            return False
        self.next_pixel_check = next_tick(time, _PIXEL_CHECK_SECONDS)
        return True

    def await_verification(self, time: float) -> None:
        """Start counting the object's absence from the end of a break in the video."""
        self.is_unverified = True
        self.last_present = time

    def vote(self, class_index: int, score: float) -> None:
        """Count a detection towards the label. One sure detection outweighs several doubtful ones."""
        self._add_votes(class_index, score * score)

    def _add_votes(self, class_index: int, weight: float) -> None:
        votes = self.votes
        votes[class_index] = votes.get(class_index, 0.0) + weight
        if class_index != self.class_index and votes[class_index] > votes.get(self.class_index, 0.0):
            self.class_index = class_index


def next_tick(time: float, period: float) -> float:
    """Return the first multiple of `period` after `time`.

    Checks that are scheduled with this fall on the same frames, so only those frames need a thumbnail.
    """
    return (time // period + 1) * period


def box_size(box: Box) -> float:
    """Return the square root of a box's area, which is the unit of every distance that depends on an object's size."""
    area = (box[2] - box[0]) * (box[3] - box[1])
    return math.sqrt(area) if area > 1 else 1.0


def centre(box: Box) -> tuple[float, float]:
    """Return the middle of a box."""
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def overlap(first: Box, second: Box) -> float:
    """Return the share of the first box that lies in the second."""
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return width * height / box_size(first) ** 2 if width > 0 and height > 0 else 0.0
