"""Measures how far boxes have moved, without counting their jitter or partial occlusion as movement."""

import numpy as np
from numpy.typing import ArrayLike

from lookonce.analytics.kalman import Doubles
from lookonce_engines.core.geometry import Size

_AT_THE_BORDER = 0.1  # of a box's side


def distances(before: ArrayLike, after: ArrayLike, picture: Size | None) -> Doubles:
    """Return how far each of (n, 4) boxes has gone in its own size, across the picture or towards the camera.

    Along each axis the edge that moved less counts, so a box that is cut short by something in front has not moved.
    At the picture's border one edge cannot move, so there the box's middle counts.
    """
    old = np.asarray(before, float).reshape(-1, 2, 2)  # box, low or high corner, axis
    new = np.asarray(after, float).reshape(-1, 2, 2)
    low_steps, high_steps = (new - old).transpose(1, 0, 2)
    lesser_steps = np.minimum(np.abs(low_steps), np.abs(high_steps))
    go_together = low_steps * high_steps > 0
    shifts = np.where(go_together, lesser_steps, 0)
    spreads = lesser_steps - shifts
    old_sides = old[:, 1] - old[:, 0]
    new_sides = new[:, 1] - new[:, 0]
    if picture:
        gaps = np.minimum(np.maximum(old[:, 0], new[:, 0]), picture - np.minimum(old[:, 1], new[:, 1]))
        shifts = np.where(gaps < _AT_THE_BORDER * new_sides, (low_steps + high_steps) / 2, shifts)
    old_sizes = np.sqrt(np.maximum(old_sides[:, 0] * old_sides[:, 1], 1))
    new_sizes = np.sqrt(np.maximum(new_sides[:, 0] * new_sides[:, 1], 1))
    across = np.hypot(shifts[:, 0], shifts[:, 1]) / old_sizes
    growth = 4 * np.sqrt(spreads[:, 0] * spreads[:, 1]) / (old_sizes + new_sizes)  # both edges over the mean size
    return np.asarray(np.maximum(across, growth))
