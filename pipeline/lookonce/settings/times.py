"""Reads the times that users give: ISO 8601, a time of day, an age, or the time in a file's name."""

import contextlib
import math
import re
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import PlainValidator

from lookonce_engines.core.errors import InputError

_UNIT_SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_AGE_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(min|[smhdw]) ?")
_AGE = re.compile(f"(?:{_AGE_PART.pattern})+")
_TIME_OF_DAY = re.compile(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?")
_UNIX_SECONDS = re.compile(r"[0-9]{9,10}(\.[0-9]+)?")
# As in gate_2027-01-01_13-00-00+0100.mp4 and VID_20270101_130000.mp4.
_TIME_IN_A_NAME = re.compile(
    r"(?<![0-9])((?:19|20)[0-9]{2})[-_.]?([0-9]{2})[-_.]?([0-9]{2})[-_T ]?"
    r"([0-9]{2})[-_.:]?([0-9]{2})[-_.:]?([0-9]{2})(Z|[+-][01][0-9][0-9]{2}(?![0-9]))?"
)
_ADVICE = "Give a date and time such as 2027-01-04T22:00, a time of day such as 22:00, or an age such as 2h"


def parse_span(since: str | None, until: str | None, now: datetime | None = None) -> tuple[float, float]:
    """Return the Unix times at which a span begins and ends. A missing end is infinite.

    As `since`, a time of day is the last time that the clock showed it. As `until`, it is the first such time after
    `since`, or today's if `since` is an age or missing. Times are in the zone of `now`. Raises `ValueError` for a text
    that is no time.
    """
    now = now or datetime.now()
    start = -math.inf
    end = math.inf
    if since is not None:
        start = _last_at(clock, now) if (clock := _time_of_day(since)) else _parse_moment(since, now)
    if until is not None:
        clock = _time_of_day(until)
        if clock is None:
            end = _parse_moment(until, now)
        elif since is None or _AGE.fullmatch(since.strip().lower()):
            end = datetime.combine(now, clock, now.tzinfo).timestamp()
        else:
            end = _last_at(clock, datetime.fromtimestamp(start, now.tzinfo) + timedelta(days=1))
    return start, end


def parse_seconds(text: str) -> float | None:
    """Return a length of time that is given in seconds, or with units as in `15min`. Return None for any other text."""
    word = text.strip().lower()
    with contextlib.suppress(ValueError):
        return _seconds_in(word) if _AGE.fullmatch(word) else float(word)
    return None


def time_in_name(file_name: str) -> float | None:
    """Return the last date and time in a file's name as Unix seconds, if it has one. Without an offset it is local."""
    for *numbers, offset in reversed(_TIME_IN_A_NAME.findall(file_name)):
        with contextlib.suppress(ValueError):
            return datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*numbers) + offset).timestamp()
    return None


def start_of(video: str, start_time: datetime | Literal["name"]) -> float:
    """Return the Unix time at which `--start-time` says that a video begins."""
    started_at = time_in_name(Path(video).name) if start_time == "name" else start_time.timestamp()
    if started_at is None:
        raise InputError(f"{video} has no date and time in its name, as in gate_2027-01-04_22-00-00.mp4.")
    return started_at


def _seconds_in(age: str) -> float:
    return sum(float(count) * _UNIT_SECONDS[unit] for count, unit in _AGE_PART.findall(age))


def _time_of_day(text: str) -> time | None:
    match = _TIME_OF_DAY.fullmatch(text.strip())
    return time(int(match[1]), int(match[2]), int(match[3] or 0)) if match else None


def _last_at(clock: time, limit: datetime) -> float:
    """Return the last moment up to `limit` at which the local time of day is `clock`."""
    moment = datetime.combine(limit, clock, limit.tzinfo)
    return (moment if moment <= limit else moment - timedelta(days=1)).timestamp()


def _parse_moment(text: str, now: datetime) -> float:
    word = text.strip().lower()
    if _AGE.fullmatch(word):
        return now.timestamp() - _seconds_in(word)
    if _UNIX_SECONDS.fullmatch(word):
        return float(word)
    try:
        moment = datetime.fromisoformat(word.upper())
        return moment.replace(tzinfo=moment.tzinfo or now.tzinfo).timestamp()
    except (ValueError, OverflowError):
        raise ValueError(f"'{text:.60}' is not a time. {_ADVICE}") from None


def _parse_start_time(value: Any) -> datetime | Literal["name"]:
    text = str(value).strip().upper()
    if text == "NAME":
        return "name"
    with contextlib.suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text).astimezone()
        if moment.timestamp() > 0:
            return moment
    raise ValueError("should be a date and time, as in 2027-01-04T22:00, or `name` for the one in each file's name")


StartTime = Annotated[datetime | Literal["name"], PlainValidator(_parse_start_time)]
