"""Everything that is remembered about one source between its frames."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lookonce.analytics.areas import LineCounter, PixelArea, Sighting, ZoneMonitor, feet
from lookonce.analytics.optical_flow import move_with_flow
from lookonce.analytics.tracker import Tracker
from lookonce.events.event import Event, new_event
from lookonce.media.drawing import class_colour
from lookonce.media.frames import Frame, LiveFrame, Stroke
from lookonce.settings.areas import WHOLE_PICTURE, Area, Areas, Point
from lookonce_engines.core.detections import NO_TRACK, Detections
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.inference.nms import Selection, class_numbers

_TRAIL_POINTS, _TRAIL_STEP_SECONDS = 20, 0.1


class SourceAnalyzer:
    def __init__(self, name: str, areas: Areas, selection: Selection) -> None:
        """Raises `InputError` if an area names a class that the model lacks."""

        def classes(area: Area) -> tuple[int, ...] | None:
            return class_numbers(area.classes, selection.names, selection.tree) if area.classes else None

        self._name, self._names, self._tracker = name, selection.names, Tracker()
        self._masks = [PixelArea(mask, classes(mask)) for mask in areas.masks]
        zones = [ZoneMonitor(zone, classes(zone)) for zone in areas.watched_zones]
        lines = [LineCounter(line, classes(line)) for line in areas.lines]
        self._areas: list[ZoneMonitor | LineCounter] = [*zones, *lines]
        self._drawn: list[ZoneMonitor | LineCounter] = [
            *(watch for watch in zones if watch.zone is not WHOLE_PICTURE),
            *lines,
        ]
        nothing = np.zeros((0, 4), np.float32), np.zeros(0, np.float32), np.zeros(0, np.int32)
        self._found = self._nothing = Detections(*nothing, selection.names, selection.tree, np.zeros(0, np.int64))
        self._size, self._time = Size(0, 0), 0.0
        self._measured_time = 0.0  # of the last frame that the network saw
        self._measured_at: float | None = None  # the same by the wall clock, for a camera
        self._thumbnail: Pixels | None = None
        self._trails: dict[int, deque[Point]] = {}
        self._trail_due = 0.0
        self._outlines: list[Stroke] = []
        self.is_paused = False  # its camera is down, and frames still under way must not start a visit

    def follow(self, frame: Frame) -> None:
        """Fills in the frame's tracks, events and strokes, and its boxes if the network did not see it."""
        events = self._resize(frame.picture.size) if frame.picture.size != self._size else []
        self._time = frame.time
        if not frame.origin.is_video:
            found = self._unmasked(frame.detections)
            frame.detections = replace(found, tracks=np.full(len(found), NO_TRACK))
            return
        if frame.measured:
            events += self._late_events(frame.time)
            self._measured_time = frame.time
            self._measured_at = frame.captured_at if isinstance(frame, LiveFrame) else None
            self._found = self._tracker.update(self._unmasked(frame.detections), frame.time)
        elif frame.has_changed and self._thumbnail is not None and frame.thumbnail is not None:
            self._found = move_with_flow(self._found, self._thumbnail, frame.thumbnail, self._size)
        self._thumbnail, sightings = frame.thumbnail, self._sightings(self._found)
        if frame.measured and not self.is_paused:  # a guess must not raise an alarm
            events += self._update_areas(sightings, frame.time, self._measured_at)
        frame.detections, frame.events = self._found, events
        frame.strokes = self._outlines + self._extend_trails(sightings)

    def end(self) -> list[Event]:
        """Whoever is still in a zone leaves it."""
        self._tracker.forget()
        self._found = self._nothing
        return self._update_areas([], self._time)

    def _resize(self, size: Size) -> list[Event]:
        events, self._size = self.end() if any(self._size) else [], size
        for region in (*self._masks, *self._areas):
            region.resize(size)
        self._redraw()
        return events

    def _unmasked(self, found: Detections) -> Detections:
        if not self._masks:
            return found
        objects = zip(found.classes.tolist(), feet(found, self._size).tolist(), strict=True)
        is_masked = [any(mask.concerns(kind) and mask.depth(at) >= 0 for mask in self._masks) for kind, at in objects]
        return found[~np.array(is_masked, bool)]

    def _late_events(self, time: float) -> list[Event]:
        """Return the events of the last result's objects that get their ids only now, since no other followed soon."""
        late = self._tracker.confirm_before_gap(time)
        if late is None or self.is_paused:
            return []
        return self._update_areas(self._sightings(late), self._measured_time, self._measured_at)

    def _sightings(self, found: Detections) -> list[Sighting]:
        assert found.tracks is not None
        columns = found.tracks, found.classes, found.scores, found.boxes, feet(found, self._size)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [
            Sighting(track, kind, score, box, foot, self._tracker.first_feet.get(track), self._tracker.is_sparse)
            for track, kind, score, box, foot in rows
            if track != NO_TRACK
        ]

    def _update_areas(self, sightings: Sequence[Sighting], time: float, at: float | None = None) -> list[Event]:
        alive = self._tracker.alive
        self._trails = {track: trail for track, trail in self._trails.items() if track in alive}
        events = [
            new_event(kind, self._name, at, time=round(time, 6), **facts, **self._describe(seen))
            for area in self._areas
            for kind, seen, facts in area.update(sightings, alive, time)
        ]
        if events:
            self._redraw()
        return events

    def _describe(self, seen: Sighting) -> dict[str, Any]:
        label, box = self._names[seen.class_index], [round(side, 2) for side in seen.box]
        return {"track": seen.track, "label": label, "score": round(seen.score, 4), "box": box}

    def _redraw(self) -> None:
        self._outlines = [stroke for area in self._drawn for stroke in area.strokes()]

    def _extend_trails(self, sightings: Sequence[Sighting]) -> list[Stroke]:
        if self._time >= self._trail_due:
            self._trail_due = self._time + _TRAIL_STEP_SECONDS - 0.001
            for seen in sightings:
                self._trails.setdefault(seen.track, deque(maxlen=_TRAIL_POINTS)).append(seen.foot)
        return [Stroke((*self._trails.get(s.track, ()), s.foot), class_colour(s.class_index)) for s in sightings]
