"""Imports a log's events and watched periods into the history, going on from where the last import stopped."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from pathlib import Path

from lookonce.events.periods import periods_beside
from lookonce.history.database import HistoryFile
from lookonce.history.logs import LONGEST_LINE, is_event, parse_line, parse_period
from lookonce.history.storing import store_events, store_period

_BYTES_A_STEP = 100_000


def import_log(history: HistoryFile, path: Path) -> Iterator[None]:
    """Add the log's events that the history lacks. It yields after each small step, so that the caller can pause."""
    return _import_lines(history, path, _store_events)


def import_periods(history: HistoryFile, events_log: Path) -> Iterator[None]:
    """Import the periods file beside a log, in small steps. Skip periods whose events the history lacks."""
    return _import_lines(history, periods_beside(events_log), _store_periods)


def _store_events(database: sqlite3.Connection, lines: list[bytes]) -> None:
    store_events(database, filter(is_event, map(parse_line, lines)))


def _store_periods(database: sqlite3.Connection, lines: list[bytes]) -> None:
    for period in filter(None, map(parse_period, lines)):
        last_event = database.execute("SELECT 1 FROM events WHERE id = ?", (period.last_event,)).fetchone()
        if last_event or not period.last_event:  # otherwise the period's events have been rotated away
            store_period(database, period.model_dump())


def _import_lines(
    history: HistoryFile, path: Path, store: Callable[[sqlite3.Connection, list[bytes]], None]
) -> Iterator[None]:
    if not path.is_file():
        return
    with path.open("rb") as log:
        digest = hashlib.sha256(log.readline(LONGEST_LINE)).hexdigest()  # a rotated log begins with another event
        with history.transaction() as database:
            row = database.execute("SELECT bytes_read FROM logs WHERE digest = ?", (digest,)).fetchone()
        bytes_read = log.seek(row[0] if row else 0)
        while lines := [line for line in log.readlines(_BYTES_A_STEP) if line.endswith(b"\n")]:
            bytes_read = log.seek(bytes_read + sum(map(len, lines)))  # a line that is being written is left for later
            with history.transaction() as database:
                store(database, lines)
                database.execute("REPLACE INTO logs VALUES (?, ?)", (digest, bytes_read))
            yield
