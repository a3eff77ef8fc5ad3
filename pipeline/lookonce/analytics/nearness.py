"""Finds pairs of nearby points, and stays quick in a large crowd."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_TINY_TABLE = 1000  # cells; comparing all with all is then quicker than sorting

Pairs = tuple[NDArray[np.intp], NDArray[np.intp]]


def near_pairs(points: NDArray[Any], reaches: NDArray[Any], others: NDArray[Any]) -> Pairs:
    """Return the index pairs of each of the `points` and the `others` that lie within its reach along both axes.

    The pairs are sorted by the index in `points`.
    """
    if len(points) * len(others) <= _TINY_TABLE:
        distances = np.maximum(np.abs(points[:, :1] - others[:, 0]), np.abs(points[:, 1:2] - others[:, 1]))
        rows, columns = (distances <= reaches[:, None]).nonzero()
        return rows, columns
    order = others[:, 0].argsort()
    xs = others[order, 0]
    starts = xs.searchsorted(points[:, 0] - reaches)
    counts = xs.searchsorted(points[:, 0] + reaches, "right") - starts
    rows = np.arange(len(points)).repeat(counts)
    first_pairs = counts.cumsum() - counts
    columns = order[np.arange(len(rows)) + (starts - first_pairs).repeat(counts)]
    is_near = np.abs(points[:, 1][rows] - others[:, 1][columns]) <= reaches[rows]
    return rows[is_near], columns[is_near]
