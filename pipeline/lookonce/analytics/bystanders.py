"""Remembers where the objects are that the network finds but the tracker is not given."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from lookonce.analytics.track import Box, next_tick
from lookonce.media.frames import Frame
from lookonce_engines.core.detections import Detections
from lookonce_engines.inference.nms import Selection

_CHECK_SECONDS = 0.5
_KEPT_CHECKS = 4  # so that a place stays covered while the network misses its object for a moment


class Bystanders:
    """Holds the latest boxes that `--classes`, a mask or a program's step has left out.

    Such objects hide the background like any other. Once they go, what they have hidden must not seem to be new.
    """

    def __init__(self) -> None:
        self._checks: deque[set[tuple[float, ...]]] = deque(maxlen=_KEPT_CHECKS)
        self._check_due = -math.inf

    def __iter__(self) -> Iterator[Box]:
        return (box for boxes in self._checks for box in boxes)

    def update(self, frame: Frame, selection: Selection, tracked: Detections) -> None:
        """Note the boxes in an examined frame that are not among the `tracked` detections, twice a second."""
        if frame.time < self._check_due:
            return
        self._check_due = next_tick(frame.time, _CHECK_SECONDS)
        self._checks.append(_boxes_of(_everything_in(frame, selection)) - _boxes_of(tracked))


def _everything_in(frame: Frame, selection: Selection) -> Detections:
    """Return the frame's detections over the threshold, as they would be without `--classes` and a step."""
    if hasattr(frame, "candidates"):
        return replace(selection, classes=None, tree=None)(frame.candidates, frame.placement)
    return frame.detections[frame.detections.scores > selection.conf]  # they come from a program's own detector


def _boxes_of(found: Detections) -> set[tuple[float, ...]]:
    return set(map(tuple, found.boxes.tolist()))
