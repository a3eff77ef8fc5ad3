"""Works out when a camera was watched, from its periods and, where those are missing, from its events."""

from collections.abc import Sequence

import numpy as np

from lookonce.reports.spans import Spans
from lookonce.reports.timeline import EventRows, PeriodOutline, SeriesKey, has_type

_LEAD_SECONDS = 3  # a camera's first frames can be this much older than its `camera_up`


def camera_spans(events: EventRows, keys: Sequence[SeriesKey], periods: Sequence[PeriodOutline]) -> Spans:
    """Return the times for which a camera is known to have been watched.

    A run's end raises no event. So after a `camera_up`, only its periods or a later event show that watching went on.
    """
    is_change = has_type(events, keys, "camera_up", "camera_down")
    changes = np.sort(events[is_change], order="at", kind="stable")
    are_up = has_type(changes, keys, "camera_up").tolist()
    pairs = [(period.start, period.end) for period in periods]
    event_times = np.sort(events["at"][~is_change])
    event_times = event_times[~Spans.covering(pairs).contain(event_times)]  # the periods already cover the others
    period_ends = np.sort([period.end for period in periods])
    # A log that was rotated begins with the camera up already.
    times = [-np.inf, *changes["at"].tolist(), np.inf]
    for start, end, is_up, is_next_up in zip(times, times[1:], [True, *are_up], [*are_up, True], strict=False):
        if not is_up:
            continue
        first, last = np.searchsorted(event_times, (start - _LEAD_SECONDS, end - _LEAD_SECONDS * is_next_up))
        evidence = [start] if np.isfinite(start) else []
        if first < last:
            evidence += [event_times[first], event_times[last - 1]]
        has_periods = np.diff(np.searchsorted(period_ends, (start, end), "right"))[0] > 0
        if evidence and not (is_next_up or has_periods):
            evidence.append(end)  # its `camera_down`
        if evidence:
            pairs.append((min(evidence), max(evidence)))
    return Spans.covering(pairs)
