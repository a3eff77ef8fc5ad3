"""Implements `lookonce events`."""

import json
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from lookonce.cli import event_flags
from lookonce.cli.aligned import print_aligned
from lookonce.cli.console import messages, plural
from lookonce.history.reader import Hit
from lookonce.history.searching import find_events
from lookonce_engines.core.text.safe_text import printable

_HEADINGS = ("Time", "Source", "Type", "Object", "Where", "Clip", "Recording")


def events(
    file: event_flags.EventsFile,
    source: event_flags.SourceFlag = None,
    label: event_flags.LabelFlag = None,
    zone: event_flags.ZoneFlag = None,
    types: event_flags.TypeFlag = None,
    since: event_flags.SinceFlag = None,
    until: event_flags.UntilFlag = None,
    recordings: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="For a log: the folder of --record, to find events in.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one event a line, as JSON.")] = False,
) -> None:
    """Print the events that match, oldest first. A filter that is repeated allows any of its values."""
    wanted = event_flags.event_filter(source, label, zone, types, since, until)
    hits = find_events(file.expanduser(), wanted, recordings)
    if as_json:
        for hit in hits:
            print(json.dumps(hit))
    else:
        count = print_aligned(_HEADINGS, map(_as_row, hits))
        messages.print(plural(count, "event") if count else "No event matches.")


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
    speed = None if hit.get("speed") is None else f"{hit['speed']:.0f} km/h"
    parts = (hit.get("zone"), hit.get("line"), hit.get("direction"), speed, stay, hit.get("reason"))
    return ", ".join(str(part) for part in parts if part)


def _place(video: str | None, seconds: float) -> str:
    return f"{video} at {seconds // 60:.0f}:{seconds % 60 // 1:02.0f}" if video else ""
