"""Fills the history while a run lasts, on threads of its own, so that it neither slows nor ends the run."""

import contextlib
import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from lookonce.events.event import Event, is_internal
from lookonce.events.log import MAX_UNWRITTEN
from lookonce.history.database import HistoryFile
from lookonce.history.importing import import_log, import_periods
from lookonce.history.storing import store_events
from lookonce.history.videos.indexer import VideoIndexer, list_clips_of
from lookonce.history.videos.store import VideoStore
from lookonce.runtime.base.health import Component, Health, reason_for
from lookonce.runtime.base.line_file import STANDARD_OUTPUT
from lookonce.settings.output_paths import history_path
from lookonce.settings.schema import RunSettings

_EVENTS_A_TRANSACTION = 500
_RETRY_SECONDS = 1.0
_FOLLOW_SECONDS = 0.25  # between looks at which videos the run has changed
# Old logs and videos are taken in for a moment after each such look, which is a quarter of the time at most.
_CATCH_UP_SECONDS = 0.08
_HEAD_START_SECONDS = 0.5  # importing waits this long, to leave the run the CPU for its first frames
_COMPARE_SECONDS = 30  # at least, between two comparisons with the folders
_COMPARE_SHARE = 1 / 200  # of the time, at most
_LONGEST_COMPARE_SECONDS = 600
_LAST_SECONDS = 1.0  # how long the end of a run goes on importing
_STUCK_SECONDS = 2.0  # the end of a run abandons a thread that makes no progress for this long


class HistoryWriter:
    """Writes a run's events to the history, and imports its videos and earlier logs in the background.

    While the file cannot be written, events wait in memory and the failure shows in the run's health.
    """

    def __init__(self, settings: RunSettings, store: VideoStore, health: Health) -> None:
        path = history_path(settings)
        assert path
        self.path = path.absolute()
        self.store = store
        self.is_catching_up = True  # with what was on disk before the run
        self._health = Component("output", "The history")
        self._index_health = Component("output", "The history's list of videos")
        health.add(self._health)
        health.add(self._index_health)
        # Only a history that the user has named counts as an output without which the run is incomplete.
        self._lost_things = "events" if settings.history else "history entries"
        self._logs = [log for log in (settings.events, settings.alert_log) if log and log != STANDARD_OUTPUT]
        self._file = HistoryFile(self.path)
        longest_days = max(settings.keep_days or 0, settings.keep_clips_days or 0)
        self._indexer = VideoIndexer(self._file, store, longest_days)
        self._waiting: deque[Event] = deque()
        self._has_news = threading.Event()
        self._closing = threading.Event()
        self._progress_at = time.monotonic()
        self._steps: Iterator[None] | None = None  # of the comparison that is under way
        self._steps_seconds = 0.0
        self._compared = (0, 0)  # the file's `times_opened` and the store's `version`, at the last comparison
        self._compare_at = -math.inf
        self._threads = [
            threading.Thread(target=work, name="lookonce-history", daemon=True) for work in (self._write, self._index)
        ]
        for thread in self._threads:
            thread.start()

    def add(self, events: Sequence[Event]) -> None:
        """Queue events, alerts and watched periods for the history, without waiting."""
        wanted = [event for event in events if event["type"] == "period" or not is_internal(event)]
        if len(self._waiting) < MAX_UNWRITTEN:
            self._waiting.extend(wanted)
        else:
            self._health.fall_behind(f"{MAX_UNWRITTEN:,} events wait, which is the limit")
            self._count_lost(wanted)
        if wanted:
            self._has_news.set()

    def close(self) -> None:
        """Write what still waits, and close the file. A disk that does not answer is given up."""
        self._progress_at = time.monotonic()
        self._closing.set()
        self._has_news.set()
        for thread in self._threads:
            while thread.is_alive() and time.monotonic() - self._progress_at < _STUCK_SECONDS:
                thread.join(_FOLLOW_SECONDS)
        self._count_lost(self._waiting.copy())
        if not any(thread.is_alive() for thread in self._threads):
            self._file.close()

    def _count_lost(self, events: Iterable[Event]) -> None:
        self._health.lose(self._lost_things, sum(not is_internal(event) for event in events))

    def _write(self) -> None:
        while True:
            is_last_round = self._closing.is_set()
            self._has_news.clear()
            with _reporting_to(self._health):
                self._write_waiting()
            if is_last_round:
                return
            (self._has_news if self._health.is_working else self._closing).wait(_RETRY_SECONDS)

    def _write_waiting(self) -> None:
        """Write the waiting events. Even with none it opens a transaction, and so notices a file that has gone."""
        while True:
            events = [self._waiting[index] for index in range(min(len(self._waiting), _EVENTS_A_TRANSACTION))]
            with self._file.transaction() as database:
                store_events(database, events)
                list_clips_of(database, events, min(self.store.listed_roots("clips"), default=""))
            for _ in events:
                self._waiting.popleft()
            self._progress_at = time.monotonic()
            if not self._waiting:
                return

    def _index(self) -> None:
        self._closing.wait(_HEAD_START_SECONDS)
        while True:
            is_last_round = self._closing.is_set()
            try:
                self._indexer.follow_changes()
                self._catch_up(_LAST_SECONDS if is_last_round else _CATCH_UP_SECONDS)
                self._index_health.recover()
            except Exception as error:
                self._steps = None
                # That comparison also finds the changes that were missed.
                self._compare_at = time.monotonic() + _RETRY_SECONDS
                if self._health.is_working:  # otherwise the history's own health already shows the failure
                    self._index_health.fail(reason_for(error))
            if is_last_round:
                return
            self._closing.wait(_FOLLOW_SECONDS)

    def _catch_up(self, seconds: float) -> None:
        """Spend at most so long on comparing the history with the logs and the folders, if that is due."""
        began = time.monotonic()
        with self._file.transaction():  # this opens the file, or a new one if it has gone
            pass
        if not self.store.version:
            return
        if self._compared != (self._file.times_opened, self.store.version):
            self._compared = (self._file.times_opened, self.store.version)
            self.is_catching_up = True
            self._steps = None
            self._compare_at = -math.inf
        if self._steps is None:
            if began < self._compare_at:
                return
            imports = (take_in(self._file, log) for log in self._logs for take_in in (import_log, import_periods))
            self._steps = itertools.chain(*imports, self._indexer.compare())
            self._steps_seconds = 0.0
        for _ in self._steps:
            if time.monotonic() - began > seconds:
                self._steps_seconds += time.monotonic() - began
                return
        self._steps = None
        self.is_catching_up = False
        pause = max(_COMPARE_SECONDS, self._steps_seconds / _COMPARE_SHARE)
        self._compare_at = time.monotonic() + min(pause, _LONGEST_COMPARE_SECONDS)


@contextlib.contextmanager
def _reporting_to(health: Component) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        health.fail(reason_for(error))
    else:
        health.recover()
