"""Keeps the short path that is drawn behind each tracked object."""

import math
from collections import deque
from collections.abc import Collection

from lookonce.media.drawing import class_colour
from lookonce.media.frames import Stroke
from lookonce.settings.areas import Point
from lookonce_engines.core.detections import NO_TRACK, Detections

_POINTS = 20
_STEP_SECONDS = 0.099  # a tenth, less what rounding takes from a timestamp


class Trails:
    """Holds where each object's feet were during the last two seconds."""

    def __init__(self) -> None:
        self._trails: dict[int, deque[Point]] = {}
        self._due = -math.inf

    def extend(self, found: Detections, alive: Collection[int], time: float) -> list[Stroke]:
        """Add a frame's detections, and return their trails. `alive` has the ids whose trails must be kept."""
        assert found.tracks is not None
        is_due = time >= self._due
        if is_due:
            self._due = time + _STEP_SECONDS
            self._trails = {track: trail for track, trail in self._trails.items() if track in alive}
        strokes = []
        objects = zip(found.tracks.tolist(), found.classes.tolist(), found.boxes.tolist(), strict=True)
        for track, class_index, (left, _, right, bottom) in objects:
            if track == NO_TRACK:
                continue
            if track not in self._trails:
                self._trails[track] = deque(maxlen=_POINTS)
            foot = (left + right) / 2, bottom
            strokes.append(Stroke((*self._trails[track], foot), class_colour(class_index)))
            if is_due:
                self._trails[track].append(foot)
        return strokes
