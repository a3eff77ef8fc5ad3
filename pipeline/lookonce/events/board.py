"""How things stand, as far as the events tell: for the page, the metrics and MQTT's retained topics."""

import copy
import threading
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from lookonce.area_settings import Areas
from lookonce.video.frames import Event

RECENT_EVENTS = 100


@dataclass
class Standing:
    zones: dict[str, int]  # objects inside
    lines: dict[str, dict[str, int]]  # crossings in each direction
    events: Counter[str]  # by type
    is_up: bool = False


class Board:
    def __init__(self, cameras: Mapping[str, Areas], earlier: Iterable[Event] = ()) -> None:
        self._lock = threading.Lock()
        self._standings: dict[str, Standing] = {}
        self._areas: dict[str, Areas] = {}
        self._recent = deque(earlier, RECENT_EVENTS)
        self.set_cameras(cameras)

    def set_cameras(self, cameras: Mapping[str, Areas]) -> None:
        with self._lock:
            self._standings = {
                name: self._standings[name] if self._areas.get(name) == areas else _at_rest(areas)
                for name, areas in cameras.items()
            }
            self._areas = dict(cameras)

    def note(self, events: Iterable[Event]) -> None:
        with self._lock:
            for event in events:
                self._recent.append(event)
                if standing := self._standings.get(event["source"]):
                    _update(standing, event)

    def standings(self) -> dict[str, Standing]:
        with self._lock:
            return {name: copy.copy(standing) for name, standing in self._standings.items()}

    def recent(self) -> list[Event]:
        with self._lock:
            return list(reversed(self._recent))


def _at_rest(areas: Areas) -> Standing:
    lines = {line.name: dict.fromkeys(line.directions, 0) for line in areas.lines}
    return Standing({zone.name: 0 for zone in areas.watched_zones}, lines, Counter())


def _update(standing: Standing, event: Event) -> None:
    """Each part is replaced and not changed, since readers hold shallow copies."""
    standing.events = standing.events + Counter([event["type"]])
    standing.is_up = event["type"] == "camera_up" or (standing.is_up and event["type"] != "camera_down")
    if event["type"] == "camera_down":  # a worker that is lost cannot say who leaves
        standing.zones = dict.fromkeys(standing.zones, 0)
    if event.get("zone") in standing.zones:
        standing.zones = standing.zones | {event["zone"]: event["inside"]}
    if event.get("line") in standing.lines:
        standing.lines = standing.lines | {event["line"]: event["counts"]}
