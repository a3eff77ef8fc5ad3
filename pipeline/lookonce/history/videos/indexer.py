"""Keeps the history's list of videos in step with the files, and takes in the events that their logs hold."""

import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator
from urllib.parse import unquote

from lookonce.events.event import Event
from lookonce.history.database import HistoryFile
from lookonce.history.storing import remove_events, storable, store_events
from lookonce.history.videos.description import Role, StoredFile, Video
from lookonce.history.videos.store import VideoStore

_EVENTS_A_STEP = 500
_DAY = 86400
_COLUMNS = ", ".join("?" * len(Video._fields))


class VideoIndexer:
    """Follows the changes that the run makes to its videos, and compares whole folders with the history.

    The files are the truth. So a comparison mends whatever a kill, the user or an earlier release has left.
    """

    def __init__(self, file: HistoryFile, store: VideoStore, keep_days: float) -> None:
        """Prepare to list the store's videos. Unless `keep_days` is 0, older events go once their videos have gone."""
        self._file = file
        self._store = store
        self._keep_days = keep_days
        self._listed_as_open: set[StoredFile] = set()

    def follow_changes(self) -> None:
        """List the videos that the run has begun, finished or deleted since the last call."""
        changes = self._store.take_changes()
        self._listed_as_open &= changes.open - changes.changed
        files = changes.changed | (changes.open - self._listed_as_open)
        if files:
            videos = self._store.describe(files)
            with self._file.transaction() as database:
                self._store_videos(database, videos, missing=changes.changed - {video.file for video in videos})
            self._listed_as_open |= {video.file for video in videos if video.is_open and video.source}

    def compare(self) -> Iterator[None]:
        """Make the history match every folder. It yields after each small step, so that the caller can pause."""
        for role in sorted(self._store.roots):  # clips first, since their logs name each event's snapshot
            for folder in sorted(self._store.folders(role) | self._listed_folders(role)):
                yield from self._compare_folder(role, folder)
                yield
        if self._keep_days:
            yield from self._remove_old_events(self._keep_days)

    def _listed_folders(self, role: Role) -> set[str]:
        with self._file.transaction() as database:
            rows = database.execute("SELECT DISTINCT folder FROM videos WHERE role = ?", (role,))
            return {folder for (folder,) in rows}

    def _compare_folder(self, role: Role, folder: str) -> Iterator[None]:
        # The history is read before the disk, so that a video that is begun meanwhile does not seem to have gone.
        roots = self._store.listed_roots(role)
        with self._file.transaction() as database:
            rows = database.execute(
                "SELECT name, is_open, root FROM videos WHERE role = ? AND folder = ?", (role, folder)
            )
            is_open = {name: was_open for name, was_open, root in rows if root in roots}
        on_disk = self._store.names(role, folder)
        if missing := [StoredFile(role, folder, name) for name in is_open.keys() - on_disk]:
            with self._file.transaction() as database:
                self._store_videos(database, (), missing)
        for name in sorted(name for name in on_disk if is_open.get(name, True)):
            yield from self._take_in(StoredFile(role, folder, name))

    def _take_in(self, file: StoredFile) -> Iterator[None]:
        """Add a video to the list if it is new, or a kill has left it open.

        Its events are stored first, so that they are not lost if this run is killed in between.
        """
        videos = self._store.describe([file])
        if videos and not videos[0].is_open:
            events = self._store.events(file)
            for first in range(0, len(events), _EVENTS_A_STEP):
                with self._file.transaction() as database:
                    store_events(database, events[first : first + _EVENTS_A_STEP])
                yield
        with self._file.transaction() as database:
            self._store_videos(database, videos, missing=() if videos else [file])
        yield

    @staticmethod
    def _store_videos(database: sqlite3.Connection, videos: Iterable[Video], missing: Collection[StoredFile]) -> None:
        database.executemany("DELETE FROM videos WHERE role = ? AND folder = ? AND name = ?", missing)
        for video in videos:
            source = video.source or _source_of_folder(database, video)
            row = video._replace(root=storable(video.root), source=storable(source))
            database.execute(f"REPLACE INTO videos VALUES ({_COLUMNS})", row)

    def _remove_old_events(self, days: float) -> Iterator[None]:
        """Remove each camera's events that are past the age and before its oldest video.

        Events go only after retention has deleted their videos. Retention is safe from a wrong clock, and so this is
        too.
        """
        with self._file.transaction() as database:
            oldest = database.execute("SELECT source, min(start) FROM videos GROUP BY source").fetchall()
        for source, start in oldest:
            has_more = True
            while has_more:
                with self._file.transaction() as database:
                    has_more = remove_events(database, source, min(start, time.time() - days * _DAY), _EVENTS_A_STEP)
                yield


def list_clips_of(database: sqlite3.Connection, events: Iterable[Event], root: str) -> None:
    """List the clips that these new events name, so that no event is ever in the history before its clip."""
    for event in events:
        file = StoredFile.parse("clips", storable(event.get("clip", "")))
        if file.name:
            start = event["at"] - event["position"]
            video = Video(*file, root, storable(event["source"]), start, event["at"], None, 0, True, True)
            database.execute(f"INSERT OR IGNORE INTO videos VALUES ({_COLUMNS})", video)


def _source_of_folder(database: sqlite3.Connection, video: Video) -> str:
    """Return the source of the other videos in this one's folder, or else the name that the folder stands for."""
    query = "SELECT source FROM videos WHERE role = ? AND folder = ? AND clock_start IS NOT NULL LIMIT 1"
    row = database.execute(query, (video.role, video.folder)).fetchone()
    return str(row[0]) if row else unquote(video.folder)
