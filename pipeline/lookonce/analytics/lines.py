"""Counts the objects that cross a line.

A crossing counts once the object is well past the line and stays there. Its time is when the object was on the line.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lookonce.analytics.areas import AreaEvent, PixelArea, margin
from lookonce.analytics.track import Box, Track
from lookonce.media.frames import Stroke
from lookonce.settings.areas import Line, Point
from lookonce_engines.core.geometry import Size

_CROSS_SECONDS = 0.4  # clearly beyond the line, without being seen back
_COLOUR = (255, 220, 0)
_ARROW_LENGTH = 0.08  # of the picture's shorter side
# An arrow's points, along the line and to its right: the foot, the tip, one barb, the tip again, and the other barb.
_ARROW = np.array(((0, 0), (0, 1), (-0.25, 0.65), (0, 1), (0.25, 0.65)))
_BEYOND_THE_TIP = np.array([(0, 1.55)])  # where the direction's name stands
_CLEAR_OF_THE_BARB = 0.35  # a name is drawn above its point, so beside an arrow that points down it moves to the right


@dataclass(slots=True)
class _Passage:
    """Holds where one object is in relation to the line."""

    track: Track
    position: Point  # pixels along the line and to its right, at `seen_at`
    seen_at: float
    is_right: bool  # the side that it counts as being on
    crossed_at: float | None = None  # when it last changed sides, unless it went round an end


class LineCounter(PixelArea):
    """Turns tracks into the crossings of one line."""

    def __init__(self, line: Line, classes: Collection[int] | None, size: Size, watched_since: float) -> None:
        super().__init__(line, classes, size)
        self.line = line
        self.counts = dict.fromkeys(line.directions, 0)
        self._watched_since = watched_since  # a line that is drawn later does not count what happened before
        self._passages: dict[int, _Passage] = {}
        self._beyond_since: dict[int, float] = {}  # of the objects whose crossing is not yet counted
        start, end = self.points.tolist()
        self._start = start
        self._length = math.dist(start, end)
        self._direction = (end[0] - start[0]) / self._length, (end[1] - start[1]) / self._length

    def update(
        self, visible: Sequence[Track], alive: Collection[int], time: float, is_sparse: bool
    ) -> Iterator[AreaEvent]:
        """Follow the `visible` tracks, and yield the crossings that this result confirms.

        `alive` has the ids of all tracks, visible or not. A sparse result confirms a crossing at once.
        """
        for track in visible:
            self._follow(track, time)
        for track_id, since in list(self._beyond_since.items()):
            if is_sparse or time - since >= _CROSS_SECONDS:
                yield from self._cross(track_id)
        yield from self.cut_off(alive)

    def cut_off(self, kept: Collection[int]) -> Iterator[AreaEvent]:
        """Forget the tracks whose ids are not in `kept`, and yield a crossing for each last seen past the line."""
        for track_id in sorted(self._passages.keys() - kept):
            if track_id in self._beyond_since:
                yield from self._cross(track_id)
            del self._passages[track_id]

    def strokes(self) -> list[Stroke]:
        """Return the line with its counts, and an arrow that points in the first direction and bears its name."""
        label = ", ".join(f"{direction} {count}" for direction, count in self.counts.items())
        along_x, along_y = self._direction
        axes = _ARROW_LENGTH * min(self._size) * np.array(((along_x, along_y), (-along_y, along_x)))
        middle = self.points.mean(axis=0)
        name_at = middle + _BEYOND_THE_TIP @ axes + (_CLEAR_OF_THE_BARB * max(axes[1, 1], 0), 0)
        return [
            Stroke(self.points, _COLOUR, f"{self.line.name}: {label}"),
            Stroke(middle + _ARROW @ axes, _COLOUR),
            Stroke(name_at, _COLOUR, self.line.directions[0]),
        ]

    def _follow(self, track: Track, time: float) -> None:
        """Update which side of the line the track is on, and note when it changed sides."""
        passage = self._passages.get(track.id) or self._new_passage(track, time)
        was_along, was_aside = passage.position
        along, aside = self._position_of(track.box)
        if (aside > 0) != (was_aside > 0):
            share = was_aside / (was_aside - aside)
            is_between_ends = 0 <= was_along + share * (along - was_along) <= self._length
            passage.crossed_at = passage.seen_at + share * (time - passage.seen_at) if is_between_ends else None
        passage.position = along, aside
        passage.seen_at = time
        if (aside > 0) == passage.is_right:
            self._beyond_since.pop(track.id, None)
        elif track.has_moved and abs(aside) > margin(track.box):  # a parked car's box can jump, but it crosses nothing
            self._beyond_since.setdefault(track.id, time)

    def _new_passage(self, track: Track, time: float) -> _Passage:
        """Start following a track from its first box, since a fast object may have crossed before it got its id."""
        if track.first_seen >= self._watched_since:
            position = self._position_of(track.first_box)
            time = track.first_seen
        else:
            position = self._position_of(track.box)
        self._passages[track.id] = _Passage(track, position, time, is_right=position[1] > 0)
        return self._passages[track.id]

    def _cross(self, track_id: int) -> Iterator[AreaEvent]:
        """Put the track on its new side, and yield a `cross` unless it went round an end or is of another class."""
        del self._beyond_since[track_id]
        passage = self._passages[track_id]
        direction = self.line.directions[1] if passage.is_right else self.line.directions[0]
        passage.is_right = not passage.is_right
        if passage.crossed_at is not None and self.concerns(passage.track.class_index):
            self.counts[direction] += 1
            yield AreaEvent(
                "cross",
                passage.crossed_at,
                passage.track,
                {"line": self.line.name, "direction": direction, "counts": dict(self.counts)},
            )

    def _position_of(self, box: Box) -> Point:
        """Return how many pixels the box's foot is along the line, and how many to its right."""
        foot_x, foot_y = self.foot(box)
        x = foot_x - self._start[0]
        y = foot_y - self._start[1]
        along_x, along_y = self._direction
        return x * along_x + y * along_y, y * along_x - x * along_y
