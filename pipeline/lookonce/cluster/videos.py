"""Reaches the segments and clips on every node's disk, for the coordinator's history and its page."""

import contextlib
import io
import os
import threading
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from typing_extensions import override

from lookonce.cluster.worker_handle import Call, WorkerHandle
from lookonce.events.event import Event
from lookonce.history.videos.description import ON_A_NODE, Role, StoredFile, Video
from lookonce.history.videos.store import DiskSpace, VideoChanges
from lookonce.runtime.videos import video_roots
from lookonce.settings.schema import RunSettings

if TYPE_CHECKING:
    from lookonce.cluster.worker_pool import WorkerPool

_ANSWER_SECONDS = 5
_READ_BYTES = 2**18  # in one call
_MAX_CHANGES = 100_000  # the most that may wait; a comparison with the folders finds any others


class _WorkerLine:
    """Calls a worker one method at a time. Calls that piled up on a stuck disk would delay the coordinator's polls."""

    def __init__(self, pool: "WorkerPool", worker: WorkerHandle) -> None:
        self.host = worker.location.name.partition("/")[0]
        self.open_videos: frozenset[StoredFile] = frozenset()
        self._pool = pool
        self._worker = worker
        self._lock = threading.Lock()
        self._call: Call | None = None

    def ask(self, method: str, *arguments: Any) -> Any:
        """Return the result of a method of the `CameraWorker`. Raise `OSError` if it fails or takes too long."""
        with self._lock:
            if self._call is None or self._pool.ended([self._call]):
                self._call = getattr(self._worker.actor, method).remote(*arguments)
                for result in self._pool.results([self._call], _ANSWER_SECONDS).values():
                    self._call = None
                    return result
        raise OSError(0, f"the worker on {self._worker} does not answer")


class ClusterVideos:
    """Shows the videos of all workers as one `VideoStore`. It is the same whether or not they share a disk."""

    def __init__(self, settings: RunSettings, pool: "WorkerPool") -> None:
        self.roots = {role: root.absolute() for role, root in video_roots(settings).items()}
        self.version = 0
        self._pool = pool
        self._lines: dict[WorkerHandle, _WorkerLine] = {}  # replaced and never changed, since other threads read it
        self._lock = threading.Lock()
        self._changed: set[StoredFile] = set()

    def note_report(self, worker: WorkerHandle, changes: VideoChanges) -> None:
        """Take the changes that a worker reports. From its first report on, its disk is a part of the store."""
        if worker not in self._lines:
            self._lines = {**self._lines, worker: _WorkerLine(self._pool, worker)}
            self.version += 1
        with self._lock:
            self._lines[worker].open_videos = changes.open
            if len(self._changed) < _MAX_CHANGES:
                self._changed |= changes.changed

    def forget(self, worker: WorkerHandle) -> None:
        """Leave out a worker that is lost. Its videos stay in the history, and play again when its node is back."""
        self._lines = {other: line for other, line in self._lines.items() if other is not worker}
        self.version += 1

    def ask(self, worker: WorkerHandle, method: str, *arguments: Any) -> Any:
        """Return the result of one worker's method, or None if it does not answer."""
        with contextlib.suppress(KeyError, OSError):
            return self._lines[worker].ask(method, *arguments)
        return None

    def listed_roots(self, role: Role) -> set[str]:
        """Return the `root` of the videos on each node that has a worker now."""
        return {ON_A_NODE + line.host for line in self._lines.values()}

    def take_changes(self) -> VideoChanges:
        """Return which videos are open or have changed, by the workers' reports."""
        with self._lock:
            changed = frozenset(self._changed)
            self._changed.clear()
            return VideoChanges(frozenset().union(*(line.open_videos for line in self._lines.values())), changed)

    def folders(self, role: Role) -> set[str]:
        """Return the names of the cameras' folders."""
        return {name for _, names in self._ask_all("folders", role) for name in names}

    def names(self, role: Role, folder: str) -> set[str]:
        """Return the names of the files in a camera's folder that may be its videos."""
        return {name for _, names in self._ask_all("names", role, folder) for name in names}

    def describe(self, files: Collection[StoredFile]) -> list[Video]:
        """Describe those of these videos that some node has. Only the worker that writes one knows that it is open."""
        found: dict[StoredFile, Video] = {}
        for host, videos in self._ask_all("describe", files):
            for video in videos:
                if video.file not in found or video.is_open:
                    found[video.file] = video._replace(root=ON_A_NODE + host)
        return list(found.values())

    def events(self, file: StoredFile) -> list[Event]:
        """Return the events in a video's log."""
        answers = (line.ask("ask_videos", "events", file) for line in self._lines.values())
        return next(filter(None, answers), [])

    def open(self, file: StoredFile) -> BinaryIO:
        """Open a file on the first node that has it."""
        for line in self._lines.values():
            with contextlib.suppress(OSError):
                if (answer := line.ask("read_video", file, 0, 0)) is not None:
                    return cast(BinaryIO, io.BufferedReader(_NodeFile(line, file, size=answer[1]), _READ_BYTES))
        raise FileNotFoundError(str(file))

    def space(self) -> list[DiskSpace]:
        """Return the space of each node's disks. A disk that several nodes share is listed once."""
        disks: dict[object, DiskSpace] = {}
        for host, answer in self._ask_all("space"):
            for disk in answer:
                likeness = (disk.path, disk.total, round(1000 * disk.free / max(1, disk.total)))
                disks.setdefault(likeness, disk._replace(path=f"{host}:{disk.path}"))
        return list(disks.values())

    def _ask_all(self, method: str, *arguments: Any) -> list[tuple[str, Any]]:
        """Return each worker's host name, with what this method of its `LocalVideos` answers."""
        return [(line.host, line.ask("ask_videos", method, *arguments)) for line in self._lines.values()]


class _NodeFile(io.RawIOBase):
    """Reads a file on a worker's disk."""

    def __init__(self, line: _WorkerLine, file: StoredFile, size: int) -> None:
        self._line = line
        self._file = file
        self._size = size
        self._position = 0

    @override
    def readable(self) -> bool:
        return True

    @override
    def seekable(self) -> bool:
        return True

    @override
    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        return self._position

    @override
    def readall(self) -> bytes:
        return self.read(max(0, self._size - self._position)) or b""

    @override
    def readinto(self, buffer: Any) -> int:
        answer = self._line.ask("read_video", self._file, self._position, len(buffer))
        if answer is None:
            raise FileNotFoundError(str(self._file))
        content, self._size = answer
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)
