"""Finds pairs of nearby points, and chooses the cheapest matching among pairs. Both stay quick in a large crowd."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

_SMALL_TABLE = 10_000  # cells; such a table is solved sooner than a sparse one is set up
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


def cheapest_pairs(rows: NDArray[np.intp], columns: NDArray[np.intp], costs: NDArray[Any], unpaired: float) -> Pairs:
    """Choose among the offered pairs those with the least total cost, and no row or column twice.

    A row that is left over costs `unpaired`, and every offered pair must cost less.
    """
    if len(rows) <= _TINY_TABLE and len(rows) == len(set(rows.tolist())) == len(set(columns.tolist())):
        return rows, columns  # no two pairs compete, as in most frames of most scenes
    row_count = rows.max(initial=0) + 1
    column_count = columns.max(initial=0) + 1
    if row_count * column_count <= _SMALL_TABLE:
        table = np.full((row_count, column_count), float(unpaired))
        table[rows, columns] = costs
        rows, columns = linear_sum_assignment(table)
        is_offered = table[rows, columns] < unpaired
        return rows[is_offered], columns[is_offered]
    # Every row also gets a column of its own, which stands for being left over.
    each_row = np.arange(row_count)
    weights = np.concatenate((costs, np.full(row_count, unpaired)))
    weights += 1 - weights.min()  # a zero would be no edge
    places = np.concatenate((rows, each_row)), np.concatenate((columns, column_count + each_row))
    rows, columns = min_weight_full_bipartite_matching(csr_array((weights, places)))
    is_offered = columns < column_count
    return rows[is_offered], columns[is_offered]
