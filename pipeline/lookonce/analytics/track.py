"""What is known about one object over its life."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from lookonce_engines.core.detections import NO_TRACK
from lookonce_engines.core.geometry import Floats

Box = Sequence[float]  # x1, y1, x2, y2 in pixels

_LOOK_SECONDS = 0.5
_EMPTY_LOOKS = 2  # one may be chance


@dataclass(eq=False, slots=True)
class Track:
    """Holds one object's label, its sightings so far, and whether it is at rest. Times are on the source's clock."""

    box: Box  # where it was last seen
    class_index: int  # the winner of `votes`
    first_seen: float
    score: float = 0.0  # of its last detection
    id: int = NO_TRACK  # until it is believed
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
    is_settled: bool = False  # it has been still for long enough to be remembered
    has_arrived: bool = True  # it came, or was there when watching began, and was not merely noticed late
    patch: Floats | None = None  # how it looks, once it has been still for a moment
    patch_box: Box = field(init=False)  # where it looks like that
    next_look: float = -math.inf  # its pixels are not compared with the background again before this
    empty_looks: int = 0  # in a row, at which its place was in plain view and did not show it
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
        """Return where the object is. A settled one is where it came to rest, whatever its box has done since."""
        return self.resting_box if self.is_settled else self.box

    @property
    def is_in_place(self) -> bool:
        """Say whether the object has settled, and is taken to be there whether or not it is detected."""
        return self.is_settled and self.empty_looks < _EMPTY_LOOKS

    def see(self, box: Box, score: float, time: float, is_weak: bool) -> None:
        """Take note of a detection."""
        self.box = box
        self.score = score
        self.last_seen = time
        self.misses = 0
        self.verify(time)
        if not is_weak:
            self.last_hit = time
            self.hits += 1
            self.total_score += score
            self.best_score = max(self.best_score, score)

    def verify(self, time: float) -> None:
        """Take note that a detection or the pixels show the object."""
        self.last_present = time
        self.empty_looks = 0
        self.is_unverified = False

    def move_to(self, box: Box, time: float) -> None:
        """Take note that the object has really moved, and measure its rest from here."""
        self.has_moved = True
        self.has_arrived = True
        self.is_settled = False
        self.patch = None
        self.resting_box = box
        self.resting_since = time

    def settle(self) -> None:
        """Take note that the object has been still for long enough to be remembered."""
        self.is_settled = True
        self.has_moved = False

    def absorb(self, successor: "Track") -> None:
        """Go on as a newer track, which has turned out to be the same object."""
        self.see(successor.box, successor.score, successor.last_seen, is_weak=False)
        for class_index, weight in successor.votes.items():
            self._add_votes(class_index, weight)

    def is_due_a_look(self, time: float) -> bool:
        """Say whether to spend time on the object's pixels now. It says so twice a second at most."""
        if time < self.next_look:
            return False
        self.next_look = next_tick(time, _LOOK_SECONDS)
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
        if votes[class_index] > votes.get(self.class_index, 0.0):
            self.class_index = class_index


def next_tick(time: float, period: float) -> float:
    """Return the next multiple of the period. Work that is timed by it shares its frames' thumbnails."""
    return (time // period + 1) * period


def box_size(box: Box) -> float:
    """Return the root of a box's area, which is the unit of every distance that depends on an object's size."""
    return math.sqrt(max((box[2] - box[0]) * (box[3] - box[1]), 1.0))


def centre(box: Box) -> tuple[float, float]:
    """Return the middle of a box."""
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def overlap(first: Box, second: Box) -> float:
    """Return the share of the first box that lies in the second."""
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return width * height / box_size(first) ** 2 if width > 0 and height > 0 else 0.0
