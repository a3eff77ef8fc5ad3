"""Defines the tables of the history's SQLite file, and opens the file for reading and for writing."""

import contextlib
import logging
import os
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

from lookonce.events.queue_file import is_damage, remove, set_aside
from lookonce_engines.core.errors import InputError

log = logging.getLogger(__name__)

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"look")
_SQLITE_MARK = b"SQLite format 3\0"
_DATABASE_SUFFIXES = (".sqlite", ".sqlite3", ".db")
_BUSY_SECONDS = 1  # how long to wait for another process's transaction
_SCHEMA = f"""
BEGIN IMMEDIATE;
-- Each combination of the keys that a search can name. There are few, so a search finds its kinds first, and then reads
-- only their events, in the order of time. `area` is the zone or the line. A key that an event lacks is empty.
CREATE TABLE IF NOT EXISTS kinds (
    kind INTEGER PRIMARY KEY, source TEXT NOT NULL, type TEXT NOT NULL, label TEXT NOT NULL, area TEXT NOT NULL,
    UNIQUE (source, type, label, area));
-- `body` is the event's JSON.
CREATE TABLE IF NOT EXISTS events (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind INTEGER NOT NULL, at REAL NOT NULL, visit INTEGER,
    body TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS events_by_kind ON events (kind, at);
CREATE INDEX IF NOT EXISTS events_by_visit ON events (visit, at);
-- One object's stay in view, or with a `track` of -1, one outage. `visits.py` describes the columns.
CREATE TABLE IF NOT EXISTS visits (
    visit INTEGER PRIMARY KEY, source TEXT NOT NULL, track INTEGER NOT NULL, start REAL NOT NULL, end REAL NOT NULL,
    last_time REAL NOT NULL, zones TEXT NOT NULL, is_over INTEGER NOT NULL);
CREATE INDEX IF NOT EXISTS visits_by_track ON visits (source, track, start);
-- Segments and clips. `videos/description.py` describes the columns.
CREATE TABLE IF NOT EXISTS videos (
    role TEXT NOT NULL, folder TEXT NOT NULL, name TEXT NOT NULL, root TEXT NOT NULL, source TEXT NOT NULL,
    start REAL NOT NULL, end REAL NOT NULL, clock_start REAL, size INTEGER NOT NULL, is_open INTEGER NOT NULL,
    has_boxes INTEGER NOT NULL, PRIMARY KEY (role, folder, name)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS videos_by_time ON videos (source, role, start, end, is_open, size);
-- The times for which each source was watched. `body` is the JSON that `events/periods.py` describes.
CREATE TABLE IF NOT EXISTS periods (
    source TEXT NOT NULL, run TEXT NOT NULL, start REAL NOT NULL, at REAL NOT NULL, body TEXT NOT NULL,
    UNIQUE (source, at, start, run));
-- How much of each log of events has been taken in. A log is known by a digest of its first line.
CREATE TABLE IF NOT EXISTS logs (digest TEXT PRIMARY KEY, bytes_read INTEGER NOT NULL);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def is_sqlite(path: Path) -> bool:
    """Say whether the file is an SQLite database.

    Never call it on a history that this process has open: closing any descriptor of a file drops SQLite's locks.
    """
    with path.open("rb") as file:
        return file.read(len(_SQLITE_MARK)) == _SQLITE_MARK


def check_history_path(path: Path) -> None:
    """Raise `InputError` if the path holds something that a run must neither add to nor set aside as damaged."""
    with contextlib.suppress(OSError):  # the run reports a disk that fails, and goes on
        if not path.exists():
            return
        if not path.is_file():
            raise InputError(f"{path} is not an ordinary file, so it cannot be the history. Give a file name.")
        try:
            with contextlib.closing(open_for_reading(path)):
                pass
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB and path.suffix.lower() not in _DATABASE_SUFFIXES:
                raise _not_a_history(path) from None


def open_for_reading(path: Path) -> sqlite3.Connection:
    """Open a history without changing it. Raise `InputError` for another program's database or a later format."""
    uri = f"{path.absolute().as_uri()}?mode=ro"
    if not os.access(path.absolute().parent, os.W_OK) and not Path(f"{path}-wal").exists():
        uri += "&immutable=1"  # or else SQLite would need to make its shared memory file there
    database = sqlite3.connect(uri, _BUSY_SECONDS, uri=True)
    try:
        has_tables = _stored_format(database, path) > 0
    except BaseException:
        database.close()
        raise
    if not has_tables:  # a run is only just making it, or was killed while it did
        database.close()
        database = sqlite3.connect(":memory:")
        database.executescript(_SCHEMA)
    return database


class HistoryFile:
    """Gives threads turns at writing the history. It makes the file again if that is removed or damaged."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.times_opened = 0  # whoever fills the history starts again when this changes
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._status: os.stat_result | None = None

    @contextlib.contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield the database, and commit what the block wrote. Raises `sqlite3.Error`, `OSError` or `InputError`."""
        with self._lock:
            try:
                with self._current_database() as database:
                    database.execute("BEGIN IMMEDIATE")
                    yield database
            except sqlite3.Error as error:
                if is_damage(error):
                    self._close()
                    aside = set_aside(self.path)
                    log.warning(f"The history is damaged, and was renamed to {aside}. It is rebuilt from the logs.")
                raise

    def close(self) -> None:
        """Close the file. Another `transaction` opens it again."""
        with self._lock:
            self._close()

    def _current_database(self) -> sqlite3.Connection:
        if self._status and not (self.path.exists() and os.path.samestat(self._status, self.path.stat())):
            self._close()
        if self._database is None:
            self._database = self._open()
            self._status = self.path.stat()
            self.times_opened += 1
        return self._database

    def _open(self) -> sqlite3.Connection:
        if not self.path.exists():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            remove(self.path)  # the journal of a file that was deleted must not be applied to the new one
        database = sqlite3.connect(self.path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            is_complete = _stored_format(database, self.path) > 0 and has_periods(database)
            # A power cut can lose the last moments, which the logs then bring back. It cannot damage the file.
            database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;")
            if not is_complete:
                database.executescript(_SCHEMA)
        except BaseException:
            database.close()
            raise
        return database

    def _close(self) -> None:
        if self._database:
            with contextlib.suppress(sqlite3.Error):
                self._database.close()
        self._database = None
        self._status = None


def has_periods(database: sqlite3.Connection) -> bool:
    """Say whether the history has its table of watched periods, which the earliest ones lack."""
    return database.execute("SELECT 1 FROM sqlite_master WHERE name = 'periods'").fetchone() is not None


def _stored_format(database: sqlite3.Connection, path: Path) -> int:
    """Return the history's format, or 0 for an empty database. Raise `InputError` if it is not for this version."""
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != _APPLICATION_ID and tables:
        raise _not_a_history(path)
    if version > FORMAT:
        raise InputError(f"{path} is a history of format {version}, and this version knows {FORMAT}. Upgrade lookonce.")
    return int(version) if tables else 0


def _not_a_history(path: Path) -> InputError:
    return InputError(f"{path} is not a history of lookonce, and is left as it is. Choose another file.")
