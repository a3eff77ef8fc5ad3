"""Chooses the cheapest matching among pairs, and stays quick in a large crowd."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from lookonce.analytics.nearness import Pairs

_SMALL_TABLE = 10_000  # cells; such a table is solved sooner than a sparse one is set up
_FEW_PAIRS = 1000  # so many are quickly searched for two that compete


def cheapest_pairs(rows: NDArray[np.intp], columns: NDArray[np.intp], costs: NDArray[Any], unpaired: float) -> Pairs:
    """Choose among the offered pairs those with the least total cost, and no row or column twice.

    A row that is left over costs `unpaired`, and every offered pair must cost less.
    """
    if len(rows) <= _FEW_PAIRS and len(rows) == len(set(rows.tolist())) == len(set(columns.tolist())):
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
