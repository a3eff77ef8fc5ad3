"""Moves the last measured boxes along with the pixels, through frames that the network does not see."""

from dataclasses import replace

import cv2
import numpy as np

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Pixels, Size

# The points of a box that are followed, as shares of its sides. They avoid its background, and a walker's legs.
_SAMPLES = np.array([(x, y) for y in (0.25, 0.45, 0.65) for x in (0.38, 0.5, 0.62)], np.float32)
_WINDOW = (7, 7)
_PYRAMID_LEVELS = 2
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)


def move_with_flow(found: Detections, before: Pixels, after: Pixels, size: Size) -> Detections:
    """Move each box by the median of the optical flow inside it, between two thumbnails of a picture of this size."""
    if not found or before.shape != after.shape:
        return found
    scale = np.divide(after.shape[::-1], size, dtype=np.float32)
    corners = found.boxes[:, None, :2]
    sides = found.boxes[:, None, 2:] - corners
    points = ((corners + sides * _SAMPLES) * scale).reshape(-1, 2)
    moved, is_followed, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=_WINDOW, maxLevel=_PYRAMID_LEVELS, criteria=_STOP
    )
    flow = np.where(is_followed, (moved - points) / scale, 0).reshape(len(found), -1, 2)
    shifts = np.sort(flow, axis=1)[:, len(_SAMPLES) // 2]
    boxes = (found.boxes + np.tile(shifts, 2)).clip(0, np.array(size * 2, np.float32))
    is_visible = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    found = replace(found, boxes=boxes)
    return found if is_visible.all() else found[is_visible]
