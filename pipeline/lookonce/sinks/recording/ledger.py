"""Notes which segments and clips are being written, and which have changed, for retention and for the history."""

import threading
from pathlib import Path
from typing import Protocol


class VideoObserver(Protocol):
    """Is told when a segment or a clip is opened and closed. The recorders' threads call it, so it must be quick."""

    def opened(self, video: Path) -> None:
        """Note that a video is about to be written."""

    def closed(self, video: Path) -> None:
        """Note that a video has been finished."""


class VideoLedger:
    """Remembers which videos are open or have changed, and tells `retention` of them. Any thread may use it."""

    def __init__(self, retention: VideoObserver | None) -> None:
        self._retention = retention
        self._lock = threading.Lock()
        self._open: set[Path] = set()
        self._changed: set[Path] = set()

    def opened(self, video: Path) -> None:
        """Note that a video is about to be written."""
        with self._lock:
            self._open.add(video)
        if self._retention:
            self._retention.opened(video)

    def closed(self, video: Path) -> None:
        """Note that a video has been finished."""
        with self._lock:
            self._open.discard(video)
            self._changed.add(video)
        if self._retention:
            self._retention.closed(video)

    def deleted(self, video: Path) -> None:
        """Note that retention has deleted a video."""
        with self._lock:
            self._changed.add(video)

    def is_open(self, video: Path) -> bool:
        """Say whether the video is being written."""
        return video in self._open

    def take_changes(self) -> tuple[set[Path], set[Path]]:
        """Return the videos that are open, and those that were closed or deleted since the last call."""
        with self._lock:
            changed = self._changed
            self._changed = set()
            return set(self._open), changed
