"""Holds what zones, lines and masks have in common: a shape in pixels, the classes that count, and their events."""

from collections.abc import Collection
from typing import NamedTuple

import cv2
import numpy as np

from lookonce.analytics.track import Box, Track, box_size
from lookonce.events.event import EventDetails, EventType
from lookonce.settings.areas import Area, Point
from lookonce_engines.core.geometry import Size

_MARGIN = 0.15  # of an object's size


class AreaEvent(NamedTuple):
    """Says what happened in a zone or at a line. The analyzer adds the source and the object's description."""

    type: EventType
    time: float  # on the source's clock
    track: Track | None  # None if there is no object, or if `details` describe it
    details: EventDetails


def describe(track_id: int, label: str, score: float, box: Box, picture: Size, moved: bool) -> EventDetails:
    """Return the keys that describe the object in every event about it."""
    return {
        "track": track_id,
        "label": label,
        "score": round(score, 4),
        "box": [round(side, 2) for side in box],
        "size": round(min(box_size(box) ** 2 / (picture.width * picture.height), 1), 6),
        "moved": moved,
    }


def margin(box: Box) -> float:
    """Return how many pixels past an area's border this box must be, for jitter not to be the cause."""
    return _MARGIN * box_size(box)


class PixelArea:
    """Holds an area's points in the pixels of a picture of one size."""

    def __init__(self, area: Area, classes: Collection[int] | None, size: Size) -> None:
        self.points = np.array(area.points, np.float32) * np.array(size, np.float32)
        self.area = area
        self.classes = classes  # the numbers of those that it concerns, or None for all
        self._size = size

    def concerns(self, class_index: int) -> bool:
        """Say whether this area applies to objects of this class."""
        return self.classes is None or class_index in self.classes

    def foot(self, box: Box, inset: float = 1.0) -> Point:
        """Return the middle of the box's lower edge, which is where the object stands.

        The point is kept `inset` pixels inside the picture, so that it lies within a zone that reaches the border.
        """
        x = (box[0] + box[2]) / 2
        y = box[3]
        width, height = self._size
        if inset <= x <= width - inset and inset <= y <= height - inset:  # the usual case, in a third of the time
            return x, y
        return min(max(x, inset), width - inset), min(max(y, inset), height - inset)

    def depth(self, point: Point) -> float:
        """Return how many pixels inside the area a point lies. Outside, that is negative."""
        return cv2.pointPolygonTest(self.points, point, measureDist=True)
