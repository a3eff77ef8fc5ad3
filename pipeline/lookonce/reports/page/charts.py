"""Lays out a report's plots. The template draws them as SVG that stretches to any width, with its text outside it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lookonce.reports.intervals import DAY, HOUR, MINUTE
from lookonce.reports.spans import Numbers
from lookonce.reports.summing import AreaSeries, SourceReport
from lookonce.reports.tables import WHOLE_SHARE, interval_names, main_areas, shown_name, title_of

# After Okabe and Ito, whose colours stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
_OTHER_COLOUR = "#777777"
_LIGHT_COLOUR = "#a9cce3"
_BAR_SHARE = 0.8  # of an interval's width
_MOST_TICKS = 4  # their text must fit a phone


class ChartLayer(NamedTuple):
    """Holds the bars of one colour, as an SVG path in which an interval is 1 wide and the plot 100 high."""

    name: str
    colour: str
    path: str


class Chart(NamedTuple):
    """Holds one plot of bars over a report's intervals."""

    title: str
    top: float  # the value at its upper edge
    layers: list[ChartLayer]  # from back to front
    unwatched: str  # the path that shades the intervals that were not watched,
    partly_watched: str  # and those that were only in part


def class_colours(reports: Sequence[SourceReport]) -> dict[str, str]:
    """Return a colour for each of the most frequent classes, which is then the same in every plot."""
    totals: dict[str, float] = {}
    for series in (series for report in reports for area in main_areas(report) for series in area.by_class):
        if series.key.label:
            totals[series.key.label] = totals.get(series.key.label, 0) + np.nansum(series.overall["count"])
    return dict(zip(sorted(totals, key=lambda label: -totals[label]), _COLOURS, strict=False))


def time_ticks(report: SourceReport) -> list[tuple[float, list[str]]]:
    """Return the labels under a plot: each with its share of the width, and its lines of text."""
    names = interval_names(report)
    least_step = math.ceil(len(names) / _MOST_TICKS)
    step = next((step for step in range(least_step, 2 * least_step) if _is_round(step * report.length)), least_step)
    return [(index / len(names), names[index].split(" ", 1)[::-1]) for index in range(0, len(names), step)]


def _is_round(seconds: float) -> bool:
    """Say whether steps of this length keep to round times on a clock."""
    units = ((1, MINUTE), (MINUTE, HOUR), (HOUR, DAY))
    return seconds % DAY == 0 or any(seconds % part == 0 and whole % seconds == 0 for part, whole in units)


def charts_of(report: SourceReport, colours: Mapping[str, str]) -> Iterator[Chart]:
    """Yield each area's plot of counts, and those of its speeds, its occupancy and its stays where it has any."""
    for area in main_areas(report):
        name = title_of(area.total.key)
        figures = area.total.by_interval
        counted = {"cross": "crossings", "enter": "entries"}.get(area.total.key.type, "events")
        yield _chart(f"{name}: {counted}", report, area, _stacked_counts(area, colours))
        plots = {
            "speed in km/h": (("85th percentile", "p85_kmh"), ("median", "median_kmh")),
            "objects inside": (("most", "most_inside"), ("mean", "mean_inside")),
            "stays in seconds": (("longest", "longest_stay_seconds"), ("median", "median_stay_seconds")),
        }
        for title, ((high_name, high), (low_name, low)) in plots.items():
            if high in figures and np.nansum(figures[high]):
                layers = [(high_name, _LIGHT_COLOUR, figures[high]), (low_name, _COLOURS[0], figures[low])]
                yield _chart(f"{name}: {title}", report, area, layers)


def _stacked_counts(area: AreaSeries, colours: Mapping[str, str]) -> list[tuple[str, str, Numbers]]:
    """Return each class's name, colour and top edge in a stacked plot, highest first. Rare classes become "other"."""
    layers = []
    height = np.zeros(len(area.total.by_interval["count"]))
    for series in area.by_class:
        if series.key.label in colours and series.overall["count"][0] > 0:
            height = height + series.by_interval["count"]
            layers.append((shown_name(series.key.label), colours[series.key.label], height))
    if (area.total.by_interval["count"] > height).any():
        layers.append(("other", _OTHER_COLOUR, area.total.by_interval["count"]))
    return layers[::-1]


def _chart(title: str, report: SourceReport, area: AreaSeries, layers: list[tuple[str, str, Numbers]]) -> Chart:
    top = _round_top(max((np.nan_to_num(heights).max() for _, _, heights in layers), default=0))
    figures = area.total.by_interval
    is_unwatched = np.isnan(figures["count"])
    is_partial = ~is_unwatched & (figures["watched_seconds"] < WHOLE_SHARE * np.diff(report.edges))
    drawn = [ChartLayer(name, colour, _bars(heights / top, _BAR_SHARE)) for name, colour, heights in layers]
    return Chart(title, top, drawn, _bars(is_unwatched.astype(float), 1), _bars(is_partial.astype(float), 1))


def _round_top(highest: float) -> float:
    """Return the top of a plot's axis: a round number that is at least `highest`, and whose half is a whole number."""
    unit = 10 ** max(0, math.floor(math.log10(max(highest, 1))))
    factors = (2, 4, 6, 8, 10) if unit == 1 else (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10)
    return float(next(round(factor * unit) for factor in factors if factor * unit >= highest))


def _bars(shares: Numbers, width: float) -> str:
    bars = ((index + (1 - width) / 2, 100 * share) for index, share in enumerate(shares.tolist()) if share > 0)
    return "".join(f"M{left:.1f} 100v-{height:.1f}h{width}V100z" for left, height in bars)
