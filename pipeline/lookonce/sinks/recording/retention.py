"""Deletes a run's oldest segments and clips, as --keep-days and --keep-gb ask."""

import contextlib
import itertools
import logging
import math
import os
import threading
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lookonce.runtime.base.health import Component
from lookonce.sinks.recording.ages import JUMP_SECONDS, Clocks, FolderAges
from lookonce.sinks.recording.naming import is_segment, log_of, snapshot_of, video_name_for

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2
_DAY = 86400
_WORK_SECONDS = 0.5  # in one call of `sweep`, so that the end of a run never waits long
# The folders are listed again to learn what the user has removed or renamed: routinely, and before a deletion that
# rests on the total size. Listing takes at most a fiftieth of the time.
_RELIST_SECONDS = 60
_RELIST_SHARE = 1 / 50
_LOGGED_BY_NAME = 3


@dataclass(eq=False, slots=True)
class _Recording:
    """A finished video with its log and snapshots."""

    folder: Path
    name: str
    file_names: list[str]
    size: int
    modified: float  # as its files say
    finished: float  # on the steady clock
    is_ours: bool | None = None  # None until its header has been read

    @property
    def path(self) -> Path:
        return self.folder / self.name


class Retention:
    """Keeps the recordings in a run's folders within an age and a total size. `ages.py` explains how age is known.

    It never deletes a video that is being written, nor one whose metadata does not say that lookonce wrote it under its
    present name.
    """

    def __init__(self, days: float | None, gigabytes: float | None, clocks: Clocks | None = None) -> None:
        self.health = Component("output", "Retention")
        self._days = days
        self._gigabytes = gigabytes
        self._max_age = (days or math.inf) * _DAY
        self._max_bytes = (gigabytes or math.inf) * 1e9
        self._clocks = clocks or Clocks()
        # Other threads change these:
        self._lock = threading.Lock()
        self._folders: dict[Path, FolderAges] = {}
        self._open: set[Path] = set()
        self._just_closed: dict[Path, float] = {}
        # Only `sweep` changes these:
        self._known: dict[Path, dict[str, _Recording]] = {}  # by folder and name
        self._to_list: list[Path] = []
        self._unverified: list[_Recording] = []
        self._oldest_first: deque[_Recording] = deque()
        self._total_bytes = 0
        self._listed_at = -math.inf
        self._listing_seconds = 0.0
        self._listed_offset = self._clocks.offset()

    def cover(self, folders: Iterable[Path]) -> None:
        """Apply the limits of age and size to these folders too. Call it before anything is recorded into them."""
        longest_pause = min(_DAY, self._max_age / 4)
        for folder in set(folders) - self._folders.keys():
            ages = FolderAges(folder, self._clocks, longest_pause)
            with self._lock:
                self._folders = self._folders | {folder: ages}

    def opened(self, video: Path) -> None:
        """Protect a video that is being written from deletion. Its size still counts towards the limit."""
        with self._lock:
            self._open.add(video)

    def closed(self, video: Path) -> None:
        """Note that a video has just been finished. Its age counts from now, and it may be deleted."""
        with self._lock:
            self._open.discard(video)
            self._just_closed[video] = self._clocks.steady()

    def sweep(self) -> bool:
        """Delete recordings past the limits of age and size, for half a second at most. Say whether work is left."""
        deadline = self._clocks.steady() + _WORK_SECONDS
        self._take_in_closed()
        if not (self._to_list or self._unverified) and self._needs_listing():
            self._to_list = list(self._folders)
            self._listing_seconds = 0.0
            self._listed_offset = self._clocks.offset()
        if (self._to_list or self._unverified) and not self._finish_listing(deadline):
            return True
        return self._delete_oldest(deadline)

    def _needs_listing(self) -> bool:
        if self._known.keys() != self._folders.keys():
            return True
        if abs(self._clocks.offset() - self._listed_offset) > JUMP_SECONDS:  # the ages on disk need correcting
            return True
        waited = self._clocks.steady() - self._listed_at
        is_affordable = self._listing_seconds <= waited * _RELIST_SHARE
        return is_affordable and (waited > _RELIST_SECONDS or self._total_bytes > self._room())

    def _take_in_closed(self) -> None:
        with self._lock:
            closed = [(path, finished) for path, finished in self._just_closed.items() if path.parent in self._known]
            for path, _ in closed:
                del self._just_closed[path]
        for path, finished in closed:
            recording = _measure(path.parent, path.name, _file_names_of(path))
            if recording.size and path.name not in self._known[path.parent]:
                recording.finished = finished
                recording.is_ours = True
                self._known[path.parent][path.name] = recording
                self._oldest_first.append(recording)
                self._total_bytes += recording.size

    def _finish_listing(self, deadline: float) -> bool:
        """List the folders, and check which new videos lookonce wrote, until `deadline`. Say whether that is done."""
        while self._to_list or self._unverified:
            if self._clocks.steady() > deadline:
                return False
            if self._to_list:
                start = self._clocks.steady()
                self._list(self._to_list.pop())
                self._listing_seconds += self._clocks.steady() - start
            else:
                recording = self._unverified.pop()
                recording.is_ours = is_segment(recording.path)
        ours = [recording for known in self._known.values() for recording in known.values() if recording.is_ours]
        self._oldest_first = deque(sorted(ours, key=lambda recording: (recording.finished, recording.modified)))
        self._total_bytes = sum(recording.size for recording in ours)
        self._listed_at = self._clocks.steady()
        return True

    def _list(self, folder: Path) -> None:
        files_by_video = _files_by_video(folder)
        with self._lock:
            current = {path.name for path in (*self._open, *self._just_closed) if path.parent == folder}
        known = {name: recording for name, recording in self._known.get(folder, {}).items() if name in files_by_video}
        new = [_measure(folder, name, files_by_video[name]) for name in files_by_video.keys() - known.keys() - current]
        new = [recording for recording in new if recording.size]  # the others have gone meanwhile
        ages = self._folders[folder]
        finish_times = ages.finish_times({recording.name: recording.modified for recording in new})
        for recording in new:
            recording.finished = finish_times[recording.name]
            known[recording.name] = recording
        self._known[folder] = known
        self._unverified += new
        with contextlib.suppress(OSError):  # the next listing tries again, and a full disk needs the deletions
            ages.save(
                {name: recording.modified for name, recording in known.items()},
                {name: recording.finished for name, recording in known.items()},
            )

    def _room(self) -> float:
        """Return the bytes that finished recordings may take: the size limit minus the videos being written."""
        with self._lock:
            growing = list(self._open)
        return self._max_bytes - sum(_measure(path.parent, path.name, _file_names_of(path)).size for path in growing)

    def _delete_oldest(self, deadline: float) -> bool:
        room = self._room()
        deleted: dict[str, list[_Recording]] = defaultdict(list)  # by the reason
        has_more = False
        while self._oldest_first and (reason := self._reason_to_delete(self._oldest_first[0], room)):
            if self._clocks.steady() > deadline:
                has_more = True
                break
            oldest = self._oldest_first.popleft()
            self._total_bytes -= oldest.size
            if not is_segment(oldest.path):  # the user has been at work here, so the total may be too high
                del self._known[oldest.folder][oldest.name]
                self._to_list = list(self._folders)
                has_more = True
                break
            if self._delete(oldest):
                deleted[reason].append(oldest)
        for reason, recordings in deleted.items():
            _log_deletion(recordings, reason)
        return has_more

    def _reason_to_delete(self, recording: _Recording, room: float) -> str | None:
        if self._clocks.steady() - recording.finished > self._max_age:
            return f"older than --keep-days {self._days:g}"
        if self._total_bytes > room:
            return f"past --keep-gb {self._gigabytes:g}"
        return None

    def _delete(self, recording: _Recording) -> bool:
        """Delete a recording's files, and say whether that worked.

        The video goes last, so that a kill leaves no log or snapshot that nothing would ever delete.
        """
        try:
            for name in sorted(recording.file_names, key=lambda name: name == recording.name):
                (recording.folder / name).unlink(missing_ok=True)
        except OSError as error:
            self.health.fail(f"old recordings in {recording.folder} cannot be deleted: {error.strerror}")
            return False
        del self._known[recording.folder][recording.name]
        self.health.recover()
        return True


