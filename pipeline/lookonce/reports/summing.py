"""Turns timelines into a report: counts, speeds, stays and occupancy, in each interval and over all of them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from lookonce.history.filters import EventFilter
from lookonce.reports.intervals import ReportClock, default_length, duration_text
from lookonce.reports.spans import Numbers, Spans, most_at_once, overlap_seconds
from lookonce.reports.stays import StayRows, pair_stays
from lookonce.reports.timeline import EventRows, SeriesKey, Timeline, has_type
from lookonce.settings.areas import Line
from lookonce_engines.core.errors import InputError

MAX_ROWS = 2_000_000  # each is one series in one interval
_TYPES_OF_AREAS = ("cross", "enter", "dwell", "leave")
_SHORTEST_GAP_SECONDS = 1.5  # a camera's first frame follows its `camera_up`, and files' names have whole seconds

# Each figure's name, with its value in each interval. A value that is not known is NaN.
Figures = dict[str, Numbers]


class Series(NamedTuple):
    """Holds the figures of one key in each interval, and over the whole report as if that were one interval."""

    key: SeriesKey
    by_interval: Figures
    overall: Figures


class AreaSeries(NamedTuple):
    """Holds the series of one type of event in one area and direction: for all classes together, and for each."""

    total: Series
    by_class: list[Series]  # the most frequent first


class UnwatchedGap(NamedTuple):
    """Marks a time in which a source was not watched."""

    start: float
    end: float
    is_outage: bool  # its camera was down; otherwise no run was going on, or no video shows it


@dataclass(frozen=True)
class SourceReport:
    """Holds all the figures of one timeline."""

    timeline: Timeline
    clock: ReportClock
    start: float
    end: float
    length: float  # of an interval, in seconds
    edges: Numbers
    watched_seconds: Numbers  # in each interval
    gaps: list[UnwatchedGap]
    areas: list[AreaSeries]
    wanted_labels: Collection[str]  # if only some classes are counted

    def of_type(self, kind: str) -> list[AreaSeries]:
        """Return the areas' series for one type of event."""
        return [area for area in self.areas if area.total.key.type == kind]


def sum_up(
    timelines: Sequence[Timeline], wanted: EventFilter, length: float | None, zone: tzinfo | None
) -> list[SourceReport]:
    """Return a report for each timeline that reaches into the wanted time, with intervals of `length` seconds.

    Raises `InputError` if that makes too many rows.
    """
    spans = [(timeline, *_wanted_span(timeline, wanted)) for timeline in timelines]
    spans = [(timeline, start, end) for timeline, start, end in spans if start < end]
    length = length or default_length(max((end - start for _, start, end in spans), default=0))
    counted = [_counted_keys(timeline, wanted) for timeline, _, _ in spans]
    row_seconds = sum((end - start) * max(len(keys), 1) for (_, start, end), keys in zip(spans, counted, strict=True))
    rows = row_seconds / length
    if rows > MAX_ROWS:
        raise InputError(
            f"Intervals of {duration_text(length)} make {rows:,.0f} rows, and the limit is {MAX_ROWS:,}. "
            f"Give --every {math.ceil(row_seconds / MAX_ROWS)} or more, or choose a part with --since and --until."
        )
    return [
        _source_report(timeline, keys, start, end, length, ReportClock(timeline.is_dated, zone), wanted.labels)
        for (timeline, start, end), keys in zip(spans, counted, strict=True)
    ]


def _wanted_span(timeline: Timeline, wanted: EventFilter) -> tuple[float, float]:
    start, end = timeline.extent
    return (max(start, wanted.since), min(end, wanted.until)) if timeline.is_dated else (start, end)


def _counted_keys(timeline: Timeline, wanted: EventFilter) -> set[SeriesKey]:
    """Return the wanted series that have events, and those of watched areas without any, which are shown as zero."""
    seen = {timeline.keys[number] for number in np.unique(timeline.events["key"]).tolist()}
    wanted = replace(wanted, sources=())  # the timeline has been chosen, and may have been renamed
    if not wanted.types and any(key.type != "alert" for key in seen):  # alerts only repeat events
        wanted = replace(wanted, types=_TYPES_OF_AREAS)
    directions = defaultdict[tuple[str, str], set[str]](set)  # by type and area
    labels = defaultdict[tuple[str, str], set[str]](set)
    for key in seen | {key._replace(type="enter") for key in seen if key.type == "leave"}:
        directions[key.type, key.area].add(key.direction)
        if wanted.allows(timeline.name, key.type, key.label, key.area):
            labels[key.type, key.area].add(key.label)
    for area in {area for areas in {period.areas for period in timeline.periods} for area in areas}:
        if isinstance(area, Line):
            directions["cross", area.name].update(area.directions)
        else:
            directions["enter", area.name].add("")
    labels_of_zeros = set(wanted.labels) or {""}
    wanted = replace(wanted, labels=())
    return {
        SeriesKey(kind, area, direction, label)
        for (kind, area), ways in directions.items()
        if wanted.allows(timeline.name, kind, "", area)
        for direction in ways
        for label in labels[kind, area] or labels_of_zeros
    }


