"""Remembers where the objects are that the network finds but the tracker is not given."""

import math
from collections import deque
from collections.abc import Iterator

from lookonce.analytics.track import Box, next_tick
from lookonce_engines.core.detections import Detections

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

    def update(self, everything: Detections, tracked: Detections, conf: float, time: float) -> None:
        """Note the boxes of `everything` in a result that score over `conf` and are not `tracked`, twice a second."""
        if time < self._check_due:
            return
        self._check_due = next_tick(time, _CHECK_SECONDS)
        sure_boxes = everything.boxes[everything.scores > conf]
        self._checks.append(set(map(tuple, sure_boxes.tolist())) - set(map(tuple, tracked.boxes.tolist())))
