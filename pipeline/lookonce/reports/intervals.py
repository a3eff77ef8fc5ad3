"""Cuts a report's time into intervals that begin at round times, and puts times into words."""

import math
from dataclasses import dataclass
from datetime import datetime, time, timedelta, tzinfo

import numpy as np

from lookonce.reports.spans import Numbers

MINUTE = 60
HOUR = 3600
DAY = 24 * HOUR
WEEK = 7 * DAY

_ROUND_LENGTHS = (1, 5, 10, 30, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, DAY, WEEK)
_USUAL_INTERVALS = 32  # at most, which shows a day by the hour and a month by the day


def default_length(seconds: float) -> float:
    """Return the shortest round length that cuts so many seconds into a screenful of intervals."""
    least = seconds / _USUAL_INTERVALS
    return next((length for length in _ROUND_LENGTHS if length >= least), WEEK * math.ceil(least / WEEK))


def duration_text(seconds: float) -> str:
    """Return a length of time in its two largest units, as in `4.2 s`, `15 min` and `3 h 20 min`."""
    if round(seconds, 1) < MINUTE:
        return f"{round(seconds, 1 if seconds >= 1 else 2):g} s"
    for unit, name, part, part_name in ((DAY, "d", HOUR, "h"), (HOUR, "h", MINUTE, "min"), (MINUTE, "min", 1, "s")):
        if round(seconds) >= unit:
            whole, rest = divmod(round(seconds / part), unit // part)
            return f"{whole} {name} {rest} {part_name}" if rest else f"{whole} {name}"
    raise AssertionError(seconds)


@dataclass(frozen=True)
class ReportClock:
    """Reads a timeline's times: as dates in a time `zone`, which is this machine's if None, or as a video's seconds."""

    is_dated: bool
    zone: tzinfo | None

    def edges(self, start: float, end: float, length: float) -> Numbers:
        """Return the edges of the intervals that cover a span. Dated ones count from midnight, or weeks from Monday.

        Intervals of over an hour follow the clock on the wall, so a day has 23 or 25 hours when summer time changes.
        """
        origin = 0.0
        if self.is_dated:
            day = datetime.fromtimestamp(start, self.zone).date()
            first_day = day - timedelta(days=day.weekday() if length % WEEK == 0 else 0)
            midnight = datetime.combine(first_day, time(), self.zone)
            origin = midnight.timestamp()
        spare = 2 if length > HOUR else 1  # intervals on each side, for rounding and for a change of the clocks
        steps = np.arange(math.floor((start - origin) / length) - spare, math.ceil((end - origin) / length) + spare + 1)
        if self.is_dated and length > HOUR:
            edges = np.unique([(midnight + timedelta(seconds=step * length)).timestamp() for step in steps.tolist()])
        else:
            edges = (origin + steps * length).round(6)
        return edges[np.searchsorted(edges, start, "right") - 1 : np.searchsorted(edges, end) + 1]

    def exact(self, moment: float) -> str:
        """Return a time for a program: in ISO 8601 with its offset, or as a number of seconds."""
        return self._date(moment).isoformat() if self.is_dated else f"{moment:.6f}".rstrip("0").rstrip(".")

    def readable(self, moment: float, step: float = 1) -> str:
        """Return a time for a person, in no more detail than intervals of `step` seconds need."""
        if self.is_dated:
            pattern = "%Y-%m-%d" if step % DAY == 0 else "%Y-%m-%d %H:%M" if step % MINUTE == 0 else "%Y-%m-%d %H:%M:%S"
            text = self._date(moment).strftime(pattern)
        else:
            minutes, seconds = divmod(math.floor(moment), MINUTE)
            text = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"
        return text + (f"{moment % 1:.3f}"[1:] if step % 1 else "")

    def zone_name(self, moment: float) -> str:
        """Return the short name of the time zone at this moment, such as CEST."""
        return self._date(moment).tzname() or ""

    def _date(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, self.zone).astimezone(self.zone)
