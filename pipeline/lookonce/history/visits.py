"""Sorts events into visits. A visit is one object's stay in a camera's view, through all its zones and lines.

An outage is kept in the same way: it is the visit from a `camera_down` to the next `camera_up`.
"""

import json
import sqlite3
from dataclasses import dataclass

from lookonce.events.alerts import VISIT_GAP_SECONDS
from lookonce.events.event import Event

_OUTAGE_TRACK = -1
_LATE_ENTER_SECONDS = 3  # an `enter` is dated to when it began, and so can come after a later event of its object


@dataclass
class _StoredVisit:
    number: int | None
    start: float  # Unix seconds
    end: float
    last_time: float  # of its latest event, on the source's clock
    zones: set[str]  # the zones that the object is still in
    is_over: bool = False  # it was cut off, so its track's id may come to mean another object


def visit_for(database: sqlite3.Connection, source: str, event: Event) -> int | None:
    """Add the event to its visit, which is made if it is new, and return that visit's number.

    A camera that comes up without having been down belongs to none.
    """
    track = event.get("track", _OUTAGE_TRACK)
    is_an_outage = track == _OUTAGE_TRACK
    cause = event.get("cause", event["type"])
    visit = _latest_visit(database, source, track, event["at"] + (0 if is_an_outage else _LATE_ENTER_SECONDS))
    if visit and event["type"] == "alert" and visit.start <= event["at"] <= visit.end:
        return visit.number  # it only repeats an event of the visit
    if visit is None or not _belongs_to(visit, event):
        if event["type"] == "camera_up":
            return None
        visit = _StoredVisit(None, event["at"] - event.get("seconds", 0), event["at"], event.get("time", 0), set())
    visit.end = max(visit.end, event["at"])
    visit.last_time = max(visit.last_time, event.get("time", 0))
    if cause == "leave":
        visit.zones.discard(event.get("zone", ""))
    elif "zone" in event:
        visit.zones.add(event["zone"])
    if cause == "camera_up" or (cause == "leave" and "reason" in event and not visit.zones):
        visit.is_over = True
    zones = json.dumps(sorted(visit.zones))
    row = (visit.number, source, track, visit.start, visit.end, visit.last_time, zones, visit.is_over)
    return database.execute("REPLACE INTO visits VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid


def _latest_visit(database: sqlite3.Connection, source: str, track: int, latest_start: float) -> _StoredVisit | None:
    row = database.execute(
        "SELECT visit, start, end, last_time, zones, is_over FROM visits"
        " WHERE source = ? AND track = ? AND start <= ? ORDER BY start DESC, visit DESC LIMIT 1",
        (source, track, latest_start),
    ).fetchone()
    if row is None:
        return None
    number, start, end, last_time, zones, is_over = row
    return _StoredVisit(number, start, end, last_time, set(json.loads(zones)), bool(is_over))


def _belongs_to(visit: _StoredVisit, event: Event) -> bool:
    """Say whether the event continues this visit of the same track. Each run gives out the same track ids again."""
    if visit.is_over:
        return False
    if "track" not in event:
        return True
    if event["type"] in ("dwell", "leave") and event.get("zone") in visit.zones:
        return True  # even after a restart, which a parked car's visit outlasts
    passed = event.get("time", 0) - visit.last_time
    is_same_run = passed >= -_LATE_ENTER_SECONDS and event["at"] - visit.end <= passed + VISIT_GAP_SECONDS
    return is_same_run and (bool(visit.zones) or passed <= VISIT_GAP_SECONDS)
