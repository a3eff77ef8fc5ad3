"""Measures how far a box has moved, without counting its jitter or partial occlusion as movement."""

import math

from lookonce.analytics.track import Box, box_size
from lookonce_engines.core.geometry import Size

_AT_THE_BORDER = 0.1  # of a box's side


def distance_moved(before: Box, after: Box, picture: Size | None) -> float:
    """Return how far a box has gone in its own size, across the picture or towards the camera."""
    width, height = picture or (None, None)
    shift_x, spread_x = _shift_and_spread(before[0], before[2], after[0], after[2], width)
    shift_y, spread_y = _shift_and_spread(before[1], before[3], after[1], after[3], height)
    old_size = box_size(before)
    across = math.hypot(shift_x, shift_y) / old_size
    if not (spread_x and spread_y):
        return across
    growth = 4 * math.sqrt(spread_x * spread_y) / (old_size + box_size(after))  # both edges over the mean size
    return max(across, growth)


def _shift_and_spread(
    old_low: float, old_high: float, new_low: float, new_high: float, side: int | None
) -> tuple[float, float]:
    """Return how far a box's two edges along one axis have moved together, and how far in opposite directions.

    The edge that moved less counts, so a box that is cut short by something in front has not moved. At the border of a
    picture with this `side` one edge cannot move, so there the box's middle counts.
    """
    low_step = new_low - old_low
    high_step = new_high - old_high
    lesser_step = min(abs(low_step), abs(high_step))
    shift, spread = (lesser_step, 0.0) if low_step * high_step > 0 else (0.0, lesser_step)
    if side:
        near = _AT_THE_BORDER * (new_high - new_low)
        if (old_low < near and new_low < near) or (side - old_high < near and side - new_high < near):
            shift = (low_step + high_step) / 2
    return shift, spread
