"""Pairs objects up in time that suits a crowd too."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

_SMALL_TABLE = 10_000  # is solved sooner than a sparse one is set up

Pairs = tuple[NDArray[np.intp], NDArray[np.intp]]


def near_pairs(points: NDArray[Any], reaches: NDArray[Any], others: NDArray[Any]) -> Pairs:
    """Each point with the others that lie within its reach along both axes, in the order of the points."""
    order = others[:, 0].argsort()
    xs = others[order, 0]
    starts = xs.searchsorted(points[:, 0] - reaches)
    counts = xs.searchsorted(points[:, 0] + reaches, "right") - starts
    rows = np.arange(len(points)).repeat(counts)
    columns = order[np.arange(len(rows)) + (starts - counts.cumsum() + counts).repeat(counts)]
    is_near = np.abs(points[rows, 1] - others[columns, 1]) <= reaches[rows]
    return rows[is_near], columns[is_near]


def cheapest_pairs(rows: NDArray[np.intp], columns: NDArray[np.intp], costs: NDArray[Any], unpaired: float) -> Pairs:
    """Of the offered pairs, those with the least total and no row or column twice. A row left over costs `unpaired`."""
    shape = rows.max(initial=0) + 1, columns.max(initial=0) + 1
    if shape[0] * shape[1] <= _SMALL_TABLE:
        (table := np.full(shape, float(unpaired)))[rows, columns] = costs
        rows, columns = linear_sum_assignment(table)
        is_offered = table[rows, columns] < unpaired
        return rows[is_offered], columns[is_offered]
    each_row, spare = np.arange(shape[0]), shape[1]  # every row also gets a column of its own
    weights = 1 + np.concatenate((costs, np.full(len(each_row), unpaired)))  # a zero would be no edge
    places = np.concatenate((rows, each_row)), np.concatenate((columns, spare + each_row))
    rows, columns = min_weight_full_bipartite_matching(csr_array((weights, places)))
    return rows[columns < spare], columns[columns < spare]
