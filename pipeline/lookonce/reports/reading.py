"""Reads a history or a log into a timeline for each camera, and for each run over a video."""

import functools
import itertools
import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lookonce.history.filters import EventFilter
from lookonce.history.searching import is_history, scan_events, scan_periods
from lookonce.reports.spans import Spans
from lookonce.reports.timeline import EVENT_ROW, EventRows, PeriodOutline, SeriesKey, Timeline, has_type
from lookonce.reports.watching import camera_spans
from lookonce_engines.core.errors import InputError

_PACKED_ROW = struct.Struct("=qiddqd??")  # as EVENT_ROW
_VIDEO_NAME = re.compile(r"(?i)demo|(?!\w{2,}:).*\.(mp4|m4v|mov|mkv|avi|webm|mpe?g|m?ts|wmv|flv|h?26[45]|dav)")
_ROUNDING_SECONDS = 0.002  # of an event's `at`
_DISORDER_SECONDS = 2  # an event is seldom dated more than this before the event that precedes it in a log
_RESTART_SECONDS = 5  # a video's clock must go back this far to count as starting again
_SEAM_SECONDS = 5  # a recorder's files may overlap this much, or seem to since their names have whole seconds


def read_timelines(path: Path, wanted: EventFilter) -> list[Timeline]:
    """Return the timelines of the wanted sources, by name. A video that was processed twice has two."""
    keys, events_by_source = _read_events(path, wanted)
    periods_by_source = _read_periods(path, wanted)
    can_be_rotated = not is_history(path)
    timelines = []
    for source in sorted({*events_by_source, *periods_by_source}):
        events = _without_repeats(np.frombuffer(events_by_source.pop(source, b""), EVENT_ROW))
        periods = periods_by_source[source]
        if can_be_rotated:
            periods = _belonging_to(events, periods)
        if has_type(events, keys, "camera_up", "camera_down").any() or any(one.kind == "camera" for one in periods):
            timelines.append(Timeline(source, True, True, keys, events, periods, camera_spans(events, keys, periods)))
        else:
            timelines += _video_timelines(source, keys, events, periods, wanted)
    return timelines


def join_videos(timelines: Sequence[Timeline]) -> list[Timeline]:
    """Return the timelines with those of all dated videos made into one. Raise `InputError` if that cannot be."""
    videos = sorted((one for one in timelines if not one.is_camera), key=lambda video: video.extent)
    if undated := [video.name for video in videos if not video.is_dated]:
        raise InputError(f"--join needs to know when {undated[0]} was filmed. Run it with --start-time.")
    for earlier, later in itertools.pairwise(videos):
        if _overlap(earlier, later):
            raise InputError(f"{earlier.name} and {later.name} show the same time, so --join would count it twice.")
    if len(videos) < 2:
        return list(timelines)
    name = f"{videos[0].name} and {len(videos) - 1} more"
    return [*(one for one in timelines if one.is_camera), _joined(name, videos)]


def _read_events(path: Path, wanted: EventFilter) -> tuple[list[SeriesKey], dict[str, bytearray]]:
    """Return the events' series keys, and each source's events as packed rows. This takes most of a report's time."""
    key_numbers = defaultdict[tuple[str, str, str, str], int](itertools.count().__next__)
    rows = defaultdict[str, bytearray](bytearray)
    for event in scan_events(path, wanted):
        value = event.get("seconds", event.get("speed"))
        area = event.get("zone", event.get("line", ""))
        rows[event["source"]] += _PACKED_ROW.pack(
            hash(event["id"]),
            key_numbers[event["type"], area, event.get("direction", ""), event.get("label", "")],
            event["at"],
            event.get("time", 0),
            event.get("track", 0),
            math.nan if value is None else value,
            "reason" in event,
            event.get("inside") == 0,
        )
    return [SeriesKey(*key) for key in key_numbers], dict(rows)


def _read_periods(path: Path, wanted: EventFilter) -> dict[str, list[PeriodOutline]]:
    shared = functools.cache(lambda areas: areas)  # a year has 100,000 periods, nearly all with the same areas
    periods = defaultdict[str, list[PeriodOutline]](list)
    for period in scan_periods(path, wanted):
        facts = (getattr(period, name) for name in PeriodOutline._fields[:-1])
        periods[period.source].append(PeriodOutline._make((*facts, shared(period.zones + period.lines))))
    return periods


def _without_repeats(events: EventRows) -> EventRows:
    _, firsts = np.unique(events["id"], return_index=True)
    return events if len(firsts) == len(events) else events[np.sort(firsts)]


