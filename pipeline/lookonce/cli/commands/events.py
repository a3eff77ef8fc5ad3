"""Implements `lookonce events`."""

import itertools
import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer
from rich.cells import cell_len

from lookonce.cli.console import messages, plural
from lookonce.history.filters import EVENT_TYPES, EventFilter
from lookonce.history.reader import Hit
from lookonce.history.searching import find_events
from lookonce.settings.times import parse_span
from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.text.safe_text import printable

_HEADINGS = ("Time", "Source", "Type", "Object", "Where", "Clip", "Recording")
_ROWS_AT_ONCE = 10_000  # whose columns are aligned; a table of any length then needs little memory
_TIMES = "ISO 8601, a time of day, or an age such as 2h."

EventsFile = Annotated[Path, typer.Argument(metavar="FILE", help="A history, or a log of --events.")]


def events(
    file: EventsFile,
    source: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this camera or video.")] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="CLASS", help="Only this class.")] = None,
    zone: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this zone or line.")] = None,
    types: Annotated[
        list[str] | None, typer.Option("--type", metavar="TYPE", help=f"Only this type: {', '.join(EVENT_TYPES)}.")
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help=f"From this time on. {_TIMES}")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Before this time.")] = None,
    recordings: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="For a log: the folder of --record, to find events in.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one event a line, as JSON.")] = False,
) -> None:
    """Print the events that match, oldest first. A filter that is repeated allows any of its values."""
    wanted = EventFilter(source or (), label or (), zone or (), _checked_types(types or ()), *_span(since, until))
    hits = find_events(file.expanduser(), wanted, recordings)
    if as_json:
        for hit in hits:
            print(json.dumps(hit))
    else:
        count = _print_table(hits)
        messages.print(plural(count, "event") if count else "No event matches.")


def _checked_types(types: Sequence[str]) -> Sequence[str]:
    for kind in types:
        if kind.lower() not in EVENT_TYPES:
            advice = did_you_mean(kind, EVENT_TYPES) or f" The types are {', '.join(EVENT_TYPES)}."
            raise InputError(f"No event has the type '{kind}'.{advice}")
    return types


def _span(since: str | None, until: str | None) -> tuple[float, float]:
    try:
        start, end = parse_span(since, until)
    except ValueError as error:
        raise InputError(f"{error}.") from None
    if start > end:
        raise InputError("--since is later than --until, so nothing can match.")
    return start, end


def _print_table(hits: Iterator[Hit]) -> int:
    """Print a line for each hit, and return their number. Rich's tables would wrap the paths, and take minutes."""
    count = 0
    while rows := [_as_row(hit) for hit in itertools.islice(hits, _ROWS_AT_ONCE)]:
        # A column that is empty throughout gets no width, and is left out.
        columns = [column for column in zip(_HEADINGS, *rows, strict=True) if any(column[1:])]
        widths = [max(map(cell_len, column)) for column in columns]
        for row in zip(*columns, strict=True):
            cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            print("  ".join(cells).rstrip())
        count += len(rows)
    return count


def _as_row(hit: Hit) -> list[str]:
    cells = (
        f"{datetime.fromtimestamp(hit['at']):%Y-%m-%d %H:%M:%S}",
        hit["source"],
        f"alert: {hit.get('rule')}" if hit["type"] == "alert" else hit["type"],
        f"{hit['label']} #{hit.get('track')}" if "label" in hit else "",
        _details(hit),
        _place(hit.get("clip"), hit.get("position", 0)),
        _place(hit.get("recording"), hit.get("recording_position", 0)),
    )
    return [" ".join(printable(cell.encode(errors="replace").decode()).split()) for cell in cells]


def _details(hit: Hit) -> str:
    stay = f"{hit['seconds']:.0f} s" if "seconds" in hit else None
    parts = (hit.get("zone"), hit.get("line"), hit.get("direction"), stay, hit.get("reason"))
    return ", ".join(str(part) for part in parts if part)


def _place(video: str | None, seconds: float) -> str:
    return f"{video} at {seconds // 60:.0f}:{seconds % 60 // 1:02.0f}" if video else ""
