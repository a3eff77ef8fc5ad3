"""Finds the upright boxes around polygons and rotated boxes."""

import math
from collections.abc import Sequence

from lookonce_engines.datasets.dataset import Corners


def polygon_bounds(points: Sequence[float]) -> Corners:
    """Return the corners of the upright box around a polygon, whose points are given as x1, y1, x2, y2 and so on."""
    across = points[0::2]
    down = points[1::2]
    return min(across), min(down), max(across), max(down)


def rotated_bounds(corners: Corners, degrees: float) -> Corners:
    """Return the upright box around a box that is turned about its centre.

    CVAT writes the unturned box and the angle.
    """
    if not degrees or not math.isfinite(degrees):
        return corners
    x1, y1, x2, y2 = corners
    cos = abs(math.cos(math.radians(degrees)))
    sin = abs(math.sin(math.radians(degrees)))
    half_width = ((x2 - x1) * cos + (y2 - y1) * sin) / 2
    half_height = ((x2 - x1) * sin + (y2 - y1) * cos) / 2
    x = (x1 + x2) / 2
    y = (y1 + y2) / 2
    return x - half_width, y - half_height, x + half_width, y + half_height
