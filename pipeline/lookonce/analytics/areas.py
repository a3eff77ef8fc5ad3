"""Who is in a zone and who crosses a line. A box jitters, so a change counts only once it is clear and has lasted."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from lookonce.events.event import EventType
from lookonce.media.frames import Stroke
from lookonce.settings.areas import Area, Line, Point, Zone
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Floats, Size

AreaEvent = tuple[EventType, "Sighting", dict[str, Any]]  # an event's type, its object, and what else it says

_MARGIN = 0.15  # of an object's size
_LEAVE_SECONDS, _CROSS_SECONDS = 1.0, 0.4
_ZONE_COLOUR, _OCCUPIED_COLOUR, _LINE_COLOUR = (255, 255, 255), (255, 80, 60), (255, 220, 0)


class Sighting(NamedTuple):
    track: int
    class_index: int
    score: float
    box: list[float]
    foot: Point
    first_foot: Point | None = None  # where it was first seen, if it has only now got its id
    is_sparse: bool = False  # results are far apart, so a crossing cannot wait for the next one to bear it out

    @property
    def margin(self) -> float:
        return _MARGIN * math.sqrt((self.box[2] - self.box[0]) * (self.box[3] - self.box[1]))


def feet(found: Detections, size: Size) -> Floats:
    """(n, 2): the middle of each box's lower edge, kept off the picture's border, where zones often end."""
    points = np.column_stack(((found.boxes[:, 0] + found.boxes[:, 2]) / 2, found.boxes[:, 3]))
    return np.asarray(points.clip(1, (size.width - 1, size.height - 1)), np.float32)


class PixelArea:
    def __init__(self, area: Area, classes: Collection[int] | None) -> None:
        self._shares, self._classes = np.array(area.points, np.float32), None if classes is None else set(classes)
        self.points = self._shares

    def resize(self, size: Size) -> None:
        self.points = self._shares * np.array(size, np.float32)

    def concerns(self, class_index: int) -> bool:
        return self._classes is None or class_index in self._classes

    def depth(self, point: Sequence[float]) -> float:
        """In pixels, and negative outside."""
        return cv2.pointPolygonTest(self.points, point, measureDist=True)


@dataclass(slots=True)
class _Visit:
    last: Sighting
    since: float
    until: float  # when it was last inside, or near enough
    has_dwelt: bool = False


class ZoneMonitor(PixelArea):
    def __init__(self, zone: Zone, classes: Collection[int] | None) -> None:
        super().__init__(zone, classes)
        self.zone, self._visits = zone, dict[int, _Visit]()

    def update(self, sightings: Sequence[Sighting], alive: Collection[int], time: float) -> Iterator[AreaEvent]:
        for seen in sightings:
            if (visit := self._visits.get(seen.track)) is None:
                if self.concerns(seen.class_index) and self.depth(seen.foot) >= 0:
                    self._visits[seen.track] = _Visit(seen, time, time)
                    yield "enter", seen, self._facts()
                continue
            visit.last = seen
            if self.depth(seen.foot) >= -seen.margin:
                visit.until = time
                if not visit.has_dwelt and time - visit.since >= (self.zone.dwell or math.inf) - 0.001:
                    visit.has_dwelt = True
                    yield "dwell", seen, self._facts(visit)
            elif time - visit.until >= _LEAVE_SECONDS:
                yield self._leave(seen.track)
        yield from (self._leave(track) for track in list(self._visits) if track not in alive)

    def strokes(self) -> list[Stroke]:
        colour = _OCCUPIED_COLOUR if self._visits else _ZONE_COLOUR
        return [Stroke(self.points, colour, f"{self.zone.name}: {len(self._visits)}", is_closed=True)]

    def _leave(self, track: int) -> AreaEvent:
        visit = self._visits.pop(track)
        return "leave", visit.last, self._facts(visit)

    def _facts(self, visit: _Visit | None = None) -> dict[str, Any]:
        stay = {"seconds": round(visit.until - visit.since, 3)} if visit else {}
        return {"zone": self.zone.name, "inside": len(self._visits), **stay}


@dataclass(slots=True)
class _Passage:
    last: Sighting
    is_right: bool  # the side that it counts as being on
    went_through: bool = False  # and not round an end, when it last changed sides
    beyond_since: float | None = None


class LineCounter(PixelArea):
    def __init__(self, line: Line, classes: Collection[int] | None) -> None:
        super().__init__(line, classes)
        self.line, self._passages, self._counts = line, dict[int, _Passage](), dict.fromkeys(line.directions, 0)

    def resize(self, size: Size) -> None:
        super().resize(size)
        (self._x, self._y), (x, y) = self.points.tolist()
        self._length = math.hypot(x - self._x, y - self._y)
        self._along = (x - self._x) / self._length, (y - self._y) / self._length

    def update(self, sightings: Sequence[Sighting], alive: Collection[int], time: float) -> Iterator[AreaEvent]:
        for seen in sightings:
            along, aside = self._relative(seen.foot)
            if (passage := self._passages.get(seen.track)) is None:
                if not self.concerns(seen.class_index):
                    continue
                first = seen._replace(foot=seen.first_foot or seen.foot)
                passage = self._passages[seen.track] = _Passage(first, self._relative(first.foot)[1] > 0)
            (was_along, was_aside), passage.last = self._relative(passage.last.foot), seen
            if (aside > 0) != (was_aside > 0):
                met_at = was_along + (along - was_along) * was_aside / (was_aside - aside)
                passage.went_through = 0 <= met_at <= self._length
            if (aside > 0) == passage.is_right:
                passage.beyond_since = None
            elif seen.is_sparse and abs(aside) > seen.margin:
                yield from self._cross(passage)
            elif passage.beyond_since is None:
                passage.beyond_since = time if abs(aside) > seen.margin else None
            elif time - passage.beyond_since >= _CROSS_SECONDS:
                yield from self._cross(passage)
        for track in [track for track in self._passages if track not in alive]:
            if (passage := self._passages.pop(track)).beyond_since is not None:
                yield from self._cross(passage)

    def strokes(self) -> list[Stroke]:
        """With a tick that points in the first direction."""
        middle, label = self.points.mean(axis=0), ", ".join(f"{way} {count}" for way, count in self._counts.items())
        tip = middle + 0.08 * self._length * np.array((-self._along[1], self._along[0]))
        return [Stroke(self.points, _LINE_COLOUR, f"{self.line.name}: {label}"), Stroke((middle, tip), _LINE_COLOUR)]

    def _cross(self, passage: _Passage) -> Iterator[AreaEvent]:
        direction = self.line.directions[passage.is_right]
        passage.is_right, passage.beyond_since = not passage.is_right, None
        if passage.went_through:
            self._counts[direction] += 1
            yield "cross", passage.last, {"line": self.line.name, "direction": direction, "counts": dict(self._counts)}

    def _relative(self, point: Point) -> Point:
        """Pixels along the line, and to its right."""
        x, y = point[0] - self._x, point[1] - self._y
        return x * self._along[0] + y * self._along[1], y * self._along[0] - x * self._along[1]