def _belonging_to(events: EventRows, periods: list[PeriodOutline]) -> list[PeriodOutline]:
    """Return the periods whose events are still in the log. Otherwise a rotated log's past would count as zero."""
    anchors = {period.run: period.first_event for period in periods}  # for the periods before a run's first event
    ids = [period.last_event or anchors[period.run] for period in periods]
    is_known = np.isin(np.array([hash(one) for one in ids], np.int64), events["id"]).tolist()
    return [period for period, one, known in zip(periods, ids, is_known, strict=True) if known or one is None]


def _video_timelines(
    source: str, keys: list[SeriesKey], events: EventRows, periods: list[PeriodOutline], wanted: EventFilter
) -> list[Timeline]:
    """Return a timeline for each run over a video. Runs that `--start-time` dates to different times share one."""
    timelines: list[Timeline] = []
    for own_events, own_periods in _runs_over(source, events, periods):
        is_dated = own_periods[0].kind != "video" if own_periods else not _seems_undated(source, own_events)
        if not is_dated:
            processed_at = np.append(own_events["at"], [period.written_at for period in own_periods])
            if processed_at.max() < wanted.since or processed_at.min() >= wanted.until:
                continue
            own_events = own_events.copy()
            own_events["at"] = own_events["time"]
        pairs = [(period.start, period.end) for period in own_periods]
        if len(own_events):
            pairs.append((own_events["at"].min() if is_dated or own_periods else 0, own_events["at"].max()))
        timeline = Timeline(source, is_dated, False, keys, own_events, own_periods, Spans.covering(pairs))
        if timelines and is_dated and timelines[-1].is_dated and not _overlap(timelines[-1], timeline):
            timeline = _joined(source, [timelines.pop(), timeline])
        timelines.append(timeline)
    if len(timelines) == 1:
        return timelines
    return [replace(one, name=f"{source} (run {number})") for number, one in enumerate(timelines, start=1)]


def _runs_over(
    source: str, events: EventRows, periods: list[PeriodOutline]
) -> Iterator[tuple[EventRows, list[PeriodOutline]]]:
    """Yield the events and periods of each run over a video. Runs without periods are told apart by their times."""
    runs = defaultdict[str, list[PeriodOutline]](list)
    for period in periods:
        runs[period.run].append(period)
    may_restart = bool(periods) or _seems_undated(source, events)
    guessed_starts = [0, *_restarts(events)] if may_restart else [0]
    starts: dict[int, list[PeriodOutline]] = {row: [] for row in guessed_starts}  # each run's periods, by its first row
    eventless = []
    for run in runs.values():
        first_id = hash(run[-1].first_event)
        rows = np.flatnonzero(np.isin(events["id"], (first_id, hash(run[-1].last_event))))
        if len(rows):
            first = int(rows[0]) if events["id"][rows[0]] == first_id else 0  # a rotation has taken its first event
            # The periods say exactly which rows are this run's, so any guessed start among them is dropped.
            starts = {row: own for row, own in starts.items() if not first < row <= rows[-1]} | {first: run}
        else:
            eventless.append(run)
    for start, end in itertools.pairwise([*sorted(starts), len(events)]):
        if start < end:
            yield events[start:end], starts[start]
    yield from ((events[:0], run) for run in eventless)


def _restarts(events: EventRows) -> list[int]:
    """Return the rows at which a video's clock starts again.

    Two events in a row must lie far back, since a single one may only be a crossing that was confirmed late.
    """
    times = events["time"]
    goes_back = times[1:-1] < times[:-2] - _RESTART_SECONDS
    stays_back = times[2:] < times[:-2] - _DISORDER_SECONDS
    return [int(row) + 1 for row in np.flatnonzero(goes_back & stays_back)]


def _seems_undated(source: str, events: EventRows) -> bool:
    """Say whether events without periods come from a video that was run without `--start-time`.

    Their `at` is then the time of processing, which does not keep step with the video's own clock.
    """
    steps = np.diff(events["time"])
    slips = np.abs(np.diff(events["at"]) - steps)[steps != 0]
    return bool(_VIDEO_NAME.fullmatch(source) and len(slips) and np.median(slips) > _ROUNDING_SECONDS)


def _overlap(first: Timeline, second: Timeline) -> bool:
    """Say whether two timelines overlap by more than `_SEAM_SECONDS`, or by over half of the shorter one."""
    starts, ends = zip(first.extent, second.extent, strict=True)
    shortest = min(end - start for start, end in zip(starts, ends, strict=True))
    return min(ends) - max(starts) > min(_SEAM_SECONDS, shortest / 2)


def _joined(name: str, videos: Sequence[Timeline]) -> Timeline:
    events = np.concatenate([video.events for video in videos])
    periods = [period for video in videos for period in video.periods]
    watched = Spans.covering(pair for video in videos for pair in video.watched.pairs)
    return Timeline(name, True, False, videos[0].keys, events, periods, watched)
