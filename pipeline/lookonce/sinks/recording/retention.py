"""Deletes a run's oldest segments and clips, as --keep-days, --keep-gb and the --keep-clips flags ask."""

import contextlib
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from lookonce.runtime.base.health import Component
from lookonce.sinks.recording.ages import JUMP_SECONDS, Clocks, FolderAges
from lookonce.sinks.recording.inventory import Recording, RecordingQueue, file_names_of, files_by_video_in, measure
from lookonce.sinks.recording.naming import is_segment
from lookonce_engines.core.text.keywords import logger_with_keywords

log = logger_with_keywords(__name__)

SWEEP_SECONDS = 2
_DAY = 86400
_WORK_SECONDS = 0.5  # in one call of `sweep`, so that the end of a run never waits long
# The folders are listed again to learn what the user has removed or renamed: routinely, and before a deletion that
# rests on the total size. Listing takes at most a fiftieth of the time.
_RELIST_SECONDS = 60
_RELIST_SHARE = 1 / 50
_LOGGED_BY_NAME = 3


class Limits(NamedTuple):
    """Holds a greatest age and a greatest total size. None stands for no limit."""

    days: float | None = None
    gigabytes: float | None = None

    @property
    def seconds(self) -> float:
        """Return the greatest age."""
        return (self.days or math.inf) * _DAY

    @property
    def bytes(self) -> float:
        """Return the greatest size."""
        return (self.gigabytes or math.inf) * 1e9


_NO_LIMITS = Limits()


class Retention:
    """Keeps the recordings in a run's folders within an age and a total size. `ages.py` explains how age is known.

    It never deletes a video that is being written, nor one whose metadata does not say that lookonce wrote it under its
    present name.
    """

    def __init__(self, limits: Limits, clip_limits: Limits = _NO_LIMITS, clocks: Clocks | None = None) -> None:
        """Prepare to keep all recordings within `limits`.

        Clips with limits of their own go by their own age, and only after all segments when the total is too large.
        """
        self.health = Component("output", "Retention")
        self.on_deleted: Callable[[Path], None] = lambda video: None
        self._limits = limits
        self._clip_limits = clip_limits
        self._clocks = clocks or Clocks()
        # Other threads change these:
        self._lock = threading.Lock()
        self._folders: dict[Path, FolderAges] = {}
        self._open: set[Path] = set()
        self._just_closed: dict[Path, float] = {}
        # Only `sweep` changes these:
        self._known: dict[Path, dict[str, Recording]] = {}  # by folder and name
        self._to_list: list[Path] = []
        self._unverified: list[Recording] = []
        self._segments = RecordingQueue()
        self._clips = RecordingQueue()
        self._listed_at = -math.inf
        self._listing_seconds = 0.0
        self._listed_offset = self._clocks.offset()

    def cover(self, folders: Iterable[Path]) -> None:
        """Apply the limits of age and size to these folders too. Call it before anything is recorded into them."""
        longest_pause = min(_DAY, self._limits.seconds / 4, self._clip_limits.seconds / 4)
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

    @property
    def _total_bytes(self) -> int:
        return self._segments.bytes + self._clips.bytes

    def _needs_listing(self) -> bool:
        if self._known.keys() != self._folders.keys():
            return True
        if abs(self._clocks.offset() - self._listed_offset) > JUMP_SECONDS:  # the ages on disk need correcting
            return True
        waited = self._clocks.steady() - self._listed_at
        is_affordable = self._listing_seconds <= waited * _RELIST_SHARE
        is_too_large = self._total_bytes > self._room() or self._clips.bytes > self._clip_limits.bytes
        return is_affordable and (waited > _RELIST_SECONDS or is_too_large)

    def _take_in_closed(self) -> None:
        with self._lock:
            closed = [(path, finished) for path, finished in self._just_closed.items() if path.parent in self._known]
            for path, _ in closed:
                del self._just_closed[path]
        for path, finished in closed:
            recording = measure(path.parent, path.name, file_names_of(path))
            if recording.size and path.name not in self._known[path.parent]:
                recording.finished = finished
                recording.is_ours = True
                self._known[path.parent][path.name] = recording
                (self._clips if recording.is_clip else self._segments).append(recording)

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
        self._segments = RecordingQueue()
        self._clips = RecordingQueue()
        for recording in sorted(ours, key=lambda recording: (recording.finished, recording.modified)):
            (self._clips if recording.is_clip else self._segments).append(recording)
        self._listed_at = self._clocks.steady()
        return True

    def _list(self, folder: Path) -> None:
        files_by_video = files_by_video_in(folder)
        with self._lock:
            current = {path.name for path in (*self._open, *self._just_closed) if path.parent == folder}
        known = {name: recording for name, recording in self._known.get(folder, {}).items() if name in files_by_video}
        new = [measure(folder, name, files_by_video[name]) for name in files_by_video.keys() - known.keys() - current]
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
        return self._limits.bytes - sum(measure(path.parent, path.name, file_names_of(path)).size for path in growing)

    def _delete_oldest(self, deadline: float) -> bool:
        room = self._room()
        deleted: dict[str, list[Recording]] = defaultdict(list)  # by the reason
        has_more = False
        while due := self._next_to_delete(room):
            if self._clocks.steady() > deadline:
                has_more = True
                break
            queue, reason = due
            oldest = queue.pop_oldest()
            if not is_segment(oldest.path):  # the user has renamed or removed files, so the total may be too high
                del self._known[oldest.folder][oldest.name]
                self._to_list = list(self._folders)
                has_more = True
                break
            if self._delete(oldest):
                deleted[reason].append(oldest)
        for reason, recordings in deleted.items():
            _log_deletion(recordings, reason)
        return has_more

    def _next_to_delete(self, room: float) -> tuple[RecordingQueue, str] | None:
        """Return the queue whose oldest recording must go, with the reason."""
        now = self._clocks.steady()
        older = min(self._segments, self._clips, key=lambda queue: queue.oldest_end)
        aging = self._segments if self._clip_limits.days else older
        if now - aging.oldest_end > self._limits.seconds:
            return aging, f"older than --keep-days {self._limits.days:g}"
        if now - self._clips.oldest_end > self._clip_limits.seconds:
            return self._clips, f"older than --keep-clips-days {self._clip_limits.days:g}"
        if self._clips.bytes > self._clip_limits.bytes:
            return self._clips, f"past --keep-clips-gb {self._clip_limits.gigabytes:g}"
        if self._total_bytes > max(0, room):
            spares_clips = any(self._clip_limits) and self._segments.bytes
            return self._segments if spares_clips else older, f"past --keep-gb {self._limits.gigabytes:g}"
        return None

    def _delete(self, recording: Recording) -> bool:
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
        self.on_deleted(recording.path)
        return True


def _log_deletion(recordings: list[Recording], reason: str) -> None:
    megabytes = sum(recording.size for recording in recordings) / 1e6
    if len(recordings) <= _LOGGED_BY_NAME:
        what = ", ".join(str(recording.path) for recording in recordings)
    else:
        what = f"{len(recordings)} recordings, from {recordings[0].path} to {recordings[-1].path}"
    log.info(f"Deleted {what} ({megabytes:.1f} MB, {reason}).")
