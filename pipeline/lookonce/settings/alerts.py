"""Defines the rules that choose which events are worth an alert."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from lookonce.settings.areas import Areas
from lookonce.settings.names import Name
from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.settings.setting_types import AnyCase, ClassNames, Schema

MAX_RULES = 100
_MINUTES_A_DAY = 24 * 60
_CLOCK_TIME = r"([0-9]{1,2})(?:[:.]([0-5][0-9]))?"
_TIME_SPAN = re.compile(rf"{_CLOCK_TIME}\s*(?:-|\N{{EN DASH}}|to)\s*{_CLOCK_TIME}")

AlertType = Literal["enter", "dwell", "leave", "cross", "camera_up", "camera_down"]


class DailySpan(NamedTuple):
    """Marks a part of every day, in minutes since midnight. It passes midnight if it ends before it starts."""

    start: int
    end: int

    def holds(self, minute: int) -> bool:
        """Say whether this minute of the day lies in the span, whose end is not a part of it."""
        if self.start < self.end:
            return self.start <= minute < self.end
        return minute >= self.start or minute < self.end


def _parse_span(value: Any) -> DailySpan:
    if isinstance(value, DailySpan):
        return value
    if match := _TIME_SPAN.fullmatch(str(value).strip()):
        start_hour, start_minute, end_hour, end_minute = (int(part or 0) for part in match.groups())
        span = DailySpan(60 * start_hour + start_minute, 60 * end_hour + end_minute)
        if span.start != span.end and span.start < _MINUTES_A_DAY and span.end <= _MINUTES_A_DAY:
            return span
    raise ValueError("should be two different times on a 24-hour clock, as in 22:00-06:00")


def _one_or_more(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: Any) -> Any:
    """Return a number as text, since a camera that is called 2 may arrive as a number."""
    return str(value) if type(value) is int else value


_OneOrMore = BeforeValidator(_one_or_more)
_Names = Annotated[tuple[Annotated[Name, BeforeValidator(_as_text)], ...], _OneOrMore]


class AlertRule(Schema):
    """Describes one alert rule. An event must meet every condition that the rule states, and the others are ignored."""

    name: Name = "visit"
    types: Annotated[tuple[Annotated[AlertType, AnyCase], ...], _OneOrMore] = ()  # without any, once for each visit
    sources: _Names = ()
    zones: _Names = ()
    lines: _Names = ()
    directions: _Names = ()
    classes: ClassNames | None = None
    moving: bool = True
    min_size: float = Field(0, ge=0, le=1)
    max_size: float = Field(1, gt=0, le=1)
    hours: Annotated[tuple[Annotated[DailySpan, PlainValidator(_parse_span)], ...], _OneOrMore] = ()
    cooldown: float = Field(0, ge=0)

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.min_size > self.max_size:
            raise ValueError("has a `min_size` above its `max_size`")
        return self


DEFAULT_RULES = (AlertRule.model_construct(),)


def check_rules(rules: Sequence[AlertRule], areas: Sequence[Areas], source_names: Sequence[str] | None) -> None:
    """Refuse a rule that could never be met because of a mistyped name. `source_names` is None if they are unknown."""
    lines = [line for owner in areas for line in owner.lines]
    known = {
        "zones": [zone.name for owner in areas for zone in owner.watched_zones],
        "lines": [line.name for line in lines],
        "directions": [direction for line in lines for direction in line.directions],
    }
    if source_names is not None:
        known["sources"] = list(source_names)
    for number, rule in enumerate(rules, start=1):
        for key, names in known.items():
            for name in getattr(rule, key):
                if name not in names:
                    hint = did_you_mean(name, names)
                    raise InputError(f"`{key}` of alert {number} names '{name}', and there is none of that name.{hint}")