def _files_by_video(folder: Path) -> dict[str, list[str]]:
    groups = defaultdict(list)
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):  # noqa: PTH208  # a Path for each of 100,000 names would take a second
            if video_name := video_name_for(name):
                groups[video_name].append(name)
    return {video_name: names for video_name, names in groups.items() if video_name in names}


def _file_names_of(video: Path) -> list[str]:
    """Return the file names of a video that this run wrote, its log and its snapshots, without listing the folder."""
    numbered = (snapshot_of(video, number) for number in itertools.count(1))
    snapshots = itertools.takewhile(Path.exists, numbered)
    return [path.name for path in (video, log_of(video), *snapshots)]


def _measure(folder: Path, name: str, file_names: list[str]) -> _Recording:
    recording = _Recording(folder, name, file_names, size=0, modified=-math.inf, finished=math.inf)
    for file_name in file_names:
        with contextlib.suppress(OSError):
            status = os.stat(f"{folder}/{file_name}")  # noqa: PTH116
            recording.size += status.st_size
            recording.modified = max(recording.modified, status.st_mtime)
    return recording


def _log_deletion(recordings: list[_Recording], reason: str) -> None:
    megabytes = sum(recording.size for recording in recordings) / 1e6
    if len(recordings) <= _LOGGED_BY_NAME:
        what = ", ".join(str(recording.path) for recording in recordings)
    else:
        what = f"{len(recordings)} recordings, from {recordings[0].path} to {recordings[-1].path}"
    log.info(f"Deleted {what} ({megabytes:.1f} MB, {reason}).")
