"""Gives the detections of one source lasting ids. It goes by timestamps, so gaps between frames do no harm.

For each frame, the tracker predicts its tracks (`kalman`), pairs them with the detections (`association`), gives ids to
the new tracks that have enough evidence (`confirmation`), checks still objects by their pixels (`stillness`), and ends
the tracks that have been missed for too long (`expiry`). The package's docstring defines the terms.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from lookonce.analytics.association import Association
from lookonce.analytics.background import Background
from lookonce.analytics.bystanders import Bystanders
from lookonce.analytics.confirmation import (
    SURE_SCORE,
    are_lifeless,
    has_enough_evidence,
    predecessor_of,
    settled_near_start_of,
    without_duplicates,
    without_rivals,
)
from lookonce.analytics.expiry import handle_missed
from lookonce.analytics.kalman import Rows, to_boxes
from lookonce.analytics.kinds import is_living
from lookonce.analytics.observations import Observations, observe
from lookonce.analytics.stillness import Stillness
from lookonce.analytics.track import Box, Track
from lookonce.analytics.track_table import TrackTable
from lookonce_engines.core.detections import NO_TRACK, Detections
from lookonce_engines.core.geometry import Pixels
from lookonce_engines.core.pictures import Picture

_HANDOVER_HITS = 2  # detections before a new track may take over the id of an older one
_SPARSE_SECONDS = 1.05  # results further apart are sparse: an object may come and go between two

# An object that gets its id within this long of the start, or this many results, was there when watching began.
_OPENING_SECONDS = 4.5
_OPENING_RESULTS = 3


class MultiTracker:
    """Follows objects by their place, speed, size, class and colours.

    Pictures are optional. Without them, colours play no part and a still object lasts only while it is detected.
    """

    def __init__(self, conf: float = 0.0) -> None:
        """Make a tracker for which detections that score `conf` or less are weak: they only continue a track."""
        self.conf = conf
        self.background = Background()
        self.bystanders = Bystanders()
        self.next_id = 1
        self.alive: dict[int, Track] = {}  # the tracks that have an id
        self.visible: list[Track] = []  # those of them that the last result showed
        self.is_sparse = False  # the last result came long after the one before it
        self.is_idle = False  # the last result left nothing to decide, unless the picture changes
        self._stillness = Stillness(self.background)
        self._table = TrackTable()
        self._time: float | None = None
        self._opening_ends: float | None = None
        self._opening_results_left = _OPENING_RESULTS
        self._is_interrupted = False

    @property
    def is_opening(self) -> bool:
        """Say whether watching has only just begun, so that whatever is found now was there from the start."""
        if self._opening_ends is None or self._time is None:
            return True
        return self._time <= self._opening_ends or self._opening_results_left >= 0

    def update(self, found: Detections, time: float, picture: Picture | None = None) -> Detections:
        """Take the detections of the frame at this time, and return them with their ids.

        An object that has an id gets its track's label and a steadied box. A second box on one object is left out, and
        so is a weak detection without an id.
        """
        seconds = self._advance(time)
        self.background.begin_frame(picture)
        seen = observe(found, self.conf, picture)
        association = Association(self._table, time, self.is_sparse)
        rows, columns = association.pairs(seen)
        self._table.correct(rows, seen, columns, seconds)
        boxes = self._steadied_boxes(rows, columns, seen)
        owners = self._continue_tracks(rows, columns, seen, boxes, time)
        self._start_tracks(owners, seen, time)
        for column, class_index, score in seen.other_classes:
            if column in owners:
                owners[column].vote(class_index, score)
        if not self.is_opening:
            self._stillness.recognise_background(owners.values(), time)
        self._confirm(owners, found.names, time)
        self._stillness.check(self.alive.values(), time)
        if ended := handle_missed(self._table, time, self.background.size):
            self.keep_only(lambda track: track not in ended)
        self.is_idle = self._has_nothing_to_decide(found.names, time)
        self.background.end_frame(time, self._covered_places())
        return self._result(seen, owners)

    def confirm_before_gap(self, time: float) -> list[Track]:
        """Give ids to the last result's high-scoring new objects if the result at `time` is sparse, and return them.

        Such objects may be gone before they can be detected a second time. Call this before `update`.
        """
        if not self._would_be_sparse(time):
            return []
        waiting = [track for track in self._table.tracks if track.id == NO_TRACK and track.misses == 0]
        late = without_duplicates([track for track in waiting if track.best_score >= SURE_SCORE], self.alive.values())
        for track in late:
            self._give_id(track)
        return late

    def prolong_last_result(self, time: float) -> bool:
        """Date the last result forward to just before `time`, since nothing has changed. Say whether that was needed.

        In a quiet scene the network runs seldom. Those gaps must neither make results sparse nor count as absences.
        """
        if self._time is None or not self._would_be_sparse(time):
            return False
        moved_to = time - _SPARSE_SECONDS / 2
        for track in self._table.tracks:
            track.prolong(self._time, moved_to)
        self._time = moved_to
        return True

    def interrupt(self) -> None:
        """Record a break in the video, such as a camera's outage, and end every track but those of settled objects."""
        for track in self.alive.values():
            if track.has_arrived and not track.is_settled:
                self.background.erase(track.box)  # so that it raises a new `enter` if it is still there afterwards
        self.keep_only(lambda track: track.is_settled and track.id != NO_TRACK)
        self._is_interrupted = True

    def clear(self) -> None:
        """Forget every object and the background, as if watching began now. Ids go on counting."""
        self.keep_only(lambda _: False)
        self.background.clear()
        self._opening_ends = None
        self._opening_results_left = _OPENING_RESULTS

    def keep_only(self, is_wanted: Callable[[Track], bool]) -> None:
        """End every track for which `is_wanted` is false."""
        self._table.keep_only(is_wanted)
        self.alive = {track.id: track for track in self.alive.values() if is_wanted(track)}

    def restore(self, tracks: Sequence[Track], next_id: int, snapshot: Pixels | None) -> None:
        """Continue an earlier run, with the `tracks` of its settled objects and a `snapshot` of its background.

        Without a snapshot, objects found in the next few seconds count as having been there when watching began.
        """
        self._table.add_at_rest(tracks)
        self.alive.update({track.id: track for track in tracks})
        self.next_id = next_id
        self._is_interrupted = True
        if snapshot is not None:
            self.background.restore(snapshot)
            self._opening_ends = -np.inf
            self._opening_results_left = 0

    def _would_be_sparse(self, time: float) -> bool:
        """Say whether a result at this time would be sparse. The gap of an outage does not count."""
        return self._time is not None and time - self._time > _SPARSE_SECONDS and not self._is_interrupted

    def _advance(self, time: float) -> float:
        """Predict every track for this time, and return the seconds since the last result."""
        self.is_sparse = self._would_be_sparse(time)
        seconds = 0.0 if self._time is None or self._is_interrupted else max(0.0, time - self._time)
        self._time = time
        if self._opening_ends is None:
            self._opening_ends = time + _OPENING_SECONDS
        self._opening_results_left -= 1
        self._table.filters.predict(seconds)
        for track in self._table.tracks:
            if self._is_interrupted:
                track.await_verification(time)
            track.misses += 1
            track.results += 1
        self._is_interrupted = False
        return seconds

    def _steadied_boxes(self, rows: Rows, columns: Rows, seen: Observations) -> list[Box]:
        """Return each pair's Kalman estimate or, if that has left the picture, its detection's own box."""
        estimates = np.maximum(to_boxes(self._table.filters.values.take(rows, axis=0)), 0)
        if size := self.background.size:
            estimates = np.minimum(estimates, size * 2)
        pairs = zip(estimates.astype(np.float32).tolist(), columns.tolist(), strict=True)
        return [
            box if box[0] < box[2] and box[1] < box[3] else seen.found.boxes[column].tolist() for box, column in pairs
        ]

    def _continue_tracks(
        self, rows: Rows, columns: Rows, seen: Observations, boxes: Sequence[Box], time: float
    ) -> dict[int, Track]:
        """Record each matched detection in its track, and return those tracks by their detections' indices."""
        tracks = [self._table.tracks[row] for row in rows.tolist()]
        mismatched = self._stillness.follow(tracks, boxes, seen.found.names, time)
        scores = seen.found.scores.tolist()
        classes = seen.found.classes.tolist()
        are_weak = seen.is_weak.tolist()
        owners = {}
        for track, box, column in zip(tracks, boxes, columns.tolist(), strict=True):
            if track not in mismatched:
                track.see(box, scores[column], time, are_weak[column])
                track.vote(classes[column], scores[column])
                owners[column] = track
        return owners

    def _start_tracks(self, owners: dict[int, Track], seen: Observations, time: float) -> None:
        """Start a track for each detection that is not weak and has none in `owners`, and add it to `owners`."""
        new = [column for column, is_weak in enumerate(seen.is_weak.tolist()) if not (is_weak or column in owners)]
        if not new:
            return
        for column in new:
            score = float(seen.found.scores[column])
            track = Track(seen.found.boxes[column].tolist(), int(seen.found.classes[column]), time, results=1)
            track.see(track.box, score, time, is_weak=False)
            track.vote(track.class_index, score)
            owners[column] = track
        tracks = [owners[column] for column in new]
        colours = None if seen.colours is None else seen.colours[new]
        self._table.add(tracks, seen.measurements[new], seen.variances[new], colours)

    def _confirm(self, owners: dict[int, Track], names: Sequence[str], time: float) -> None:
        """Give ids to the detected tracks that lack one.

        A track that continues a missed one takes over its id. Any other gets a new id once it has enough evidence.
        """
        waiting = sorted(column for column, track in owners.items() if track.id == NO_TRACK)
        if not waiting:
            return
        missed = [track for track in self.alive.values() if track.misses]
        confirmed = []
        for column in waiting:
            track = owners[column]
            if predecessor := self._predecessor_of(track, missed, names):
                self._table.merge(predecessor, track)
                missed.remove(predecessor)
                owners[column] = predecessor
            elif has_enough_evidence(track, names, self.background, self.is_sparse):
                confirmed.append(track)
        if not self.is_sparse:
            confirmed = without_rivals(confirmed, self._table)
        confirmed = without_duplicates(confirmed, self.alive.values())
        if confirmed and not self.is_opening:
            self._stillness.judge_arrivals(confirmed, self.alive.values(), names, time)
        for track in confirmed:
            self._give_id(track)

    def _predecessor_of(self, track: Track, missed: Sequence[Track], names: Sequence[str]) -> Track | None:
        """Return the `missed` track, settled or moving, whose object this new track shows, if there is one."""
        if track.hits < _HANDOVER_HITS:
            return None
        for other in settled_near_start_of(track, missed, names):
            # Someone in other clothes is someone else. A car's colours may date from hours ago, in other light.
            is_another = is_living(track.class_index, names) and self._table.differ_in_colour(track, other)
            if not is_another and not self._stillness.is_at_rest(other):  # it has set off, unseen at first
                return other
        predecessor = predecessor_of(track, missed, self.alive.values())
        return None if predecessor and self._stillness.stays_behind(predecessor, track.box) else predecessor

    def _has_nothing_to_decide(self, names: Sequence[str], time: float) -> bool:
        """Say whether every track has settled and was just found in its place, or else is a false detection."""
        undecided = [track for track in self._table.tracks if not (track.is_settled and track.last_present >= time)]
        return not self.is_opening and are_lifeless(undecided, names, self.background)

    def _covered_places(self) -> Iterator[Box]:
        """Yield the boxes of the objects that have come in front of the background."""
        yield from (track.box for track in self.alive.values() if track.has_arrived)
        yield from self.bystanders

    def _give_id(self, track: Track) -> None:
        track.id = self.next_id
        self.next_id += 1
        self.alive[track.id] = track

    def _result(self, seen: Observations, owners: dict[int, Track]) -> Detections:
        """Set `visible`, and return the detections with their tracks' ids, labels and boxes."""
        columns = sorted(column for column, track in owners.items() if track.id != NO_TRACK)
        self.visible = [owners[column] for column in columns]
        found = seen.found
        ids = [NO_TRACK] * len(found)
        classes = found.classes.tolist()
        boxes = found.boxes.tolist()
        for column, track in zip(columns, self.visible, strict=True):
            ids[column] = track.id
            classes[column] = track.class_index
            boxes[column] = track.box
        result = Detections(boxes, found.scores, np.array(classes, np.int32), found.names, found.tree, ids)
        if len(columns) == len(found):
            return result
        return result[(result.tracks != NO_TRACK) | ~seen.is_weak]
