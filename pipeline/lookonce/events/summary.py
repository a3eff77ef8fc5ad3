"""Derives each camera's state and counts from its events, for the web page, the metrics and MQTT's retained topics."""

import itertools
import threading
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from lookonce.events.counts import CountRow, EventCounts
from lookonce.events.event import Event, is_internal, public_events
from lookonce.settings.areas import Areas

RECENT_EVENTS = 100


@dataclass(frozen=True)
class CameraSummary:
    """Holds the counts of one camera at one moment."""

    zones: Mapping[str, int] = field(default_factory=dict)  # objects inside
    lines: Mapping[str, Mapping[str, int]] = field(default_factory=dict)  # crossings in each direction
    events: Mapping[str, int] = field(default_factory=dict)  # by type
    totals: Sequence[CountRow] = ()  # by class
    alert_picture: bytes = b""  # a JPEG of the latest alert
    is_up: bool = False

    def with_areas(self, areas: Areas) -> "CameraSummary":
        """Return the summary for these zones and lines. Those that it had already keep their counts."""
        zones = {zone.name: self.zones.get(zone.name, 0) for zone in areas.watched_zones}
        lines = {
            line.name: {way: self.lines.get(line.name, {}).get(way, 0) for way in line.directions}
            for line in areas.lines
        }
        return replace(self, zones=zones, lines=lines)

    def has_area_of(self, row: CountRow) -> bool:
        """Say whether the camera still has the zone or line to which this running total belongs."""
        return row["area"] in (self.zones if row["type"] == "enter" else self.lines)

    def after(self, event: Event) -> "CameraSummary":
        """Return the summary as it is after this event."""
        kind = event["type"]
        if kind == "picture":
            return replace(self, alert_picture=event["jpeg"])
        if kind in ("alert", "move", "settle"):
            return self
        summary = self
        if not is_internal(event):
            summary = replace(self, events={**self.events, kind: self.events.get(kind, 0) + 1})
        if kind in ("camera_up", "camera_down"):
            return replace(summary, is_up=kind == "camera_up")
        if event.get("zone") in self.zones:
            return replace(summary, zones={**self.zones, event["zone"]: event["inside"]})
        if event.get("line") in self.lines:
            return replace(summary, lines={**self.lines, event["line"]: event["counts"]})
        return summary


class EventSummary:
    """Keeps each camera's counts and the latest events. Any thread may use it."""

    def __init__(self, earlier: Iterable[Event] = ()) -> None:
        self._lock = threading.Lock()
        self._cameras: dict[str, CameraSummary] = {}
        self.counts = EventCounts()  # these also count the events of files
        self._recent = deque(earlier, RECENT_EVENTS)

    def set_cameras(self, cameras: Mapping[str, Areas]) -> None:
        """Set the run's cameras, with their zones and lines, and drop the counts of cameras that have gone."""
        with self._lock:
            known = self._cameras
            self.counts.forget(known.keys() - cameras.keys())
            self._cameras = {
                name: known.get(name, CameraSummary()).with_areas(areas) for name, areas in cameras.items()
            }

    def add(self, events: Sequence[Event]) -> None:
        """Update the counts and the list of latest events with these events."""
        with self._lock:
            self._recent.extend(public_events(events))
            self.counts.add(events)
            for event in events:
                if camera := self._cameras.get(event["source"]):
                    self._cameras[event["source"]] = camera.after(event)

    def cameras(self) -> dict[str, CameraSummary]:
        """Return each camera's counts, by its name."""
        with self._lock:
            cameras = dict(self._cameras)
            rows = self.counts.rows()
        for name, totals in itertools.groupby(rows, key=lambda row: row["source"]):
            if name in cameras:
                cameras[name] = replace(cameras[name], totals=[row for row in totals if cameras[name].has_area_of(row)])
        return cameras

    def recent(self) -> list[Event]:
        """Return the latest events, newest first."""
        with self._lock:
            return list(reversed(self._recent))
