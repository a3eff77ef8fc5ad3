"""Gives the detections of one source lasting ids. It goes by timestamps, so gaps between frames do no harm."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lookonce.analytics.appearance import HISTOGRAM_LENGTH, colour_distances
from lookonce.analytics.association import Association
from lookonce.analytics.background import Background
from lookonce.analytics.confirmation import (
    SURE_SCORE,
    is_believable,
    predecessor_of,
    settled_at_the_start_of,
    without_duplicates,
)
from lookonce.analytics.kalman import KalmanFilters, Rows, jitter, to_boxes, to_measurements
from lookonce.analytics.kinds import is_living
from lookonce.analytics.observations import Observations, observe
from lookonce.analytics.stillness import Stillness
from lookonce.analytics.track import Track
from lookonce_engines.core.detections import NO_TRACK, Detections
from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.core.pictures import Picture

# How long a track lasts while nothing shows its object.
_HIDDEN_SECONDS = 6.0
_EXITED_SECONDS = 0.75  # it was last seen going out of the picture
_UNCONFIRMED_SECONDS = 0.5
_LEAST_MISSES = 2  # however slow the network is
_BORDER = 0.15  # of a box's side: nearer to the picture's border than this, it may be going out
_EXIT_REACH_SECONDS = 0.5  # or this near in time, since the network misses what is half out

_SETTING_OFF_SECONDS = 1.0  # a settled object that is missed may have set off, until its pixels or this long say not
_HANDOVER_HITS = 2  # before a new track may take over the id of an older one
_SPARSE_SECONDS = 1.05  # results further apart are sparse: an object may come and go between two

# What gets its id within this long, or this many results, was there when watching began.
_OPENING_SECONDS = 4.5
_OPENING_RESULTS = 3


# A track's colours are averaged over this long, or over a path of so many of its sizes, since the view of it changes.
_COLOUR_SECONDS = 3.0
_COLOUR_SIZES = 4.0
_OTHER_COLOURS = 0.45  # a colour distance that boxes of one person seldom reach


class Tracker:
    """Follows objects by their place, speed, size, class and colours.

    Pictures are optional. Without them, colours play no part and a still object lasts only while it is detected.
    """

    def __init__(self, conf: float = 0.0) -> None:
        """Make a tracker for which detections that score `conf` or less are weak: they only continue a track."""
        self.conf = conf
        self.background = Background()
        self.next_id = 1
        self.alive: dict[int, Track] = {}  # the tracks that have an id
        self.visible: list[Track] = []  # those of them that the last result showed
        self.is_sparse = False  # the last result came long after the one before it
        self._stillness = Stillness(self.background)
        self._tracks: list[Track] = []
        self._filters = KalmanFilters()  # one row for each track
        self._colours = np.zeros((0, HISTOGRAM_LENGTH), np.float32)  # the same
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
        association = Association(self._tracks, self._filters, self._colours, time, self.is_sparse)
        rows, columns = association.pairs(seen)
        self._learn(rows, columns, seen, seconds)
        boxes = self._steadied_boxes(rows, columns, seen, picture)
        owners = self._continue_tracks(rows, columns, seen, boxes, time)
        self._start_tracks(owners, seen, time)
        for column, class_index, score in seen.other_classes:
            if column in owners:
                owners[column].vote(class_index, score)
        self._confirm(owners, found.names, time)
        self._stillness.check(self.alive.values(), time)
        self._handle_missed(time)
        self.background.end_frame(time)
        return self._result(seen, boxes, owners)

    def confirm_before_gap(self, time: float) -> list[Track]:
        """Give ids to the last result's sure objects, if the next one comes too late for them to get a second look.

        Call it before `update`. It returns those objects.
        """
        if not self._is_long_until(time):
            return []
        waiting = [track for track in self._tracks if track.id == NO_TRACK and track.misses == 0]
        late = without_duplicates([track for track in waiting if track.best_score >= SURE_SCORE], self.alive.values())
        for track in late:
            self._give_id(track)
        return late

    def interrupt(self) -> None:
        """Take note of a break in the video. Only settled objects are remembered through it."""
        for track in self.alive.values():
            if track.has_arrived and not track.is_settled:
                self.background.erase(track.box)  # if it is still there afterwards, it enters again
        self.keep_only(lambda track: track.is_settled and track.id != NO_TRACK)
        self._is_interrupted = True

    def clear(self) -> None:
        """Forget every object and the background, as if watching began now. Ids go on counting."""
        self.keep_only(lambda _: False)
        self.background.snapshots.clear()
        self._opening_ends = None
        self._opening_results_left = _OPENING_RESULTS

    def keep_only(self, is_wanted: Callable[[Track], bool]) -> None:
        """End all other tracks."""
        is_kept = np.array([is_wanted(track) for track in self._tracks], bool)
        self._tracks = [track for track in self._tracks if is_wanted(track)]
        self._filters.keep(is_kept)
        self._colours = self._colours[is_kept]
        self.alive = {track.id: track for track in self.alive.values() if is_wanted(track)}

    def restore(self, tracks: Sequence[Track], next_id: int, snapshot: Pixels | None) -> None:
        """Go on from an earlier run, with its settled objects. Without its background, watching begins anew."""
        measurements = to_measurements(np.array([track.box for track in tracks], np.float32).reshape(-1, 4))
        self._filters.add(measurements, jitter(measurements, np.ones(len(tracks), np.float32)))
        self._filters.hold(len(self._tracks) + np.arange(len(tracks)), measurements)
        self._colours = np.concatenate((self._colours, np.zeros((len(tracks), HISTOGRAM_LENGTH), np.float32)))
        self._tracks += tracks
        self.alive.update({track.id: track for track in tracks})
        self.next_id = next_id
        self._is_interrupted = True
        if snapshot is not None:
            self.background.restore(snapshot)
            self._opening_ends = -np.inf
            self._opening_results_left = 0

    def _is_long_until(self, time: float) -> bool:
        return self._time is not None and time - self._time > _SPARSE_SECONDS and not self._is_interrupted

    def _advance(self, time: float) -> float:
        """Predict every track for this time, and return the seconds since the last result."""
        self.is_sparse = self._is_long_until(time)
        seconds = 0.0 if self._time is None or self._is_interrupted else max(0.0, time - self._time)
        self._time = time
        if self._opening_ends is None:
            self._opening_ends = time + _OPENING_SECONDS
        self._opening_results_left -= 1
        self._filters.predict(seconds)
        for track in self._tracks:
            if self._is_interrupted:
                track.await_verification(time)
            track.misses += 1
            track.results += 1
        self._is_interrupted = False
        return seconds

    def _learn(self, rows: Rows, columns: Rows, seen: Observations, seconds: float) -> None:
        """Update the matched tracks' filters and colours. A doubtful box is often on two objects, and counts less."""
        self._filters.correct(rows, seen.measurements[columns], seen.variances[columns])
        rates = 1 / _COLOUR_SECONDS + self._filters.speeds(rows) / _COLOUR_SIZES
        gains = (np.minimum(seconds * rates, 0.5) * np.square(seen.found.scores[columns]))[:, None]
        colours = self._colours[rows]
        self._colours[rows] = colours + gains * (seen.colours[columns] - colours)

    def _steadied_boxes(self, rows: Rows, columns: Rows, seen: Observations, picture: Picture | None) -> Floats:
        """Return the detections' boxes, with the filters' estimates for those that have a track."""
        boxes = seen.found.boxes.copy()
        boxes[columns] = to_boxes(self._filters.values[rows])
        boxes = boxes.clip(0, np.array(picture.size * 2, np.float32) if picture else None)
        is_empty = (boxes[:, 2:] <= boxes[:, :2]).any(axis=1, keepdims=True)
        return np.where(is_empty, seen.found.boxes, boxes)

    def _continue_tracks(
        self, rows: Rows, columns: Rows, seen: Observations, boxes: Floats, time: float
    ) -> dict[int, Track]:
        """Give the matched tracks their detections, and return each detection's track by its row."""
        tracks = [self._tracks[row] for row in rows.tolist()]
        new_boxes = boxes[columns].tolist()
        mismatched = self._stillness.follow(tracks, new_boxes, time)
        scores = seen.found.scores.tolist()
        classes = seen.found.classes.tolist()
        are_weak = seen.is_weak.tolist()
        owners = {}
        for track, box, column in zip(tracks, new_boxes, columns.tolist(), strict=True):
            if track not in mismatched:
                track.see(box, scores[column], time, are_weak[column])
                track.vote(classes[column], scores[column])
                owners[column] = track
        return owners

    def _start_tracks(self, owners: dict[int, Track], seen: Observations, time: float) -> None:
        new = [column for column in np.flatnonzero(~seen.is_weak).tolist() if column not in owners]
        if not new:
            return
        for column in new:
            score = float(seen.found.scores[column])
            track = Track(seen.found.boxes[column].tolist(), int(seen.found.classes[column]), time, results=1)
            track.see(track.box, score, time, is_weak=False)
            track.vote(track.class_index, score)
            owners[column] = track
            self._tracks.append(track)
        self._filters.add(seen.measurements[new], seen.variances[new])
        self._colours = np.concatenate((self._colours, seen.colours[new]))

    def _confirm(self, owners: dict[int, Track], names: Sequence[str], time: float) -> None:
        """Give each detected track without an id that of the track that it continues, or a new one once it is due."""
        waiting = sorted(column for column, track in owners.items() if track.id == NO_TRACK)
        if not waiting:
            return
        missed = [track for track in self.alive.values() if track.misses]
        believed = []
        for column in waiting:
            track = owners[column]
            if predecessor := self._predecessor_of(track, missed, names):
                self._hand_over(predecessor, track)
                missed.remove(predecessor)
                owners[column] = predecessor
            elif is_believable(track, names, self.background, self.is_sparse):
                believed.append(track)
        believed = without_duplicates(believed, self.alive.values())
        if believed and not self.is_opening:
            self._stillness.judge_arrivals(believed, self.alive.values(), names, time)
        for track in believed:
            self._give_id(track)

    def _predecessor_of(self, track: Track, missed: Sequence[Track], names: Sequence[str]) -> Track | None:
        if track.hits < _HANDOVER_HITS:
            return None
        for other in settled_at_the_start_of(track, missed, names):
            # Someone in other clothes is someone else. A car's colours may date from hours ago, in other light.
            is_another = is_living(track.class_index, names) and self._differ_in_colour(track, other)
            if not is_another and not self._stillness.is_at_rest(other):  # it has set off, unseen at first
                return other
        return predecessor_of(track, missed, self.alive.values())

    def _differ_in_colour(self, first: Track, second: Track) -> bool:
        colours = self._colours[[self._tracks.index(first), self._tracks.index(second)]]
        return bool(colour_distances(colours[:1], colours[1:])[0] > _OTHER_COLOURS)

    def _hand_over(self, predecessor: Track, successor: Track) -> None:
        """Put the older track in the newer one's row, whose filters and colours suit the object as it is now."""
        predecessor.absorb(successor)
        old_row = self._tracks.index(predecessor)
        self._tracks[self._tracks.index(successor)] = predecessor
        self._tracks[old_row] = successor
        self.keep_only(lambda track: track is not successor)

    def _give_id(self, track: Track) -> None:
        track.id = self.next_id
        self.next_id += 1
        self.alive[track.id] = track

    def _handle_missed(self, time: float) -> None:
        """Hold settled objects in their places, and end the tracks that have been missed for too long."""
        missed = [row for row, track in enumerate(self._tracks) if track.misses]
        if not missed:
            return
        self._filters.stop_growing(np.array(missed))
        if settled := [row for row in missed if _is_held(self._tracks[row], time)]:
            boxes = np.array([self._tracks[row].resting_box for row in settled], np.float32)
            self._filters.hold(np.array(settled), to_measurements(boxes))
        if ended := {self._tracks[row] for row in missed if self._has_ended(row, time)}:
            self.keep_only(lambda track: track not in ended)

    def _has_ended(self, row: int, time: float) -> bool:
        track = self._tracks[row]
        if track.misses < _LEAST_MISSES:
            return False
        if track.id == NO_TRACK:
            return time - track.last_seen > _UNCONFIRMED_SECONDS
        absent = time - track.last_present
        size = self.background.size
        if absent > _EXITED_SECONDS and size and (track.has_moved or track.empty_looks):
            speed_x, speed_y = self._filters.velocities[row, :2].tolist()
            if _is_going_out(track, speed_x, speed_y, size):
                return True
        return absent > _HIDDEN_SECONDS

    def _result(self, seen: Observations, boxes: Floats, owners: dict[int, Track]) -> Detections:
        columns = sorted(column for column, track in owners.items() if track.id != NO_TRACK)
        self.visible = [owners[column] for column in columns]
        ids = np.full(len(boxes), NO_TRACK)
        ids[columns] = [track.id for track in self.visible]
        classes = seen.found.classes.copy()
        classes[columns] = [track.class_index for track in self.visible]
        has_id = ids != NO_TRACK
        boxes = np.where(has_id[:, None], boxes, seen.found.boxes)
        result = replace(seen.found, boxes=boxes, classes=classes, tracks=ids)
        is_shown = has_id | ~seen.is_weak
        return result if is_shown.all() else result[is_shown]


def _is_held(track: Track, time: float) -> bool:
    """Say whether a missed object is expected where it settled. At first it may have been missed as it set off."""
    return track.is_settled and (track.last_present > track.last_seen or time - track.last_seen > _SETTING_OFF_SECONDS)


def _is_going_out(track: Track, speed_x: float, speed_y: float, size: Size) -> bool:
    """Say whether the object was last seen heading out of the picture, and about to reach its border."""
    left, top, right, bottom = track.box
    if abs(speed_x) > abs(speed_y):
        gap = left if speed_x < 0 else size.width - right
        return gap < _BORDER * (right - left) + _EXIT_REACH_SECONDS * abs(speed_x)
    gap = top if speed_y < 0 else size.height - bottom
    return gap < _BORDER * (bottom - top) + _EXIT_REACH_SECONDS * abs(speed_y)