def _source_report(
    timeline: Timeline,
    keys: set[SeriesKey],
    start: float,
    end: float,
    length: float,
    clock: ReportClock,
    wanted_labels: Collection[str],
) -> SourceReport:
    edges = clock.edges(start, end, length)
    limits = edges.clip(start, end)
    labels = defaultdict[SeriesKey, list[str]](list)
    for key in sorted(keys, key=lambda key: (key.type != "cross", key)):
        labels[key._replace(label="")].append(key.label)
    areas = [_area_series(timeline, key, own_labels, limits) for key, own_labels in labels.items()]
    watched_seconds = np.diff(timeline.watched.seconds_until(limits))
    gaps = list(_gaps(timeline, start, end))
    return SourceReport(timeline, clock, start, end, length, edges, watched_seconds, gaps, areas, wanted_labels)


def _gaps(timeline: Timeline, start: float, end: float) -> Iterator[UnwatchedGap]:
    down_times = np.sort(timeline.events["at"][has_type(timeline.events, timeline.keys, "camera_down")])
    for low, high in timeline.watched.gaps(start, end):
        if high - low >= _SHORTEST_GAP_SECONDS:
            first, last = np.searchsorted(down_times, (low - _SHORTEST_GAP_SECONDS, high))
            yield UnwatchedGap(low, high, is_outage=bool(first < last))


def _area_series(timeline: Timeline, key: SeriesKey, labels: list[str], edges: Numbers) -> AreaSeries:
    """Return the series of one type, area and direction, for these classes."""
    types = ("enter", "leave") if key.type == "enter" else (key.type,)
    is_own = [one.type in types and (one.area, one.direction) == (key.area, key.direction) for one in timeline.keys]
    events = timeline.events[np.array(is_own, bool)[timeline.events["key"]]]
    stays = None
    if key.type == "enter":
        is_enter = has_type(events, timeline.keys, "enter")
        stays = pair_stays(events, is_enter, timeline.extent[1])
        events = events[is_enter]
    lacks_area = (period for period in timeline.periods if all(area.name != key.area for area in period.areas))
    watched = timeline.watched.without((period.start, period.end) for period in lacks_area if key.area)

    def series(label: str, classes: list[str]) -> Series:
        is_wanted = np.array([one.label in classes for one in timeline.keys], bool)
        own_events = events[is_wanted[events["key"]]]
        own_stays = None if stays is None else stays[is_wanted[stays["key"]]]
        by_interval, overall = (_figures(key, own_events, own_stays, watched, cuts) for cuts in (edges, edges[[0, -1]]))
        return Series(key._replace(label=label), by_interval, overall)

    by_class = sorted((series(label, [label]) for label in labels), key=lambda one: -one.overall["count"][0])
    return AreaSeries(series("", labels) if len(labels) > 1 else by_class[0]._replace(key=key), by_class)


def _figures(key: SeriesKey, events: EventRows, stays: StayRows | None, watched: Spans, edges: Numbers) -> Figures:
    """Return the figures of these events and stays between each two edges. The CSV's columns have the same names."""
    counts = _counts(events["at"], edges)
    watched_edges = watched.seconds_until(edges)
    seconds = np.diff(watched_edges)
    figures = {"count": np.where((seconds > 0) | (counts > 0), counts, np.nan), "watched_seconds": seconds}
    if key.type == "cross":
        has_speed = ~np.isnan(events["value"])
        times = events["at"][has_speed]
        figures["timed"] = _counts(times, edges)
        figures["median_kmh"], figures["p85_kmh"] = _percentiles(times, events["value"][has_speed], edges, (50, 85))
    if stays is not None:
        starts = stays["start"]
        lengths = stays["end"] - starts
        is_whole = stays["is_whole"]
        figures["unfinished"] = _counts(starts[~is_whole], edges)
        (figures["median_stay_seconds"],) = _percentiles(starts[is_whole], lengths[is_whole], edges, (50,))
        (figures["longest_stay_seconds"],) = _percentiles(starts, lengths, edges, (100,))
        # On a clock that stands still during outages, a car that stays parked through one adds nothing.
        inside = overlap_seconds(watched.seconds_until(starts), watched.seconds_until(stays["end"]), watched_edges)
        figures["mean_inside"] = inside / np.where(seconds > 0, seconds, np.nan)
        figures["most_inside"] = np.where(np.isnan(figures["count"]), np.nan, most_at_once(starts, stays["end"], edges))
    return figures


def _counts(times: Numbers, edges: Numbers) -> Numbers:
    return np.diff(np.searchsorted(np.sort(times), edges)).astype(float)


def _percentiles(times: Numbers, values: Numbers, edges: Numbers, percents: Sequence[float]) -> list[Numbers]:
    """Return each percentile of the values whose times lie in each interval, as NumPy and spreadsheets define it."""
    intervals = np.searchsorted(edges, times, "right") - 1
    order = np.lexsort((values, intervals))
    bounds = np.searchsorted(intervals[order], np.arange(len(edges)))
    counts = np.diff(bounds)
    padded = np.append(values[order], 0)  # `interp` needs a value, even if there is none
    ranks = (bounds[:-1] + (counts - 1) * percent / 100 for percent in percents)
    return [np.where(counts > 0, np.interp(rank, np.arange(len(padded)), padded), np.nan) for rank in ranks]
