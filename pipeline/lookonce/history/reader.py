"""Queries a history. Each query reads only the rows that it returns, however large the history is."""

import json
import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self, TypedDict, cast

from lookonce.events.event import Event
from lookonce.history.database import has_periods, open_for_reading
from lookonce.history.filters import EventFilter
from lookonce.history.storing import storable
from lookonce.history.videos.description import StoredFile
from lookonce.history.videos.listing import VideoListing

_EVENTS_A_READ = 200
_MAX_EVENTS_OF_A_VISIT = 200  # half from its start and half from its end
_LATEST_FIRST = "ORDER BY at DESC, number DESC"
_AMONG = "IN (SELECT value FROM json_each(?))"

_CAMERAS = "(SELECT source FROM kinds WHERE type = 'camera_up')"


class RecordingPlace(TypedDict, total=False):
    """Lists the keys that say where in the continuous recording an event is."""

    recording: str  # a segment's path inside the folder of --record
    recording_position: float  # seconds into it


class Hit(Event, RecordingPlace):
    """Describes an event that a search has found. It names only files that the history still lists."""


class Cursor(NamedTuple):
    """Marks a place among the events, from which paging goes on to earlier ones."""

    at: float
    number: int


class EventKind(NamedTuple):
    """Holds one combination of source, type, label and area that occurs in the history."""

    number: int
    source: str
    type: str
    label: str
    area: str


