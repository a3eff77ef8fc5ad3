"""Events wait on disk until their receiver has taken them, so each arrives at least once."""

import hashlib
import json
import logging
import re
import sqlite3
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from lookonce.addresses import Address
from lookonce.video.frames import Event
from lookonce_engines.errors import InputError

log = logging.getLogger(__name__)

MAX_WAITING = 100_000
_FORMAT = 1
_AT_ONCE = 20
_FIRST_PAUSE, _LONGEST_PAUSE, _IDLE_SECONDS = 0.25, 5.0, 1.0


class Undelivered(Exception):
    """Its text follows the receiver's name in the log."""


class Rejected(Undelivered):
    """The receiver is there, and dislikes this event."""


class Receiver(Protocol):
    """Only the outbox's thread calls it."""

    name: str
    address: Address

    def tend(self) -> None:
        """Called before each round of events, and once a second without any."""

    def send(self, event: str) -> None: ...

    def close(self) -> None: ...


class Outbox:
    def __init__(self, folder: Path, receiver: Receiver) -> None:
        self.name, self._receiver = receiver.name, receiver
        without_login = re.sub(r"(?<=://)[^/]*@", "", receiver.address.target, count=1)  # a password may change
        self._path = folder / f"{receiver.name}-{hashlib.sha256(without_login.encode()).hexdigest()[:16]}.sqlite"
        self._database, self._lock = _open(self._path), threading.Lock()
        self._wake, self._closing = threading.Event(), threading.Event()
        self._deadline = float("inf")
        self._is_failing = self._has_overflowed = False
        self._thread = threading.Thread(target=self._run, name=f"lookonce-{self.name}", daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        with self._lock:
            return int(self._database.execute("SELECT count(*) FROM events").fetchone()[0])

    def add(self, events: Sequence[Event]) -> None:
        with self._lock, self._database as database:
            database.executemany("INSERT INTO events (body) VALUES (?)", [(json.dumps(event),) for event in events])
            newest = "(SELECT max(place) FROM events)"
            lost = database.execute(f"DELETE FROM events WHERE place <= {newest} - ?", (MAX_WAITING,)).rowcount
        if lost and not self._has_overflowed:
            self._has_overflowed = True
            log.warning(f"{MAX_WAITING:,} events wait for --{self.name}, which is the limit. The oldest are dropped.")
        self._wake.set()

    def finish_by(self, deadline: float) -> None:
        self._deadline = deadline
        self._closing.set()
        self._wake.set()

    def close(self) -> None:
        """A request that hangs is left to its timeout."""
        self._thread.join(max(0, self._deadline - time.monotonic()))
        if waiting := len(self):
            log.warning(f"{waiting} events still wait for --{self.name} in {self._path}. The next run sends them.")

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        while time.monotonic() < self._deadline:
            self._wake.clear()
            is_last_try = self._closing.is_set()
            try:
                self._receiver.tend()
                sent = self._send_some()
            except (Undelivered, sqlite3.Error) as error:
                self._note(f"failed: {error}. Its events wait on disk")
                if is_last_try:
                    break
                (self._wake if isinstance(error, Rejected) else self._closing).wait(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            pause = _FIRST_PAUSE
            if not sent:
                self._note(None)
                if is_last_try:
                    break
                self._wake.wait(_IDLE_SECONDS)
        self._receiver.close()

    def _send_some(self) -> int:
        with self._lock:
            query = "SELECT place, body FROM events ORDER BY rejections, place LIMIT ?"
            waiting = self._database.execute(query, (_AT_ONCE,)).fetchall()
        done, rejected, rejection = [], [], None
        try:
            for place, body in waiting:
                try:
                    self._receiver.send(body)
                    done.append((place,))
                except Rejected as error:  # it stays, behind the others
                    rejection = error
                    rejected.append((place,))
        finally:
            with self._lock, self._database as database:
                database.executemany("DELETE FROM events WHERE place = ?", done)
                database.executemany("UPDATE events SET rejections = rejections + 1 WHERE place = ?", rejected)
        if rejection and not done:
            raise rejection
        return len(done)

    def _note(self, problem: str | None) -> None:
        if bool(problem) != self._is_failing:
            self._is_failing, shown = bool(problem), f"--{self.name} {self._receiver.address.shown}"
            (log.warning if problem else log.info)(f"{shown} {problem or 'works again'}.")


def _open(path: Path) -> sqlite3.Connection:
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(path, check_same_thread=False)
        if database.execute("PRAGMA user_version").fetchone()[0] > _FORMAT:
            raise InputError(f"{path} is from a later version of lookonce. Upgrade, or give another --queue.")
        database.executescript(
            f"PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA user_version = {_FORMAT};"
            "CREATE TABLE IF NOT EXISTS events "
            "(place INTEGER PRIMARY KEY AUTOINCREMENT, body TEXT NOT NULL, rejections INTEGER NOT NULL DEFAULT 0);"
            "CREATE INDEX IF NOT EXISTS in_turn ON events (rejections, place);"
        )
    except (OSError, sqlite3.Error) as error:
        raise InputError(f"Events cannot wait in {path}: {error}. Give --queue another folder.") from None
    return database
