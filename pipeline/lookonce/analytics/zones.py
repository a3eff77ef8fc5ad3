"""Follows which objects are in a zone, and raises its `enter`, `dwell` and `leave` events.

Boxes jitter, so an object enters or leaves only once it is well past the border, or has stayed on that side a while.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import cv2

from lookonce.analytics.areas import AreaEvent, PixelArea, margin
from lookonce.analytics.stillness import SETTLE_SECONDS
from lookonce.analytics.track import Track, box_size
from lookonce.events.event import EventDetails, EventType
from lookonce.media.frames import TIME_ROUNDING, Stroke
from lookonce.settings.areas import Zone
from lookonce_engines.core.geometry import Size

_LEAVE_SECONDS = 1.0  # clearly outside
_BORDER_SECONDS = 1.0  # inside, for an object that stays within the margin
# An object that is clearly inside needs this many results, or this long since the result before its first.
_ENTER_RESULTS = 3
_ENTER_SECONDS = 0.19
_EMPTY_COLOUR = (255, 255, 255)
_OCCUPIED_COLOUR = (255, 80, 60)


@dataclass(slots=True)
class Visit:
    """Holds one object's stay in one zone."""

    track: Track
    since: float
    until: float  # when it was last inside, or near enough
    is_public: bool  # False if the object is only counted: it had no `enter`, and has not moved since
    has_dwelt: bool = False
    is_on_disk: bool = False  # it is in the scene memory, and an internal `settle` event has said so
    moving_area: float | None = None  # of its box, when an event last said that it moves


@dataclass(slots=True)
class _Approach:
    """Holds the evidence that an object has entered."""

    since: float  # the first result that had it inside
    outside_at: float  # the result before that
    results: int = 0


