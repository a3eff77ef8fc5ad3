"""Keeps the cameras' scene memories on disk, without ever making the analysis wait for a write."""

import hashlib
import logging
import threading
import time
from pathlib import Path

from pydantic import ValidationError

from lookonce.analytics.memory import SceneMemory
from lookonce.runtime.base.health import Component, reason_for
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_bytes, write_atomically

log = logging.getLogger(__name__)

_STALE_SECONDS = 30 * 24 * 3600
_MAX_FILE_MB = 50
_RETRY_SECONDS = 1.0
_LAST_SECONDS = 1.0  # how long the end of a run waits for a disk


class MemoryStore:
    """Reads each camera's scene memory, and writes it on a thread. A newer memory replaces one that still waits."""

    def __init__(self, folder: Path, audience: str) -> None:
        """Make a store whose files are in `folder`.

        `audience` identifies the run's event outputs, and is a part of each file's name. A run with other outputs must
        start afresh, since those have never had the remembered objects' `enter` events.
        """
        self.health = Component("disk", "The memory of still objects")
        self._folder = folder
        self._audience = audience
        self._waiting: dict[Path, SceneMemory] = {}
        self._written: dict[Path, SceneMemory] = {}
        self._changed = threading.Condition()
        self._is_closed = False
        self._writer = threading.Thread(target=self._write_until_closed, name="lookonce-memory", daemon=True)

    def start(self) -> None:
        """Start the thread that writes."""
        self._writer.start()

    def path_for(self, name: str, address: str) -> Path:
        """Return the file of the camera with this name and address."""
        digest = hashlib.sha256(repr((self._audience, name, address)).encode()).hexdigest()
        return self._folder / f"scene-{digest[:16]}.json"

    def load(self, path: Path) -> SceneMemory | None:
        """Return the newest memory for this file, or None if there is none, or only a damaged or a stale one."""
        with self._changed:
            if known := self._waiting.get(path) or self._written.get(path):
                return known
        try:
            if not path.exists():
                return None
            memory = SceneMemory.model_validate_json(read_bytes(path, _MAX_FILE_MB))
        except (OSError, InputError, ValidationError):
            log.warning(f"{path} is damaged or from a later version, so that camera's still objects enter again.")
            return None
        return memory if time.time() - memory.saved_at < _STALE_SECONDS else None

    def save(self, path: Path, memory: SceneMemory) -> None:
        """Queue this memory for the writing thread, and return at once."""
        with self._changed:
            self._waiting[path] = memory
            self._changed.notify_all()

    def written(self, path: Path) -> SceneMemory | None:
        """Return the last memory that this run has written to this file, or None if it has written none."""
        return self._written.get(path)

    def _write_until_closed(self) -> None:
        """Run the writing thread: write each queued memory, and try again a second after a failure."""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._is_closed)
                is_last_round = self._is_closed
            is_complete = self.write_waiting()
            if is_last_round:
                return
            if not is_complete:
                with self._changed:
                    self._changed.wait_for(lambda: self._is_closed, _RETRY_SECONDS)

    def write_waiting(self) -> bool:
        """Write each memory that waits, and say whether all of them are on disk."""
        with self._changed:
            waiting = dict(self._waiting)
        is_complete = True
        for path, memory in waiting.items():
            try:
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                write_atomically(path, memory.model_dump_json().encode(), sync=True)
            except OSError as error:
                self.health.fail(reason_for(error))
                is_complete = False
                continue
            with self._changed:
                self._written[path] = memory
                if self._waiting[path] is memory:
                    del self._waiting[path]
        if is_complete:
            self.health.recover()
        return is_complete

    def close(self) -> None:
        """Let the writing thread finish, and wait briefly for it."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
        self._writer.join(_LAST_SECONDS)
