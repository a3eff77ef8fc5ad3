"""Writes a report as CSV, with a row for each series in each interval."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from typing import TextIO

import numpy as np

from lookonce.reports.summing import Figures, SourceReport
from lookonce.reports.tables import shown_name

# The figures' columns, with their decimal places.
_FIGURES = {
    "count": 0,
    "watched_seconds": 3,
    "median_kmh": 1,
    "p85_kmh": 1,
    "median_stay_seconds": 2,
    "longest_stay_seconds": 2,
    "mean_inside": 3,
    "most_inside": 0,
}
COLUMNS = ("start", "end", "source", "type", "area", "label", "direction", *_FIGURES)
_INTERVALS_AT_ONCE = 1000

# Where a formula would begin. A spreadsheet that expects semicolons starts a new cell at each, even inside quotes.
_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[-=+@\uff0b\uff0d\uff1d\uff20])""")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_VALUE = re.compile(
    rf"(?i)true|false|#[\w/]+[!?]?|(?=.*\d)(?:[\d\W]|(?<=\d)[et](?=[-+\d])|\b{_MONTH}(?![a-z])|[ap]m$)+"
)


def as_text_cell(name: str) -> str:
    """Return a name so that a spreadsheet shows it as text, and not as a formula, a number or a date.

    CSV has no types, so such a name gets an apostrophe before it.
    """
    text = _FORMULA.sub("'", shown_name(name))
    return f"'{text}" if _VALUE.fullmatch(text) and not text.startswith("'") else text


def has_only_ascii(reports: Sequence[SourceReport]) -> bool:
    """Say whether every name in the CSV is ASCII. If not, Excel needs a byte order mark to read the file as UTF-8."""
    keys = (series.key for report in reports for area in report.areas for series in area.by_class)
    return all(report.timeline.name.isascii() for report in reports) and all("".join(key).isascii() for key in keys)


def write_csv(reports: Sequence[SourceReport], file: TextIO) -> None:
    """Write the heading and each source's rows, oldest first."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(COLUMNS)
    for report in reports:
        writer.writerows(_rows(report))


def _rows(report: SourceReport) -> Iterator[Sequence[str]]:
    """Yield one source's rows. An interval that was not watched has one row that says so, instead of zeros."""
    source = as_text_cell(report.timeline.name)
    all_series = [series for area in report.areas for series in area.by_class]
    names = [[as_text_cell(name) for name in (key.type, key.area, key.label, key.direction)] for key, *_ in all_series]
    unwatched = ["not_watched", "", "", "", "0", "0"] + [""] * (len(_FIGURES) - 2)
    for first in range(0, len(report.watched_seconds), _INTERVALS_AT_ONCE):
        part = slice(first, first + _INTERVALS_AT_ONCE)
        times = [report.clock.exact(edge) for edge in report.edges[first : part.stop + 1].tolist()]
        cells = [_cells(series.by_interval, part) for series in all_series]
        for index, watched in enumerate(report.watched_seconds[part].tolist()):
            opening = (times[index], times[index + 1], source)
            rows = [(*opening, *name, *own[index]) for name, own in zip(names, cells, strict=True) if own[index][0]]
            yield from rows if rows or watched else [(*opening, *unwatched)]


def _cells(figures: Figures, part: slice) -> list[tuple[str, ...]]:
    """Return the figures' cells for each of some intervals. What is not known is empty."""
    unknown = np.full(len(figures["count"]), np.nan)
    columns = (figures.get(name, unknown)[part].round(places) + 0 for name, places in _FIGURES.items())  # never -0
    return list(
        zip(*(["" if math.isnan(x) else f"{x:.12g}" for x in column.tolist()] for column in columns), strict=True)
    )
