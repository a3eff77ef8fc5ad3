"""Answers questions about the history's list of videos."""

import math
import sqlite3
import time
from collections.abc import Iterator

from lookonce.events.event import Event
from lookonce.history.storing import storable
from lookonce.history.videos.description import Role, StoredFile, Video

SEAM_SECONDS = 1.0  # the times of two videos that follow each other agree to within this


class VideoListing:
    """Finds segments and clips by their name or their time. One that is being written reaches up to now."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def named(self, file: StoredFile) -> Video | None:
        """Return the video of this name, if the history lists it."""
        return next(self._select("role = ? AND folder = ? AND name = ?", *map(storable, file)), None)

    def segment_of(self, event: Event) -> Video | None:
        """Return the segment that shows an event, if any."""
        condition = "source = ? AND role = 'record' AND start <= ? ORDER BY start DESC LIMIT 3"
        near = self._select(condition, storable(event["source"]), event["at"] + SEAM_SECONDS)
        return next((video for video in near if video.shows(event)), None)

    def between(self, source: str, role: Role, since: float, until: float = math.inf) -> Iterator[Video]:
        """Yield the source's videos that show any of this span, oldest first."""
        condition = "source = ? AND role = ? AND start >= ? AND start < ? ORDER BY start"
        videos = self._select(condition, storable(source), role, self._start_before(source, role, since), until)
        return (video for video in videos if video.end > since)

    def spans(self, source: str, role: Role, since: float, until: float) -> list[tuple[float, float]]:
        """Return only the start and end of a source's videos of one kind in a period, faster than `between` does."""
        query = (
            "SELECT start, CASE WHEN is_open THEN max(end, ?) ELSE end END FROM videos"
            " WHERE source = ? AND role = ? AND start >= ? AND start < ? ORDER BY start"
        )
        values = (time.time(), storable(source), role, self._start_before(source, role, since), until)
        return [span for span in self._database.execute(query, values) if span[1] > since]

    def totals(self, source: str, role: Role, since: float = -math.inf) -> tuple[int, float, float | None]:
        """Return the bytes, the seconds and the first start of the source's finished videos from `since` on."""
        query = (
            "SELECT total(size), total(end - start), min(start) FROM videos"
            " WHERE source = ? AND role = ? AND start >= ? AND NOT is_open"
        )
        size, seconds, start = self._database.execute(query, (storable(source), role, since)).fetchone()
        return int(size), seconds, start

    def sources(self) -> list[str]:
        """Return the names of the sources that have videos."""
        names = [""]
        query = "SELECT min(source) FROM videos WHERE source > ?"  # DISTINCT would read every row
        while name := self._database.execute(query, names[-1:]).fetchone()[0]:
            names.append(name)
        return names[1:]

    def _start_before(self, source: str, role: Role, at: float) -> float:
        query = "SELECT max(start) FROM videos WHERE source = ? AND role = ? AND start <= ?"
        (start,) = self._database.execute(query, (storable(source), role, at)).fetchone()
        return at if start is None else float(start)

    def _select(self, condition: str, *values: object) -> Iterator[Video]:
        rows = self._database.execute(f"SELECT * FROM videos WHERE {condition}", values)
        for video in map(Video._make, rows):
            yield video._replace(end=max(video.end, time.time())) if video.is_open else video
