"""Queues the events that wait for one receiver, in memory and in a copy on disk that outlasts the run."""

import itertools
import logging
import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lookonce.events import queue_file
from lookonce.events.claims import Claim, claim_abandoned, claim_free
from lookonce.events.queue_file import Damaged, LaterFormat, QueueFile
from lookonce.runtime.base.health import Component, reason_for

log = logging.getLogger(__name__)

MAX_WAITING = 100_000
_RETRY_SECONDS = 2.0  # between tries at a disk that has failed
_ADOPT_SECONDS = 10.0  # between looks for the queues of runs that have ended


@dataclass(slots=True)
class _Entry:
    rejections: int = 0
    place: int | None = None  # its row in the open file


class EventQueue:
    """Holds the events that wait for a receiver, as JSON texts in memory, with a copy in an SQLite file.

    Delivery goes on whatever happens to the file. When it fails it is closed, and `maintain` opens it again and brings
    it in step with the memory. Any thread may use the queue.
    """

    def __init__(self, path: Path, name: str) -> None:
        """Make an empty queue whose copy on disk goes to `path`. `name` is the receiver's flag, for messages.

        If another run is using that file, this queue takes a numbered file beside it.
        """
        self.health = Component("disk", f"The queue of {name}")
        self._first_path = path
        self._lock = threading.RLock()
        self._waiting: OrderedDict[str, _Entry] = OrderedDict()
        self._stale: set[str] = set()  # no longer waiting, but perhaps still in the file
        self._claim: Claim | None = None
        self._file: QueueFile | None = None
        self._later_formats: set[Path] = set()
        self._retry_at = 0.0
        self._adopt_at = 0.0
        self._is_closed = False

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def path(self) -> Path:
        """Return the path of the SQLite file that holds the queue's copy on disk."""
        return self._claim.path if self._claim else self._first_path

    def add(self, bodies: Sequence[str]) -> None:
        """Queue events, given as JSON texts. If the disk works, they are saved on it when this returns.

        Beyond `MAX_WAITING` events, the oldest are dropped.
        """
        with self._lock:
            self.maintain()
            self._add(bodies)

    def oldest(self, count: int, skipping: Iterable[str] = ()) -> list[str]:
        """Return up to `count` of the events that have waited longest, except those in `skipping`. They stay queued."""
        skipped = set(skipping)
        with self._lock:
            return list(itertools.islice((body for body in self._waiting if body not in skipped), count))

    def remove(self, bodies: Sequence[str]) -> None:
        """Forget events that have been delivered or given up."""
        with self._lock:
            removed = {body: self._waiting.pop(body) for body in bodies if body in self._waiting}
            places = [entry.place for entry in removed.values() if entry.place is not None]
            if places and not self._change(removed=places):
                self._stale.update(body for body, entry in removed.items() if entry.place is not None)

    def count_rejection(self, body: str) -> int:
        """Note that the receiver has refused an event, and return how often it has."""
        with self._lock:
            entry = self._waiting.get(body, _Entry())
            entry.rejections += 1
            if entry.place is not None:
                self._change(rejected=[(entry.place, entry.rejections)])
            return entry.rejections

    def maintain(self) -> None:
        """Open the file if it is closed or has gone, and take over the events that ended runs have left."""
        with self._lock:
            if self._is_closed:
                return
            try:
                if self._claim and not (self._claim.is_intact and (not self._file or self._claim.path.exists())):
                    self._start_over()
                if not self._file and time.monotonic() >= self._retry_at:
                    self._open()
                if self._file and time.monotonic() >= self._adopt_at:
                    self._adopt_abandoned()
            except (OSError, sqlite3.Error) as error:
                self._fail(error)

    def close(self) -> int:
        """Try once more to save the waiting events, close the file, and return how many events it holds.

        Those that cannot be saved are counted as lost.
        """
        with self._lock:
            self._retry_at = 0.0
            self._adopt_at = float("inf")
            self.maintain()
            self._is_closed = True
            saved = sum(entry.place is not None for entry in self._waiting.values())
            self.health.lose("events", len(self._waiting) - saved)
            self._close_file()
            if self._claim:
                self._claim.release()
            return saved

    def _add(self, bodies: Iterable[str]) -> bool:
        """Queue the events that are new, and say whether they are now on disk."""
        new = {body: _Entry() for body in bodies if body not in self._waiting and body not in self._stale}
        self._waiting.update(new)
        is_saved = self._save(new)
        if len(self._waiting) > MAX_WAITING:
            self.health.fall_behind(f"{MAX_WAITING:,} events wait, which is the limit, so the oldest are dropped")
            self.health.lose("events", len(self._waiting) - MAX_WAITING)
            self.remove(self.oldest(len(self._waiting) - MAX_WAITING))
        return is_saved

    def _save(self, entries: dict[str, _Entry], removed: Sequence[int] = ()) -> bool:
        if self._file is None:
            return False
        try:
            places = self._file.change([(body, entry.rejections) for body, entry in entries.items()], removed, ())
        except (OSError, sqlite3.Error) as error:
            self._fail(error)
            return False
        for entry, place in zip(entries.values(), places, strict=True):
            entry.place = place
        if entries:
            self.health.recover()
        return True

    def _change(self, removed: Sequence[int] = (), rejected: Sequence[tuple[int, int]] = ()) -> bool:
        if self._file is None:
            return False
        try:
            self._file.change((), removed, rejected)
        except (OSError, sqlite3.Error) as error:
            self._fail(error)
            return False
        return True

    def _open(self) -> None:
        """Lock and open a queue file, add its events to those in memory, and write to it the ones that it lacks."""
        while self._file is None:
            self._claim = self._claim or claim_free(self._first_path, self._later_formats)
            try:
                self._file = QueueFile(self._claim.path)
            except LaterFormat:
                self._leave_alone(self._claim.path)
                self._claim.release()
                self._claim = None
            except Damaged:
                self._rescue(self._claim.path)
        for entry in self._waiting.values():
            entry.place = None
        rows = self._file.rows
        self._file.rows = {}
        stored = {body: _Entry(count, place) for place, (body, count) in rows.items() if body not in self._stale}
        unsaved = {body: entry for body, entry in self._waiting.items() if body not in stored}
        self._waiting = OrderedDict(stored | unsaved)
        if self._save(unsaved, removed=[place for place, (body, _) in rows.items() if body in self._stale]):
            self._stale.clear()
            self.health.recover()

    def _rescue(self, path: Path) -> None:
        """Queue the events that can still be read from a damaged file, and rename the file out of the way."""
        bodies = queue_file.rescue(path)
        aside = queue_file.set_aside(path)
        self.health.lose("damaged files")
        log.warning(f"{path} is damaged, and is kept as {aside.name}. The {len(bodies)} events in it are being sent.")
        if self._file is None:
            for entry in self._waiting.values():
                entry.place = None
        self._add(bodies)

    def _adopt_abandoned(self) -> None:
        self._adopt_at = time.monotonic() + _ADOPT_SECONDS
        for claim in claim_abandoned(self._first_path, {self.path, *self._later_formats}):
            try:
                other = QueueFile(claim.path)
            except LaterFormat:
                self._leave_alone(claim.path)
            except Damaged:
                self._rescue(claim.path)
            else:
                other.close()
                if self._add(body for body, _ in other.rows.values()):
                    queue_file.remove(claim.path)

    def _leave_alone(self, path: Path) -> None:
        self._later_formats.add(path)
        log.warning(f"{path} is from a later version of lookonce, and is left as it is. Upgrade to send its events.")

    def _start_over(self) -> None:
        """Let go of a queue file that has been removed, so that a new one is made with all the waiting events."""
        assert self._claim
        self.health.fail("its file was removed")
        self._close_file()
        self._claim.release()
        self._claim = None
        self._retry_at = 0.0
        for entry in self._waiting.values():
            entry.place = None

    def _fail(self, error: OSError | sqlite3.Error) -> None:
        reason = reason_for(error) if isinstance(error, OSError) else str(error)
        self.health.fail(f"{reason}. Events wait in memory")
        self._retry_at = time.monotonic() + _RETRY_SECONDS
        self._close_file()

    def _close_file(self) -> None:
        if self._file:
            self._file.close()
        self._file = None
