"""Turns one source's frames into tracks and events, by connecting its tracker, its areas and its scene memory."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from lookonce.analytics.areas import AreaEvent, describe
from lookonce.analytics.ground_speed.meter import SpeedMeter
from lookonce.analytics.memory_store import MemoryStore
from lookonce.analytics.monitors import Monitors
from lookonce.analytics.optical_flow import move_with_flow
from lookonce.analytics.scene_keeper import SceneKeeper
from lookonce.analytics.track import Track
from lookonce.analytics.tracker import MultiTracker
from lookonce.analytics.trails import Trails
from lookonce.events.event import Event, EventDetails, new_event
from lookonce.media.arrays import AbsentPicture
from lookonce.media.frames import Frame, LiveFrame, Stroke
from lookonce.settings.areas import Areas
from lookonce.settings.ground import Ground
from lookonce_engines.core.detections import NO_TRACK, Detections
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.inference.nms import Selection

CAMERA_DOWN = "the camera is down"
RUN_ENDED = "the run has ended"

_WEAK_SHARE = 0.6  # of the confidence threshold
_WEAKEST_SCORE = 0.1  # below this, boxes are many and worthless


def with_weak_detections(selection: Selection) -> Selection:
    """Return the selection with a lower threshold, so that the tracker also gets weak detections."""
    if selection.tree:  # with a tree of classes, the threshold also chooses the label
        return selection
    return replace(selection, conf=min(selection.conf, max(_WEAK_SHARE * selection.conf, _WEAKEST_SCORE)))


class SourceAnalyzer:
    """Adds track ids, events and the lines to draw (strokes) to one source's frames, which must come in order."""

    def __init__(self, name: str, areas: Areas, selection: Selection, started_at: float | None = None) -> None:
        """Make the analyzer of the source `name`.

        `started_at` is the Unix time of a video's first frame. Without it, a video's events get the present time.
        """
        self._name = name
        self._tracker = MultiTracker(selection.conf)
        self._monitors = Monitors(areas, selection)
        self._trails = Trails()
        self._keeper: SceneKeeper | None = None
        self._meter: SpeedMeter | None = None
        self._outlines: list[Stroke] = []
        self._found = _no_detections(selection)  # in the last frame
        self._thumbnail: Pixels | None = None  # of the last frame, with --adaptive
        self._time = 0.0  # of the last frame
        self._measured_time = 0.0  # of the last frame that the network saw
        self._clock_offset = started_at  # Unix time less the source's
        self._has_begun = False
        self._is_paused = False  # the camera is down, and frames that are still under way must not start a visit

    @property
    def monitors(self) -> Monitors:
        """Return the zones and lines, with their visits and counts."""
        return self._monitors

    def remember_in(self, store: MemoryStore, path: Path, saves_picture: bool = True) -> None:
        """Save settled objects to this file, and start with those that it holds. Call this before the first frame.

        With `saves_picture`, the file also has a small grey picture of the scene, which is not blurred.
        """
        self._keeper = SceneKeeper(store, path, self._tracker, self._monitors, saves_picture)

    def measure_speeds_on(self, ground: Ground) -> None:
        """Give detections and crossings their speeds over this ground. Call this before the first frame."""
        self._meter = SpeedMeter(ground)

    def follow(self, frame: Frame) -> None:
        """Fill in the frame's tracks, events and lines to draw, and its boxes if the network did not see it."""
        events = self._fit_to(frame)
        if not frame.origin.is_video:
            found = self._monitors.unmasked(frame.detections)
            found = found[found.scores > self._tracker.conf]
            frame.detections = replace(found, tracks=np.full(len(found), NO_TRACK))
            return
        if frame.follows_quiet and self._tracker.prolong_last_result(frame.time):
            for monitor in self._monitors.zones:
                monitor.prolong_visits()
        if frame.measured:  # only then are there events, since a guess must not raise an alarm
            events += self._measure(frame)
            frame.leaves_tracker_idle = self._tracker.is_idle
        elif frame.has_changed and self._thumbnail is not None and frame.thumbnail is not None:
            self._found = move_with_flow(self._found, self._thumbnail, frame.thumbnail, frame.picture.size)
        self._thumbnail = frame.thumbnail
        frame.detections = self._found
        frame.events = events
        frame.strokes = self._outlines + self._trails.extend(self._found, self._tracker.alive, frame.time)

    def change_areas(self, areas: Areas) -> list[Event]:
        """Replace the zones, lines and masks, and return the events of the visits that this ends.

        Tracks are kept, and so are the visits and counts of unchanged areas.
        """
        if areas is self._monitors.areas:
            return []
        changes = self._monitors.rearrange(areas, self._monitors.size, self._time)
        self._tracker.keep_only(lambda track: not self._monitors.is_masked(track.steady_box, track.class_index))
        changes += self._monitors.cut_off(self._tracker.alive, self._time, "a mask was changed")
        self._outlines = self._monitors.strokes()
        return self._events_for(changes)

    def pause(self) -> list[Event]:
        """Record that the camera is down, and return a `leave` for each visit but those of settled objects."""
        self._is_paused = True
        return self._interrupt(CAMERA_DOWN)

    def resume(self) -> list[Event]:
        """Record that the camera is up, and return the events of any visits that the outage still has to end."""
        events = self._interrupt(CAMERA_DOWN) if self._is_paused else []  # for frames that came after the pause
        self._is_paused = False
        return events

    def end(self, reason: str) -> list[Event]:
        """Forget every object, and return the events that end their visits, with this `reason`."""
        self._tracker.clear()
        events = self._cut_off(reason)
        if self._keeper:
            self._keeper.save()
        return events

    def suspend(self) -> list[Event]:
        """End the visits at the end of a run, and return their events. Call `close` afterwards.

        With a scene memory, settled objects are saved for the next run instead, and their visits stay open.
        """
        if self._keeper is None:
            return self.end(RUN_ENDED)
        events = self._interrupt(RUN_ENDED)
        self._keeper.save(is_final=True)
        return events

    def close(self) -> list[Event]:
        """Return the run's last events. Call this after `suspend`, once the memory store has been closed.

        Each settled object gets a `settle` if its visit has reached the disk, and otherwise a `leave`.
        """
        changes = self._keeper.settled_events(self._time) if self._keeper else []
        for monitor in self._monitors.zones:
            on_disk = [track_id for track_id, visit in monitor.visits.items() if visit.is_on_disk]
            changes += monitor.cut_off(on_disk, self._time, RUN_ENDED)
        return self._events_for(changes)

    def _fit_to(self, frame: Frame) -> list[Event]:
        """Adopt the frame's time, size and classes, restore the scene memory at first, and return any events."""
        events = []
        size = frame.picture.size
        if size != self._monitors.size:
            if self._has_begun:
                events += self.end("the picture's size has changed")
            self._monitors.rearrange(self._monitors.areas, size, frame.time)
            self._outlines = self._monitors.strokes()
            self._tracker.background.size = size
        self._time = frame.time
        if isinstance(frame, LiveFrame):
            self._clock_offset = frame.captured_at - frame.time
            if not self._has_begun:
                events += self._take_over(frame)
        if frame.measured and frame.detections.names is not self._monitors.selection.names:
            self._monitors.set_classes(frame.detections.names, frame.detections.tree)
        self._has_begun = True
        return events

    def _take_over(self, frame: LiveFrame) -> list[Event]:
        """Restore what an earlier run has saved of this camera's scene, and return its events and each zone's count.

        Empty zones are counted too, since a killed run's last `leave` may have counted an object that was not saved.
        """
        changes = list(self._keeper.restore(frame.time, frame.captured_at)) if self._keeper else []
        changes += [monitor.count(frame.time) for monitor in self._monitors.zones]
        return self._events_for(changes)

    def _measure(self, frame: Frame) -> list[Event]:
        """Pass the detections of a frame that the network has examined to the tracker, and return the events."""
        tracker = self._tracker
        events = []
        late = tracker.confirm_before_gap(frame.time)
        if late and not self._is_paused:
            events += self._update_areas(late, late, self._measured_time)
        self._measured_time = frame.time
        picture = None if isinstance(frame.picture, AbsentPicture) else frame.picture
        unmasked = self._monitors.unmasked(frame.detections)
        tracker.bystanders.update(frame, self._monitors.selection, unmasked)
        self._found = tracker.update(unmasked, frame.time, picture)
        if self._meter:
            self._found = self._meter.update(self._found, frame.time, frame.picture.size)
        if self._is_paused:
            return events
        unseen = [track for track in tracker.alive.values() if track.is_settled and track.misses]
        events += self._update_areas(tracker.visible, tracker.visible + unseen, frame.time)
        if self._keeper and isinstance(frame, LiveFrame):
            events += self._events_for(self._keeper.update(frame.time, frame.captured_at))
        return events

    def _update_areas(self, visible: list[Track], present: list[Track], time: float) -> list[Event]:
        """Return the events of the zones and lines. `present` is the `visible` tracks and missed settled ones."""
        alive = self._tracker.alive.keys()
        changes: list[AreaEvent] = []
        for monitor in self._monitors.zones:
            changes += monitor.update(present, alive, time)
        for counter in self._monitors.lines:
            changes += counter.update(visible, alive, time, self._tracker.is_sparse)
        return self._events_for(changes)

    def _interrupt(self, reason: str) -> list[Event]:
        self._tracker.interrupt()
        return self._cut_off(reason)

    def _cut_off(self, reason: str) -> list[Event]:
        """End the visits of the objects that the tracker no longer has, and return their events."""
        self._found = _no_detections(self._monitors.selection)
        return self._events_for(self._monitors.cut_off(self._tracker.alive, self._time, reason))

    def _events_for(self, changes: Iterable[AreaEvent]) -> list[Event]:
        events = [self._event_for(change, self._monitors.size) for change in changes]
        if events:
            self._outlines = self._monitors.strokes()
        return events

    def _event_for(self, change: AreaEvent, size: Size) -> Event:
        at = None if self._clock_offset is None else change.time + self._clock_offset
        details: EventDetails = {"time": round(change.time, 6)}
        details.update(change.details)
        if track := change.track:
            label = self._monitors.selection.names[track.class_index]
            moved = track.has_moved or track.has_walked_in
            details.update(describe(track.id, label, track.score, track.box, size, moved))
            if self._meter and change.type == "cross":
                details["speed"] = self._meter.speed_at(track.id, change.time)
        return new_event(change.type, self._name, at, **details)


def _no_detections(selection: Selection) -> Detections:
    boxes = np.zeros((0, 4), np.float32)
    scores = np.zeros(0, np.float32)
    return Detections(boxes, scores, np.zeros(0, np.int32), selection.names, selection.tree, np.zeros(0, np.int64))
