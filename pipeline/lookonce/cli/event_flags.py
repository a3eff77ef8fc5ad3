"""Declares and reads the flags that choose events, for `events` and `report`."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from pathlib import Path
from typing import Annotated

import typer

from lookonce.history.filters import EVENT_TYPES, EventFilter
from lookonce.settings.times import parse_span
from lookonce_engines.core.errors import InputError, did_you_mean

_TIMES = "ISO 8601, a time of day, or an age such as 2h."

EventsFile = Annotated[Path, typer.Argument(metavar="FILE", help="A history, or a log of --events.")]
SourceFlag = Annotated[list[str] | None, typer.Option("--source", metavar="NAME", help="Only this camera or video.")]
LabelFlag = Annotated[list[str] | None, typer.Option("--label", metavar="CLASSES", help="Only these classes.")]
ZoneFlag = Annotated[list[str] | None, typer.Option("--zone", metavar="NAME", help="Only this zone or line.")]
TypeFlag = Annotated[
    list[str] | None, typer.Option("--type", metavar="TYPE", help=f"Only this type: {', '.join(EVENT_TYPES)}.")
]
SinceFlag = Annotated[str | None, typer.Option("--since", metavar="TIME", help=f"From this time on. {_TIMES}")]
UntilFlag = Annotated[str | None, typer.Option("--until", metavar="TIME", help="Before this time.")]


def event_filter(
    sources: Sequence[str] | None,
    labels: Sequence[str] | None,
    areas: Sequence[str] | None,
    types: Sequence[str] | None,
    since: str | None,
    until: str | None,
    zone: tzinfo | None = None,
) -> EventFilter:
    """Return the filter that the flags ask for. Times without an offset are in this time `zone`, or else local."""
    types = _split_at_commas(types)
    for kind in types:
        if kind.lower() not in EVENT_TYPES:
            advice = did_you_mean(kind, EVENT_TYPES) or f" The types are {', '.join(EVENT_TYPES)}."
            raise InputError(f"No event has the type '{kind}'.{advice}")
    try:
        start, end = parse_span(since, until, datetime.now(zone))
    except ValueError as error:
        raise InputError(f"{error}.") from None
    if start > end:
        raise InputError("--since is later than --until, so nothing can match.")
    if start == end:
        raise InputError("--until is the first moment that is left out. For one whole day, give it the next day.")
    return EventFilter(sources or (), _split_at_commas(labels), areas or (), types, start, end)


def _split_at_commas(values: Sequence[str] | None) -> tuple[str, ...]:
    """Return the words of a flag that may be repeated, or list several as `--classes` does."""
    return tuple(word.strip() for value in values or () for word in value.split(",") if word.strip())
