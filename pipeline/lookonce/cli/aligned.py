"""Prints tables of any length and width. Rich's would wrap or cut their cells, and take minutes for long ones."""

import itertools
from collections.abc import Iterable, Sequence

from rich.cells import cell_len

_ROWS_AT_ONCE = 10_000  # columns are aligned within so many rows, so any table needs little memory


def print_aligned(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int | None = None) -> int:
    """Print a line for each row, and return their number. Columns after the `text_columns` are aligned to the right."""
    count = 0
    remaining = iter(rows)
    while some_rows := list(itertools.islice(remaining, _ROWS_AT_ONCE)):
        columns = zip(headings, *some_rows, strict=True)
        padded = [
            _padded(column, is_text=text_columns is None or number < text_columns)
            for number, column in enumerate(columns)
            if any(column[1:])  # a column that is empty throughout is left out
        ]
        for row in zip(*padded, strict=True):
            print("  ".join(row).rstrip())
        count += len(some_rows)
    return count


def _padded(cells: Sequence[str], is_text: bool) -> list[str]:
    width = max(map(cell_len, cells))
    paddings = (" " * (width - cell_len(cell)) for cell in cells)
    return [cell + padding if is_text else padding + cell for cell, padding in zip(cells, paddings, strict=True)]
