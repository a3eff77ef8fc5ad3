"""Saves a camera's settled objects and their visits, and gives them back to the next run."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lookonce.analytics.areas import AreaEvent, describe
from lookonce.analytics.memory import RememberedObject, RememberedVisit, SceneMemory
from lookonce.analytics.memory_store import MemoryStore
from lookonce.analytics.monitors import ZONE_CHANGED, Monitors
from lookonce.analytics.track import Track
from lookonce.analytics.tracker import MultiTracker
from lookonce.analytics.zones import Visit, ZoneMonitor
from lookonce_engines.core.geometry import Size

_CHECK_SECONDS = 0.5
_REFRESH_SECONDS = 60.0  # the pixels in the memory follow the light this often
_SPARE_IDS = 1000  # reserved in the memory, so that the run after a kill repeats no id
_RESTORED_VOTES = 20.0  # the weight of a remembered label: that of a few seconds of sure detections


class SceneKeeper:
    """Keeps one camera's scene memory in step with its tracker and zones. `now` is always on the source's clock."""

    def __init__(
        self, store: MemoryStore, path: Path, tracker: MultiTracker, monitors: Monitors, saves_picture: bool
    ) -> None:
        self._saves_picture = saves_picture
        self._store = store
        self._path = path
        self._tracker = tracker
        self._monitors = monitors
        self._clock_offset: float | None = None  # Unix time less the source's; None before the first frame
        self._saved: SceneMemory | None = None
        self._saved_state: object = None
        self._saved_visits: list[tuple[ZoneMonitor, Visit]] = []
        self._check_due = -math.inf
        self._refresh_due = -math.inf

    def restore(self, now: float, unix_now: float) -> Iterator[AreaEvent]:
        """Give the earlier run's objects and visits to the tracker and the zones. Call this at the first frame.

        It yields a `leave` for each visit that cannot continue because a setting has changed.
        """
        self._clock_offset = unix_now - now
        memory = self._store.load(self._path)
        if memory is None:
            return
        zones = {(each.zone.name, each.zone.points, each.zone.classes): each for each in self._monitors.zones}
        is_same_size = (memory.width, memory.height) == self._monitors.size
        inside = Counter(visit.zone for thing in memory.objects for visit in thing.visits)
        tracks = []
        for thing in {thing.id: thing for thing in memory.objects}.values():
            track = self._track_for(thing, now) if is_same_size else None
            if track:
                tracks.append(track)
            for visit in thing.visits:
                monitor = zones.get((visit.zone, visit.points, visit.classes))
                if track and monitor:
                    since = min(visit.since - self._clock_offset, now)
                    monitor.restore(Visit(track, since, now, visit.is_public, visit.has_dwelt, is_on_disk=True))
                    continue
                inside[visit.zone] -= 1
                if visit.is_public:
                    reason = ZONE_CHANGED if track else "the camera's settings were changed"
                    yield _leave_for(memory, thing, visit, now, inside[visit.zone], reason)
        next_id = max([memory.next_id, *(track.id + 1 for track in tracks)])
        self._tracker.restore(tracks, next_id, memory.background if is_same_size else None)

    def update(self, now: float, unix_now: float) -> list[AreaEvent]:
        """Save the scene if it has changed, and return the `settled_events` of the previous save."""
        self._clock_offset = unix_now - now
        if now < self._check_due:
            return []
        self._check_due = now + _CHECK_SECONDS
        events = self.settled_events(now)
        is_short_of_ids = self._saved is None or self._saved.next_id - self._tracker.next_id < _SPARE_IDS / 2
        if is_short_of_ids or now >= self._refresh_due or self._state() != self._saved_state:
            self._refresh_due = now + _REFRESH_SECONDS
            self.save()
        return events

    def save(self, is_final: bool = False) -> None:
        """Pass the settled objects and their visits to the store, unless the camera has never given a frame.

        Unless `is_final`, the memory also reserves further ids, in case this run is killed after using them.
        """
        if self._clock_offset is None:
            return
        tracker = self._tracker
        settled = self._settled_tracks()
        self._saved_state = self._state()
        self._saved_visits = [
            (monitor, monitor.visits[track.id])
            for monitor in self._monitors.zones
            for track in settled
            if track.id in monitor.visits
        ]
        self._saved = SceneMemory(
            saved_at=time.time(),
            width=self._monitors.size.width,
            height=self._monitors.size.height,
            next_id=tracker.next_id if is_final else tracker.next_id + _SPARE_IDS,
            objects=tuple(self._record_of(track, self._clock_offset) for track in settled),
            background=tracker.background.snapshots[-1] if self._saves_picture and not tracker.is_opening else None,
        )
        self._store.save(self._path, self._saved)

    def settled_events(self, now: float) -> list[AreaEvent]:
        """Return a `settle` for each saved visit whose object is still at rest, once that save has reached the disk.

        This internal event says that the visit needs no `leave` if the run ends or is killed.
        """
        if self._saved is None or self._store.written(self._path) is not self._saved:
            return []
        events = []
        for monitor, visit in self._saved_visits:
            is_open = monitor in self._monitors.zones and monitor.visits.get(visit.track.id) is visit
            if is_open and visit.track.is_settled and not visit.is_on_disk:
                events.append(monitor.mark_on_disk(visit, now))
        self._saved_visits = []
        return events

    def _settled_tracks(self) -> list[Track]:
        return [track for track in self._tracker.alive.values() if track.is_settled and track.patch is not None]

    def _state(self) -> object:
        """Return a value that changes whenever the memory must be written again."""
        settled = {track.id: (track.resting_since, track.class_index) for track in self._settled_tracks()}
        visits = [
            (monitor, track_id, visit.has_dwelt)
            for monitor in self._monitors.zones
            for track_id, visit in monitor.visits.items()
            if track_id in settled
        ]
        return settled, visits, self._tracker.is_opening

    def _record_of(self, track: Track, clock_offset: float) -> RememberedObject:
        assert track.patch is not None
        visits = []
        for monitor in self._monitors.zones:
            if visit := monitor.visits.get(track.id):
                record = RememberedVisit(
                    zone=monitor.zone.name,
                    points=monitor.zone.points,
                    classes=monitor.zone.classes,
                    since=visit.since + clock_offset,
                    is_public=visit.is_public,
                    has_dwelt=visit.has_dwelt,
                )
                visits.append(record)
        left, top, right, bottom = track.patch_box
        return RememberedObject(
            id=track.id,
            label=self._monitors.selection.names[track.class_index],
            score=track.score,
            box=(left, top, right, bottom),
            has_arrived=track.has_arrived,
            patch=track.patch,
            visits=tuple(visits),
        )

    def _track_for(self, thing: RememberedObject, now: float) -> Track | None:
        """Return a settled track for a remembered object, or None if this run does not look for it."""
        selection = self._monitors.selection
        if thing.label not in selection.names:
            return None
        class_index = selection.names.index(thing.label)
        is_wanted = selection.classes is None or class_index in selection.classes
        if not is_wanted or self._monitors.is_masked(thing.box, class_index):
            return None
        return Track(
            thing.box,
            class_index,
            now,
            score=thing.score,
            id=thing.id,
            votes={class_index: _RESTORED_VOTES},
            is_settled=True,
            has_arrived=thing.has_arrived,
            patch=thing.patch,
        )


def _leave_for(
    memory: SceneMemory, thing: RememberedObject, visit: RememberedVisit, now: float, inside: int, reason: str
) -> AreaEvent:
    """Return the `leave` of a remembered visit that cannot continue. `inside` is the zone's count afterwards."""
    details = describe(thing.id, thing.label, thing.score, thing.box, Size(memory.width, memory.height), moved=False)
    details["zone"] = visit.zone
    details["inside"] = inside
    details["seconds"] = round(max(0, memory.saved_at - visit.since), 3)
    details["reason"] = reason
    return AreaEvent("leave", now, None, details)