class HistoryReader:
    """Reads a history as it is when the `with` block begins, while a run may be writing it."""

    def __init__(self, path: Path) -> None:
        """Open the history. Raises `InputError` or `sqlite3.Error` if it cannot be read."""
        self._database = open_for_reading(path)
        self.videos = VideoListing(self._database)

    def __enter__(self) -> Self:
        self._database.execute("BEGIN")
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def kinds(self) -> list[EventKind]:
        """Return every combination of source, type, label and area that some event has."""
        query = "SELECT * FROM kinds WHERE EXISTS (SELECT 1 FROM events WHERE events.kind = kinds.kind)"
        return [EventKind(*row) for row in self._database.execute(query)]

    def events(self, wanted: EventFilter) -> Iterator[Hit]:
        """Yield the events that match, oldest first."""
        kinds = self._kinds_for(wanted)
        matching = f"SELECT number FROM events WHERE kind {_AMONG} AND at >= ? AND at < ? ORDER BY at, number"
        for (number,) in self._database.execute(matching, (json.dumps(kinds), wanted.since, wanted.until)):
            (body,) = self._database.execute("SELECT body FROM events WHERE number = ?", (number,)).fetchone()
            yield self.located(json.loads(body))

    def bodies_around(self, wanted: EventFilter) -> Iterator[str]:
        """Yield the JSON of the wanted sources' events in the order of storing, whatever their class, area and type.

        A camera's zone and line events are limited to the wanted time, which is widened to cover each visit that
        reaches into it. All other events come whatever their time.
        """
        limited = f"SELECT kind FROM kinds WHERE area != '' AND source IN {_CAMERAS}"
        kinds = set(self._kinds_for(EventFilter(wanted.sources)))
        limited_kinds = kinds.intersection(kind for (kind,) in self._database.execute(limited))
        numbers = f"SELECT number FROM events WHERE kind {_AMONG}"
        query = f"SELECT body FROM events WHERE number IN ({numbers} UNION ALL {numbers} AND at BETWEEN ? AND ?)"
        values = (json.dumps([*kinds - limited_kinds]), json.dumps([*limited_kinds]), *self._widened(wanted))
        return (body for (body,) in self._database.execute(f"{query} ORDER BY number", values))

    def period_bodies(self, wanted: EventFilter) -> Iterator[str]:
        """Yield the JSON of the watched periods, but for those of cameras that end before the wanted time."""
        if has_periods(self._database):
            query = f"SELECT body FROM periods WHERE at >= ? OR source NOT IN {_CAMERAS} ORDER BY rowid"
            yield from (body for (body,) in self._database.execute(query, (wanted.since,)))

    def start_of_run(self, source: str, run: str) -> float:
        """Return when one run began to watch a source, given the `run` of one of its periods."""
        query = "SELECT min(start) FROM periods WHERE source = ? AND run = ?"
        return float(self._database.execute(query, (storable(source), run)).fetchone()[0])

    def visits(self, wanted: EventFilter, count: int, after: Cursor | None = None) -> list[tuple[int, Cursor]]:
        """Return the numbers of up to `count` visits with an event that matches, newest first, each with its cursor.

        A visit is sorted by the first of its events that match, so it keeps its place in the list while it goes on.
        """
        kinds = self._kinds_for(wanted)
        cursor = min(after or Cursor(math.inf, 0), Cursor(wanted.until, 0))
        found: list[tuple[int, Cursor]] = []
        firsts: dict[int, int] = {}  # the number of each visit's first event that matches
        while rows := self._events_before(cursor, kinds, wanted.since):
            for at, number, visit in rows:
                cursor = Cursor(at, number)
                if visit is not None and visit not in firsts:
                    firsts[visit] = self._first_match(visit, kinds, wanted.since)
                if firsts.get(visit) == number:
                    found.append((visit, cursor))
                if len(found) == count:
                    return found
        return found

    def event(self, event_id: str) -> Hit | None:
        """Return the event with this id."""
        row = self._database.execute("SELECT body FROM events WHERE id = ?", (storable(event_id),)).fetchone()
        return self.located(json.loads(row[0])) if row else None

    def visit_of(self, event_id: str) -> int | None:
        """Return the number of the visit that an event belongs to."""
        row = self._database.execute("SELECT visit FROM events WHERE id = ?", (storable(event_id),)).fetchone()
        return row[0] if row else None

    def is_going_on(self, visit: int) -> bool:
        """Say whether the visit's object is still in a zone, or for an outage, whether the camera is still down."""
        query = "SELECT NOT is_over AND (track < 0 OR zones != '[]') FROM visits WHERE visit = ?"
        return bool(self._database.execute(query, (visit,)).fetchone()[0])

    def outages(self, source: str, since: float, until: float) -> list[tuple[float, float]]:
        """Return the start and end of each of a camera's outages that touch this span."""
        query = (
            "SELECT start, CASE WHEN is_over THEN end ELSE :now END FROM visits"
            " WHERE source = :source AND track = -1 AND start < :until AND (end > :since OR NOT is_over) ORDER BY start"
        )
        values = {"source": storable(source), "since": since, "until": until, "now": time.time()}
        return self._database.execute(query, values).fetchall()

    def events_of(self, visit: int) -> list[Event]:
        """Return a visit's events, oldest first. Of a very long visit, those in the middle are left out."""
        part = "SELECT * FROM (SELECT at, number, body FROM events WHERE visit = :visit {} LIMIT :half)"
        query = f"{part.format('ORDER BY at, number')} UNION {part.format(_LATEST_FIRST)} ORDER BY at, number"
        rows = self._database.execute(query, {"visit": visit, "half": _MAX_EVENTS_OF_A_VISIT // 2})
        return [json.loads(body) for _, _, body in rows]

    def activity(self, wanted: EventFilter, seconds: float) -> dict[int, int]:
        """Count the events that match in steps of so many seconds, by each step's number from `wanted.since`."""
        query = (
            "SELECT CAST((at - ?) / ? AS INTEGER) AS step, count(*) FROM events"
            f" WHERE kind {_AMONG} AND at >= ? AND at < ? GROUP BY step"
        )
        values = (wanted.since, seconds, json.dumps(self._kinds_for(wanted)), wanted.since, wanted.until)
        return dict(self._database.execute(query, values))

    def located(self, event: Event) -> Hit:
        """Return the event with its place in the recording, and without a clip that has been deleted."""
        hit = cast(Hit, event.copy())
        if "clip" in hit and self.videos.named(StoredFile.parse("clips", hit["clip"])) is None:
            drop_clip(hit)
        if segment := self.videos.segment_of(event):
            hit["recording"] = str(segment.file)
            hit["recording_position"] = segment.position_of(event)
        return hit

    def _widened(self, wanted: EventFilter) -> tuple[float, float]:
        """Return the wanted time, from the start of the first visit that reaches into it to the end of the last."""
        query = (
            "SELECT min(:since, ifnull(min(start), :since)), max(:until, ifnull(max(end), :until)) FROM visits"
            " WHERE track >= 0 AND start < :until AND (end >= :since OR zones != '[]')"
        )
        since, until = self._database.execute(query, {"since": wanted.since, "until": wanted.until}).fetchone()
        return since, until

    def _kinds_for(self, wanted: EventFilter) -> list[int]:
        return [row[0] for row in self._database.execute("SELECT * FROM kinds") if wanted.allows(*row[1:])]

    def _events_before(self, cursor: Cursor, kinds: list[int], since: float) -> list[Any]:
        """Return the time, number and visit of the latest events before the cursor.

        The inner query lets SQLite stop reading each kind's index as soon as its events are too old to be among these.
        """
        latest = (
            f"SELECT number FROM events WHERE kind {_AMONG} AND at >= ? AND at <= ? AND (at < ? OR number < ?)"
            f" {_LATEST_FIRST} LIMIT ?"
        )
        query = f"SELECT at, number, visit FROM events WHERE number IN ({latest}) {_LATEST_FIRST}"
        return self._database.execute(query, (json.dumps(kinds), since, cursor.at, *cursor, _EVENTS_A_READ)).fetchall()

    def _first_match(self, visit: int, kinds: list[int], since: float) -> int:
        query = "SELECT number, kind FROM events WHERE visit = ? AND at >= ? ORDER BY at, number"
        return next(int(number) for number, kind in self._database.execute(query, (visit, since)) if kind in kinds)


def drop_clip(hit: Hit) -> None:
    """Remove the keys that name an event's clip and snapshot."""
    hit.pop("clip", None)
    hit.pop("snapshot", None)
    hit.pop("position", None)
