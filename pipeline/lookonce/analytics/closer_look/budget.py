"""Limits the closer looks that are spent on motion which may be nothing, such as rain or leaves."""

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.geometry import Floats, Size

# Shares of the frames. A camera mostly has time to spare, and must not miss a visitor. A file is read as fast as the
# network can go, so every look makes the user wait.
_SHARE_OF_A_CAMERA = 0.1
_SHARE_OF_A_FILE = 0.03
_SHARE_OF_AN_ORDINARY_FILE = 0.004
_SAVED_TRIES = 2  # so a source on which nothing has moved for a while gets a look at once
_GRID = (18, 32)  # rows and columns of the places whose failures are counted
_HALF_LIFE_SECONDS = 60  # of a place's count


class TryBudget:
    """Rations the closer looks that find nothing to a share of the frames, and prefers places that failed least."""

    def __init__(self, picture: Size, is_live: bool) -> None:
        self._picture = np.array(picture, np.float32)
        self._is_live = is_live
        self._tries = float(_SAVED_TRIES)
        self._failures = np.zeros(_GRID, np.float32)
        self._failed_at = 0.0

    @property
    def has_a_try(self) -> bool:
        """Say whether a look that may find nothing can be afforded now."""
        return self._tries >= 1

    def earn(self, is_ordinary_scene: bool) -> None:
        """Earn one frame's share of a look. A scene is ordinary if its moving objects show well without crops."""
        share_of_a_file = _SHARE_OF_AN_ORDINARY_FILE if is_ordinary_scene else _SHARE_OF_A_FILE
        share = _SHARE_OF_A_CAMERA if self._is_live else share_of_a_file
        self._tries = min(self._tries + share, _SAVED_TRIES)

    def refill(self) -> None:
        """Refill the budget after a calm, whose frames would have earned it if they had been examined."""
        self._tries = float(_SAVED_TRIES)

    def likeliest_first(self, blobs: Floats) -> Floats:
        """Return the (n, 4) boxes of moving things, from the place that has failed least, and then from the largest."""
        areas = (blobs[:, 2:] - blobs[:, :2]).prod(axis=1)
        return blobs[np.lexsort((-areas, self._failures[self._places_of(blobs)].round()))]

    def spend(self, blobs: Floats, time: float) -> None:
        """Count a look at these moving things that found nothing."""
        self._tries -= 1
        self._failures *= 0.5 ** (max(0, time - self._failed_at) / _HALF_LIFE_SECONDS)
        self._failed_at = time
        self._failures[self._places_of(blobs)] += 1

    def _places_of(self, blobs: Floats) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        centres = (blobs[:, :2] + blobs[:, 2:]) / 2 / self._picture
        columns, rows = (centres * _GRID[::-1]).astype(np.intp).T
        return rows, columns
