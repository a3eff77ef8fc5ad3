"""Reads and writes the SQLite file in which events wait for a receiver."""

import contextlib
import json
import re
import sqlite3
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

_FORMAT = 1
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS events
    (place INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL, rejections INTEGER NOT NULL DEFAULT 0);
CREATE INDEX IF NOT EXISTS in_turn ON events (rejections, place);
PRAGMA user_version = {_FORMAT};
"""
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_JOURNAL_SUFFIXES = ("-wal", "-shm")
_EVENT_TEXT = re.compile(r'\{"id": "[0-9a-f]{32}", "type": ')
_LONGEST_EVENT = 65536


class LaterFormat(Exception):
    """Reports that the queue file was written by a later version of lookonce, and must be left as it is."""


class Damaged(Exception):
    """Reports that the queue file is corrupt, wholly or in part."""


class QueueFile:
    """Stores the events that wait for a receiver in one SQLite file. Its methods raise `sqlite3.Error` or `OSError`."""

    def __init__(self, path: Path) -> None:
        """Open or create the file. Raise `LaterFormat` or `Damaged` if it cannot be used."""
        self.path = path
        self._database = sqlite3.connect(path, timeout=1, check_same_thread=False)
        try:
            self.rows = self._prepare_and_read()  # each event's text and rejections, by its place
        except BaseException as error:
            self.close()
            if is_damage(error):
                raise Damaged from error
            raise

    def change(
        self, added: Sequence[tuple[str, int]], removed: Iterable[int], rejected: Iterable[tuple[int, int]]
    ) -> list[int]:
        """Add, remove and update events in one transaction, and return the row ids of the added ones.

        `added` has pairs of JSON text and count of rejections, `removed` has row ids, and `rejected` has pairs of row
        id and new count of rejections.
        """
        with self._database as database:
            database.executemany("DELETE FROM events WHERE place = ?", [(place,) for place in removed])
            database.executemany("UPDATE events SET rejections = ?2 WHERE place = ?1", rejected)
            insert = "INSERT INTO events (body, rejections) VALUES (?, ?)"
            return [database.execute(insert, row).lastrowid or 0 for row in added]

    def close(self) -> None:
        """Close the file."""
        with contextlib.suppress(sqlite3.Error):
            self._database.close()

    def _prepare_and_read(self) -> dict[int, tuple[str, int]]:
        database = self._database
        database.text_factory = lambda text: text.decode(errors="replace")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > _FORMAT:
            raise LaterFormat
        # Delivered events are overwritten, so that `rescue` does not bring them back.
        database.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")
        if version < _FORMAT or not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'in_turn'").fetchone():
            database.executescript(_SCHEMA)
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise Damaged
        rows = database.execute("SELECT place, body, rejections FROM events ORDER BY place").fetchall()
        if not all(isinstance(body, str) and body.isprintable() and body.endswith("}") for _, body, _ in rows):
            raise Damaged  # SQLite has no checksums, so it cannot tell that a part of a text is gone
        return {place: (body, rejections) for place, body, rejections in rows}


def is_damage(error: BaseException) -> bool:
    """Say whether an error means that an SQLite file is corrupt."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE_CODES


def remove(path: Path) -> None:
    """Remove a closed SQLite file and its journal."""
    for suffix in ("", *_JOURNAL_SUFFIXES):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def rescue(path: Path) -> list[str]:
    """Return the events that can still be read in a damaged file, oldest first.

    It searches the bytes for them, since SQLite cannot reach rows whose table has lost its first page.
    """
    found: dict[str, float] = {}
    for part in (path, Path(f"{path}-wal")):
        text = part.read_text("ascii", "replace") if part.exists() else ""
        for match in _EVENT_TEXT.finditer(text):
            with contextlib.suppress(ValueError, KeyError, TypeError):
                candidate = text[match.start() : match.start() + _LONGEST_EVENT]
                event, length = json.JSONDecoder().raw_decode(candidate)
                found[candidate[:length]] = float(event["at"])
    return sorted(found, key=found.__getitem__)


def set_aside(path: Path) -> Path:
    """Rename a damaged file, and return its new path."""
    aside = Path(f"{path}.damaged-{time.time_ns()}")
    for suffix in _JOURNAL_SUFFIXES:
        with contextlib.suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return path.rename(aside)
