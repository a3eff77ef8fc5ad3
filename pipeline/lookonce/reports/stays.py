"""Pairs a zone's `enter` and `leave` events into stays."""

import numpy as np
from numpy.typing import NDArray

from lookonce.reports.timeline import EventRows

STAY_ROW = np.dtype(
    [
        ("key", "i4"),  # of its `enter`, or of its `leave` if it has none
        ("start", "f8"),
        ("end", "f8"),
        ("is_whole", "?"),  # its object was seen to leave
    ]
)
StayRows = NDArray[np.void]

_SHORTEST_SECONDS = 0.001  # so that an object that was seen only once was still there


def pair_stays(events: EventRows, is_enter: NDArray[np.bool_], end: float) -> StayRows:
    """Return the stays that one zone's `enter` and `leave` events tell of, in a timeline that reaches to `end`.

    Events are paired by track alone, since a track's class can change. A stay's length is the `seconds` of its `leave`,
    which do not include the wait to be sure that the object had gone.
    """
    order = np.lexsort((events["at"], events["track"]))  # stable, so events of one moment stay as they were stored
    events = events[order]
    is_enter = is_enter[order]
    times = events["at"]
    has_next = np.append(np.diff(events["track"]) == 0, False)[: len(events)]
    is_paired = is_enter & has_next & ~np.roll(is_enter, -1)
    is_lone_leave = ~is_enter & ~np.roll(is_paired, 1)
    is_open = is_enter & ~is_paired
    next_times = np.where(has_next, np.roll(times, -1), end)

    stays = np.zeros(len(events), STAY_ROW)
    stays["key"] = events["key"]
    stays["start"] = np.where(is_lone_leave, times - np.nan_to_num(events["value"]), times)
    stated_ends = times + np.roll(events["value"], -1)
    stays["end"] = np.where(is_paired, np.fmin(stated_ends, next_times), times)
    stays["is_whole"] = np.where(is_enter, is_paired & ~np.roll(events["is_cut_off"], -1), ~events["is_cut_off"])
    # A killed run can leave an `enter` without its `leave`. That stay ends once the zone is empty or the id is reused.
    emptied_at = np.append(np.sort(times[events["leaves_none"]]), end)
    next_emptied = emptied_at[np.searchsorted(emptied_at[:-1], times[is_open], "right")]
    stays["end"][is_open] = np.minimum(next_times[is_open], next_emptied)
    stays["end"] = np.maximum(stays["end"], stays["start"] + _SHORTEST_SECONDS)
    return np.asarray(stays[is_enter | is_lone_leave])
