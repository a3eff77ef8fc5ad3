"""Puts a report into the words and tables that the terminal and the page share."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from lookonce.reports.intervals import duration_text
from lookonce.reports.summing import AreaSeries, Series, SourceReport
from lookonce.reports.timeline import SeriesKey
from lookonce.settings.areas import Line
from lookonce_engines.core.text.safe_text import printable

UNKNOWN = "-"
WHOLE_SHARE = 0.98  # of an interval: one that was watched for less is marked
_MOST_GAPS = 20


class ReportTable(NamedTuple):
    """Holds a table's text. The first `text_columns` are aligned to the left, and the others to the right."""

    title: str
    headings: Sequence[str]
    rows: Iterable[Sequence[str]]
    text_columns: int


def shown_name(name: str) -> str:
    """Return a name as valid text on one line, with its control characters spelled out."""
    return printable(name.encode(errors="replace").decode()).replace("\n", r"\n").replace("\t", r"\t")


def title_of(key: SeriesKey) -> str:
    """Return the name of a series's area with its direction, or with its type unless that is the usual one."""
    detail = key.direction if key.type in ("cross", "enter") else key.type
    return shown_name(", ".join(filter(None, (key.area, detail))))


def span_sentence(report: SourceReport) -> str:
    """Return a sentence that says which time a source's report covers, and how much of that was watched."""
    clock = report.clock
    start, end = (clock.readable(moment) for moment in (report.start, report.end))
    if clock.is_dated:
        span = f"{start} {clock.zone_name(report.start)} to {end} {clock.zone_name(report.end)}"
    else:
        span = f"{start} to {end} of the video"
    if not report.gaps:
        return f"From {span}."
    missed = sum(gap.end - gap.start for gap in report.gaps)
    return f"From {span}, of which {duration_text(missed)} was not watched."


def summary_tables(report: SourceReport) -> list[ReportTable]:
    """Return the tables of a source's lines, its zones and its unwatched times, where it has any."""
    tables = (_crossings(report), _zones(report), _other_events(report), _gaps(report))
    return [table for table in tables if table.rows]


def main_areas(report: SourceReport) -> list[AreaSeries]:
    """Return the series that are shown by interval: crossings and entries, or whatever was asked for instead."""
    return report.of_type("cross") + report.of_type("enter") or report.areas


def interval_names(report: SourceReport) -> list[str]:
    """Return the start of each interval in words. If the clocks go back meanwhile, each has its time zone's name."""
    starts = report.edges[:-1].tolist()
    names = [report.clock.readable(start, report.length) for start in starts]
    if report.clock.is_dated and any(earlier >= later for earlier, later in itertools.pairwise(names)):
        return [f"{name} {report.clock.zone_name(start)}" for name, start in zip(names, starts, strict=True)]
    return names


def interval_table(report: SourceReport) -> ReportTable:
    """Return the table of the counts in each interval, and of the most objects that each zone had at once."""
    headings = ["From"]
    columns: list[Iterable[str]] = [interval_names(report)]
    for area in main_areas(report):
        is_a_zone = area.total.key.type == "enter"
        headings.append(title_of(area.total.key) + (", entered" if is_a_zone else ""))
        columns.append(_count_cells(area))
        if is_a_zone:
            headings.append("Most inside")
            columns.append(map(_whole_number, area.total.by_interval["most_inside"].tolist()))
    seconds = report.watched_seconds.tolist()
    lengths = (report.edges[1:] - report.edges[:-1]).tolist()
    headings.append("Watched")
    columns.append(map(_watched_cell, seconds, lengths))
    rows = zip(*columns, strict=True)
    return ReportTable(f"Every {duration_text(report.length)}", headings, rows, text_columns=len(headings))


def _count_cells(area: AreaSeries) -> Iterator[str]:
    """Yield each interval's count, with that of each class if the area has several."""
    for index, total in enumerate(area.total.by_interval["count"].tolist()):
        if total > 0 and len(area.by_class) > 1:
            counts = ((series.by_interval["count"][index], series.key.label) for series in area.by_class)
            yield f"{total:.0f} ({', '.join(f'{count:.0f} {shown_name(label)}' for count, label in counts if count)})"
        else:
            yield _whole_number(total)


