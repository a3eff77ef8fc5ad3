"""Works out the true ages of the recordings in a folder, on a machine whose clock may be wrong or may jump.

Within a run, ages follow the monotonic clock, which never jumps. From run to run they follow the files' modification
times. Two things make that safe:

- Where the wall clock has jumped, a small file in the folder holds the correction for each video.
- The folder's own modification time says when it was last in use. Only a short time since then is believed, because a
  machine that was off for a year cannot be told from one whose clock is a year ahead.
"""

import json
import os
import time
from collections.abc import Mapping
from pathlib import Path

from lookonce_engines.core.files import write_atomically

CORRECTIONS_FILE = ".lookonce-ages.json"
_FORMAT = 1
JUMP_SECONDS = 10.0  # smaller differences between the clocks are not worth a correction


class Clocks:
    """Reads the wall clock and the monotonic ("steady") clock. Tests replace it."""

    def wall(self) -> float:
        """Return Unix seconds, which may jump."""
        return time.time()

    def steady(self) -> float:
        """Return seconds that never jump."""
        return time.monotonic()

    def offset(self) -> float:
        """Return what turns steady seconds into Unix seconds now. It changes when the wall clock jumps."""
        return self.wall() - self.steady()


class FolderAges:
    """Converts the modification times of one folder's recordings to times on the monotonic clock."""

    def __init__(self, folder: Path, clocks: Clocks, longest_pause: float) -> None:
        """Note when the folder was last used. Call this before the run writes to the folder.

        At most `longest_pause` seconds of the time since then count towards the recordings' ages, since the wall clock
        may be wrong.
        """
        self._folder = folder
        self._clocks = clocks
        self._created_at = clocks.steady()
        self._offset_at_start = clocks.offset()
        last_use = _last_use(folder)
        pause = 0 if last_use is None else clocks.wall() - last_use
        self._unbelieved_pause = pause - min(max(0, pause), longest_pause)
        self._corrections: dict[str, float] = {}
        self._has_listed = False

    def finish_times(self, modified: Mapping[str, float]) -> dict[str, float]:
        """Return when each video was finished, on the monotonic clock, given its modification time by its name."""
        if self._has_listed:
            # Another process made these meanwhile. If the clock has jumped, take the reading that makes them younger.
            offset = min(self._offset_at_start, self._clocks.offset())
            return {name: min(stamp - offset, self._clocks.steady()) for name, stamp in modified.items()}
        self._has_listed = True
        self._corrections = self._read_corrections()
        offset = self._offset_at_start - self._unbelieved_pause
        return {
            name: min(stamp + self._corrections.get(name, 0) - offset, self._created_at)
            for name, stamp in modified.items()
        }

    def save(self, modified: Mapping[str, float], finished: Mapping[str, float]) -> None:
        """Store the corrections that the next run needs to arrive at the same ages, and mark the folder as in use.

        `modified` has each video's modification time, and `finished` its true end on the monotonic clock.
        """
        offset = self._clocks.offset()
        corrections = {name: round(finished[name] + offset - stamp, 1) for name, stamp in modified.items()}
        corrections = {name: seconds for name, seconds in corrections.items() if abs(seconds) > JUMP_SECONDS}
        path = self._folder / CORRECTIONS_FILE
        if not corrections and self._corrections:
            path.unlink(missing_ok=True)
            self._corrections = {}
        elif any(abs(seconds - self._corrections.get(name, 0)) > 1 for name, seconds in corrections.items()):
            write_atomically(path, json.dumps({"format": _FORMAT, "corrections": corrections}).encode(), sync=True)
            self._corrections = corrections
        _mark_as_used(self._folder)

    def _read_corrections(self) -> dict[str, float]:
        try:
            stored = json.loads((self._folder / CORRECTIONS_FILE).read_bytes())
            return {name: float(seconds) for name, seconds in stored["corrections"].items()}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return {}


def _last_use(folder: Path) -> float | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return max(status.st_mtime, status.st_ctime)


def _mark_as_used(folder: Path) -> None:
    os.utime(folder)
