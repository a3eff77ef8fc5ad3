"""Adds events to the history's tables, and removes old ones."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any

from lookonce.events.event import Event
from lookonce.events.periods import LONGEST_PERIOD_SECONDS
from lookonce.history.visits import visit_for


def storable(name: str) -> str:
    """Return a name that SQLite accepts. A file's name can hold bytes that are not valid text."""
    return name.encode(errors="replace").decode()


def store_events(database: sqlite3.Connection, events: Iterable[Event]) -> None:
    """Add those of the events that the history lacks, each to its visit.

    One event can come from the run, from a clip's log and from a segment's. The form that names the clip is kept.
    """
    for event in events:
        if event["type"] == "period":
            store_period(database, event["period"])
            continue
        stored = database.execute("SELECT body FROM events WHERE id = ?", (event["id"],)).fetchone()
        if stored is None:
            source = storable(event["source"])
            row = (event["id"], _kind_of(database, source, event), event["at"], visit_for(database, source, event))
            database.execute("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?)", (*row, json.dumps(event)))
        elif "clip" in event and "clip" not in json.loads(stored[0]):
            database.execute("UPDATE events SET body = ? WHERE id = ?", (json.dumps(event), event["id"]))


def store_period(database: sqlite3.Connection, period: dict[str, Any]) -> None:
    """Add a watched period, unless the history has it. Its `at` is on the same clock as its source's events."""
    at = period["written_at"] if period["kind"] == "video" else period["end"]
    row = (storable(period["source"]), period["run"], period["start"], at, json.dumps(period))
    database.execute("INSERT OR IGNORE INTO periods VALUES (?, ?, ?, ?, ?)", row)


def remove_events(database: sqlite3.Connection, source: str, before: float, limit: int) -> bool:
    """Remove up to `limit` of a source's events from before a Unix time, and the visits that have none left.

    A watched period is removed too if any of its events may have been. Return whether there may be more to remove.
    """
    rows = database.execute(
        "SELECT number, visit FROM events WHERE kind IN (SELECT kind FROM kinds WHERE source = ?) AND at < ? LIMIT ?",
        (source, before, limit),
    ).fetchall()
    database.executemany("DELETE FROM events WHERE number = ?", [(number,) for number, _ in rows])
    database.executemany(
        "DELETE FROM visits WHERE visit = :visit AND NOT EXISTS (SELECT 1 FROM events WHERE visit = :visit)",
        [{"visit": visit} for _, visit in rows],
    )
    database.execute(
        "DELETE FROM periods WHERE source = :source AND at < :before + :longest AND start < :before",
        {"source": source, "before": before, "longest": LONGEST_PERIOD_SECONDS},
    )
    return len(rows) == limit


def _kind_of(database: sqlite3.Connection, source: str, event: Event) -> int | None:
    keys = (source, event["type"], storable(event.get("label", "")), storable(event.get("zone", event.get("line", ""))))
    query = "SELECT kind FROM kinds WHERE source = ? AND type = ? AND label = ? AND area = ?"
    if row := database.execute(query, keys).fetchone():
        return int(row[0])
    return database.execute("INSERT INTO kinds VALUES (NULL, ?, ?, ?, ?)", keys).lastrowid
