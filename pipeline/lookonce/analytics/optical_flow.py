"""Moves the last measured boxes along with the pixels, through frames that the network does not see."""

from dataclasses import replace

import cv2
import numpy as np

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Pixels, Size

_SAMPLES = np.array([(x, y) for y in (0.25, 0.45, 0.65) for x in (0.38, 0.5, 0.62)], np.float32)  # of a box
_WINDOW, _LEVELS = (7, 7), 2
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)


def move_with_flow(found: Detections, before: Pixels, after: Pixels, size: Size) -> Detections:
    """Each box takes the median of the optical flow inside it, between two thumbnails of a picture of this size."""
    if not found or before.shape != after.shape:
        return found
    scale = np.divide(after.shape[::-1], size, dtype=np.float32)
    corners, sides = found.boxes[:, None, :2], (found.boxes[:, 2:] - found.boxes[:, :2])[:, None]
    points = ((corners + sides * _SAMPLES) * scale).reshape(-1, 2)
    moved, followed, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=_WINDOW, maxLevel=_LEVELS, criteria=_STOP
    )
    shifts = np.sort(((moved - points) * followed / scale).reshape(len(found), -1, 2), axis=1)[:, len(_SAMPLES) // 2]
    boxes = (found.boxes + np.tile(shifts, 2)).clip(0, np.array(size * 2, np.float32))
    found, is_visible = replace(found, boxes=boxes), (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
    return found if is_visible.all() else found[is_visible]