def _watched_cell(seconds: float, length: float) -> str:
    if seconds >= WHOLE_SHARE * length:
        return "all"
    return duration_text(seconds) if seconds else "no"


def _crossings(report: SourceReport) -> ReportTable:
    lines = [area for period in report.timeline.periods[-1:] for area in period.areas if isinstance(area, Line)]
    ways = {(line.name, direction): way for line in lines for direction, way in line.ways.items()}
    areas = report.of_type("cross")
    columns = {"Count": ("count", _whole_number)}
    if any(area.total.overall["timed"][0] for area in areas):
        columns |= {"With a speed": ("timed", _whole_number), "Median": ("median_kmh", _kmh), "85 %": ("p85_kmh", _kmh)}
    rows = []
    for series, label in _classes_and_totals(report, areas):
        way = ways.get((series.key.area, series.key.direction))
        direction = shown_name(series.key.direction) + (f" ({way})" if way else "")
        rows.append((shown_name(series.key.area), direction, label, *_overall_cells(series, columns)))
    return ReportTable("Crossings", ("Line", "Direction", "Class", *columns), rows, text_columns=3)


def _zones(report: SourceReport) -> ReportTable:
    columns = {
        "Entered": ("count", _whole_number),
        "Median stay": ("median_stay_seconds", _duration),
        "Longest": ("longest_stay_seconds", _duration),
        "Not seen to leave": ("unfinished", _whole_number),
        "Mean inside": ("mean_inside", lambda value: UNKNOWN if math.isnan(value) else f"{abs(value):.2f}"),
        "Most inside": ("most_inside", _whole_number),
    }
    rows = [
        (shown_name(series.key.area), label, *_overall_cells(series, columns))
        for series, label in _classes_and_totals(report, report.of_type("enter"))
    ]
    return ReportTable("Zones", ("Zone", "Class", *columns), rows, text_columns=2)


def _other_events(report: SourceReport) -> ReportTable:
    """Return the totals of the other types of event. A zone's `leave` is left out where its stays say more."""
    told = ("cross", "enter", "leave") if report.of_type("enter") else ("cross",)
    areas = [area for area in report.areas if area.total.key.type not in told]
    rows = [
        (series.key.type, title_of(series.key._replace(type="cross")), label, _whole_number(series.overall["count"][0]))
        for series, label in _classes_and_totals(report, areas)
    ]
    return ReportTable("Other events", ("Type", "Area", "Class", "Count"), rows, text_columns=3)


def _gaps(report: SourceReport) -> ReportTable:
    longest = sorted(sorted(report.gaps, key=lambda gap: gap.start - gap.end)[:_MOST_GAPS])
    other_cause = "No run was going on" if report.timeline.is_camera else "No video shows it"
    rows = [
        (
            report.clock.readable(gap.start),
            report.clock.readable(gap.end),
            "The camera was down" if gap.is_outage else other_cause,
            duration_text(gap.end - gap.start),
        )
        for gap in longest
    ]
    title = "Not watched" + (f": the longest {len(rows)} of {len(report.gaps)}" if len(report.gaps) > len(rows) else "")
    return ReportTable(title, ("From", "To", "Why", "Length"), rows, text_columns=3)


def _classes_and_totals(report: SourceReport, areas: Sequence[AreaSeries]) -> Iterator[tuple[Series, str]]:
    """Yield each class's series with its name, and after an area with several classes, their total."""
    total_name = shown_name(", ".join(report.wanted_labels)) or "all"
    for area in areas:
        present = [one for one in area.by_class if one.overall["count"][0] or any(one.overall.get("most_inside", ()))]
        yield from ((series, shown_name(series.key.label) or total_name) for series in present)
        if len(present) != 1:
            yield area.total, total_name


def _overall_cells(series: Series, columns: Mapping[str, tuple[str, Callable[[float], str]]]) -> list[str]:
    return [as_text(series.overall[figure][0]) for figure, as_text in columns.values()]


def _whole_number(value: float) -> str:
    return UNKNOWN if math.isnan(value) else f"{value:.0f}"


def _kmh(value: float) -> str:
    return UNKNOWN if math.isnan(value) else f"{value:.1f} km/h"


def _duration(seconds: float) -> str:
    return UNKNOWN if math.isnan(seconds) else duration_text(seconds)