class ZoneMonitor(PixelArea):
    """Turns tracks into the events of one zone."""

    def __init__(self, zone: Zone, classes: Collection[int] | None, size: Size) -> None:
        super().__init__(zone, classes, size)
        self.zone = zone
        self.visits: dict[int, Visit] = {}  # by track id
        self._approaches: dict[int, _Approach] = {}
        self._known: set[int] = set()
        self._previous_time = -math.inf
        # Area over perimeter is about half the width of a strip. A narrow zone must not be all margin.
        self._widest_margin = cv2.contourArea(self.points) / cv2.arcLength(self.points, closed=True) / 2

    def update(self, present: Sequence[Track], alive: Collection[int], time: float) -> Iterator[AreaEvent]:
        """Yield the events of one result.

        `present` has the tracks that are detected or settled. `alive` has the ids of all tracks, missed ones included.
        """
        for track in present:
            visit = self.visits.get(track.id)
            if visit is not None:
                yield from self._follow(visit, time)
            elif self._has_entered(track, time):
                yield self._enter(track, time)
        for gone in sorted(self._known.difference(alive)):
            self._forget(gone)
            if gone not in self.visits:
                continue
            visit = self.visits[gone]
            is_gone_from_its_place = visit.track.is_settled and visit.track.patch is not None
            yield self._leave(gone, time) if visit.is_public or is_gone_from_its_place else self._uncount(gone, time)
        self._previous_time = time

    def cut_off(self, kept: Collection[int], time: float, reason: str) -> Iterator[AreaEvent]:
        """End the visits of the tracks whose ids are not in `kept`. Each `leave` carries this `reason`."""
        for track_id in sorted(self._known.difference(kept)):
            self._forget(track_id)
            if track_id not in self.visits:
                continue
            if self.visits[track_id].is_public:
                event = self._leave(track_id, time)
                event.details["reason"] = reason
                yield event
            else:
                yield self._uncount(track_id, time)

    def prolong_visits(self) -> None:
        """Extend each visit to the last time that its object was present. Call this only while nothing moves."""
        for visit in self.visits.values():
            visit.until = max(visit.until, visit.track.last_present)

    def restore(self, visit: Visit) -> None:
        """Continue a visit that an earlier run left open."""
        self.visits[visit.track.id] = visit
        self._known.add(visit.track.id)

    def count(self, time: float) -> AreaEvent:
        """Return an internal `count` event, which says how many objects are inside."""
        return AreaEvent("count", time, None, self._occupancy())

    def mark_on_disk(self, visit: Visit, time: float) -> AreaEvent:
        """Record that this visit is in the scene memory, and return the internal `settle` event that says so."""
        visit.is_on_disk = True
        return AreaEvent("settle", time, visit.track, self._occupancy())

    def strokes(self) -> list[Stroke]:
        """Return the zone's outline, labelled with how many are inside."""
        colour = _OCCUPIED_COLOUR if self.visits else _EMPTY_COLOUR
        return [Stroke(self.points, colour, f"{self.zone.name}: {len(self.visits)}", is_closed=True)]

    def _has_entered(self, track: Track, time: float) -> bool:
        """Add this result to the evidence that the track is inside, and say whether there is now enough."""
        is_first_look = track.id not in self._known
        self._known.add(track.id)
        box = track.steady_box
        if not self.concerns(track.class_index) or self.depth(self.foot(box)) < 0:
            self._approaches.pop(track.id, None)
            return False
        if is_first_look and (track.is_settled or self.depth(self.foot(track.first_box)) >= 0):
            return True  # the sightings that earned its id are the evidence
        approach = self._approaches.setdefault(track.id, _Approach(time, self._previous_time))
        approach.results += 1
        needed = min(margin(box), self._widest_margin)
        if self.depth(self.foot(box, inset=needed + 1)) >= needed:
            return approach.results >= _ENTER_RESULTS or time - approach.outside_at >= _ENTER_SECONDS
        return time - approach.since >= _BORDER_SECONDS - TIME_ROUNDING

    def _enter(self, track: Track, time: float) -> AreaEvent:
        """Start a visit, and return its `enter`, or only a `count` if the object was there all along."""
        approach = self._approaches.pop(track.id, None)
        since = approach.since if approach else time
        visit = Visit(track, since, time, is_public=track.has_arrived)
        self.visits[track.id] = visit
        if not visit.is_public:
            return self.count(time)
        if track.has_moved:
            visit.moving_area = box_size(track.box) ** 2
        return AreaEvent("enter", since, track, self._occupancy())

    def _follow(self, visit: Visit, time: float) -> Iterator[AreaEvent]:
        """Yield the events of an open visit: a `dwell`, a `leave`, or an internal `move` for the alert rules.

        A `move` comes when the object starts to move, and again whenever its box has doubled in area.
        """
        track = visit.track
        if not track.has_moved:
            visit.moving_area = None
        elif visit.moving_area is None or box_size(track.box) ** 2 >= 2 * visit.moving_area:
            visit.moving_area = box_size(track.box) ** 2
            was_just_noticed = not visit.is_public and time - visit.since < SETTLE_SECONDS  # so it did come after all
            if not (visit.is_public or was_just_noticed):
                visit.has_dwelt = True  # a stay without an `enter` raises no `dwell` either
            visit.is_public = True
            visit.is_on_disk = False
            yield AreaEvent("enter" if was_just_noticed else "move", time, track, self._occupancy())
        box = track.steady_box
        depth = self.depth(self.foot(box))
        if depth >= 0 or depth >= -margin(box):
            visit.until = max(visit.until, track.last_present)
            if self._is_dwelling(visit):
                visit.has_dwelt = True
                yield self._stay_event("dwell", visit, time)
        elif time - visit.until >= _LEAVE_SECONDS:
            yield self._leave(track.id, time)

    def _is_dwelling(self, visit: Visit) -> bool:
        if self.zone.dwell is None or visit.has_dwelt or not visit.is_public:
            return False
        return visit.until - visit.since >= self.zone.dwell - TIME_ROUNDING

    def _leave(self, track_id: int, time: float) -> AreaEvent:
        return self._stay_event("leave", self.visits.pop(track_id), time)

    def _uncount(self, track_id: int, time: float) -> AreaEvent:
        """End a visit that never raised an event, and return the zone's new `count`."""
        del self.visits[track_id]
        return self.count(time)

    def _forget(self, track_id: int) -> None:
        self._known.remove(track_id)
        self._approaches.pop(track_id, None)

    def _stay_event(self, kind: EventType, visit: Visit, time: float) -> AreaEvent:
        details = self._occupancy()
        details["seconds"] = round(visit.until - visit.since, 3)
        return AreaEvent(kind, time, visit.track, details)

    def _occupancy(self) -> EventDetails:
        return {"zone": self.zone.name, "inside": len(self.visits)}
