"""Notices when a program gives one and the same image with boxes that move, as when it replays stored detections."""

import logging
import math

import numpy as np

from lookonce.analytics.box_motion import distance_moved
from lookonce.analytics.track import Box, next_tick
from lookonce_engines.core.detections import NO_TRACK, Detections
from lookonce_engines.core.geometry import Pixels

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.5
_MOVED = 0.15  # of a box's size, which is more than its jitter


class PlaceholderCheck:
    """Says whether the image is only a placeholder. Its pixels would tell the tracker that nothing ever moves.

    A detector finds the same boxes in the same picture, so boxes that move cannot have come from one that does not
    change. The images are compared twice a second, until one differs from the first.
    """

    def __init__(self) -> None:
        self._is_placeholder = False
        self._first_image: Pixels | None = None
        self._first_boxes: dict[int, Box] = {}  # by track
        self._due = -math.inf

    def is_placeholder(self, image: Pixels, tracked: Detections, time: float) -> bool:
        """Judge the image of the frame at this time. `tracked` is the tracker's result for the frame before."""
        if time < self._due:
            return self._is_placeholder
        self._due = next_tick(time, _CHECK_SECONDS)
        if self._first_image is None:
            self._first_image = image.copy()
        elif not np.array_equal(image, self._first_image):
            self._is_placeholder = False
            self._first_image = None
            self._due = math.inf
        elif not self._is_placeholder and self._has_moved(tracked):
            self._is_placeholder = True
            log.warning("The boxes move but the image stays the same, so only its size is used.")
        return self._is_placeholder

    def _has_moved(self, tracked: Detections) -> bool:
        """Say whether any tracked object is away from where the checks first saw it."""
        assert tracked.tracks is not None
        boxes = dict(zip(tracked.tracks.tolist(), tracked.boxes.tolist(), strict=True))
        boxes.pop(NO_TRACK, None)
        self._first_boxes = boxes | self._first_boxes
        return any(distance_moved(self._first_boxes[track], box, None) >= _MOVED for track, box in boxes.items())
