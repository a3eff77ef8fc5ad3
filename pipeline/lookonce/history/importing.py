"""Takes the events of a log into the history, beginning where that was left off."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from lookonce.history.database import HistoryFile
from lookonce.history.logs import LONGEST_LINE, is_event, parse_line
from lookonce.history.storing import store_events

_BYTES_A_STEP = 100_000


def import_log(history: HistoryFile, path: Path) -> Iterator[None]:
    """Add the log's events that the history lacks. It yields after each small step, so that the caller can pause."""
    if not path.is_file():
        return
    with path.open("rb") as log:
        digest = hashlib.sha256(log.readline(LONGEST_LINE)).hexdigest()  # a rotated log begins with another event
        with history.transaction() as database:
            row = database.execute("SELECT bytes_read FROM logs WHERE digest = ?", (digest,)).fetchone()
        bytes_read = log.seek(row[0] if row else 0)
        while lines := [line for line in log.readlines(_BYTES_A_STEP) if line.endswith(b"\n")]:
            bytes_read = log.seek(bytes_read + sum(map(len, lines)))  # a line that is being written is left for later
            events = list(filter(is_event, map(parse_line, lines)))
            with history.transaction() as database:
                store_events(database, events)
                database.execute("REPLACE INTO logs VALUES (?, ?)", (digest, bytes_read))
            yield
