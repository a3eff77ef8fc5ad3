"""Defines `Timeline`, which holds one source's events compactly, with the times for which it was watched."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookonce.reports.spans import Spans
from lookonce.settings.areas import Line, Zone

EVENT_ROW = np.dtype(
    [
        ("id", "i8"),  # a hash of the event's id
        ("key", "i4"),  # an index into the timeline's `keys`
        ("at", "f8"),  # on the timeline's clock
        ("time", "f8"),
        ("track", "i8"),
        ("value", "f8"),  # a crossing's km/h or a stay's seconds, or NaN
        ("is_cut_off", "?"),  # it has a `reason`
        ("leaves_none", "?"),  # its zone is empty afterwards
    ]
)
EventRows = NDArray[np.void]


class SeriesKey(NamedTuple):
    """Says what a series counts. Whatever an event lacks is empty."""

    type: str
    area: str
    direction: str
    label: str


class PeriodOutline(NamedTuple):
    """Holds the fields of a `WatchedPeriod` that counting needs. The heat map, most of its size, is left out."""

    run: str
    kind: str
    start: float
    end: float
    written_at: float
    first_event: str | None
    last_event: str | None
    areas: tuple[Zone | Line, ...]


@dataclass(frozen=True)
class Timeline:
    """Holds the events and watched times of one camera, or of one run over a video."""

    name: str
    is_dated: bool  # its clock is Unix time, and otherwise the seconds into its video
    is_camera: bool
    keys: Sequence[SeriesKey]  # shared by all timelines of a file
    events: EventRows
    periods: Sequence[PeriodOutline]
    watched: Spans

    @property
    def extent(self) -> tuple[float, float]:
        """Return the timeline's earliest time, and the time just after its latest."""
        times = self.events["at"]
        start = min(times.min(initial=np.inf), self.watched.starts.min(initial=np.inf))
        end = max(np.nextafter(times.max(initial=-np.inf), np.inf), self.watched.ends.max(initial=-np.inf))
        return float(start), float(end)


def has_type(events: EventRows, keys: Sequence[SeriesKey], *types: str) -> NDArray[np.bool_]:
    """Return a mask of the events that have one of these types."""
    return np.asarray(np.array([key.type in types for key in keys], bool)[events["key"]])
