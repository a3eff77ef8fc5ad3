"""Deletes a run's oldest segments, when it is told to."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Iterable
from pathlib import Path

from lookonce.sinks.segments import files_of, is_segment

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2
_RESCAN_SECONDS = 3600  # to learn what the user has removed or renamed


class Retention:
    """It looks only into the folders of this run's cameras, and never deletes a segment that is being written."""

    def __init__(self, days: float | None, gigabytes: float | None) -> None:
        self._folders: set[Path] = set()
        self._max_age, self._max_bytes = (days or math.inf) * 86400, (gigabytes or math.inf) * 1e9
        self._finished: dict[Path, tuple[float, int]] = {}  # its time and size; the oldest comes first
        self._finished_bytes = 0
        self._open: set[Path] = set()
        self._just_closed: list[Path] = []
        self._lock = threading.Lock()
        self._scanned_at = -math.inf

    def also_cover(self, folders: Iterable[Path]) -> None:
        if (wider := self._folders.union(folders)) != self._folders:
            self._folders, self._scanned_at = wider, -math.inf

    def opened(self, segment: Path) -> None:
        with self._lock:
            self._open.add(segment)

    def closed(self, segment: Path) -> None:
        with self._lock:
            self._open.discard(segment)
            self._just_closed.append(segment)

    def sweep(self) -> None:
        self._catch_up()
        with self._lock:
            growing = list(self._open)
        room = self._max_bytes - sum(_measure(path)[1] for path in growing)
        while self._finished:
            oldest, (written, size) = next(iter(self._finished.items()))
            if self._finished_bytes <= room and time.time() - written <= self._max_age:
                return
            self._finished_bytes -= size
            del self._finished[oldest]
            if is_segment(oldest):
                _delete(oldest)
            else:  # the user has been at work here, so the sum may be too high
                self._scanned_at = -math.inf
                return

    def _catch_up(self) -> None:
        found: list[Path] = []
        if time.monotonic() - self._scanned_at > _RESCAN_SECONDS:
            self._scanned_at, self._finished, self._finished_bytes = time.monotonic(), {}, 0
            found = [path for folder in self._folders for path in folder.glob("*.mp4") if is_segment(path)]
        with self._lock:
            found, self._just_closed = [path for path in (*found, *self._just_closed) if path not in self._open], []
        for measured, path in sorted((_measure(path), path) for path in set(found) - self._finished.keys()):
            if measured[1]:
                self._finished[path] = measured
                self._finished_bytes += measured[1]


def _measure(segment: Path) -> tuple[float, int]:
    written, size = 0.0, 0
    for path in files_of(segment):
        with contextlib.suppress(OSError):
            status = path.stat()
            written, size = max(written, status.st_mtime), size + status.st_size
    return written, size


def _delete(segment: Path) -> None:
    try:
        for path in reversed(files_of(segment)):
            path.unlink(missing_ok=True)
    except OSError as error:
        log.warning(f"{segment} is past the limit, but cannot be deleted: {error.strerror}.")
