"""Gives the detections of one source lasting ids. It goes by timestamps, so gaps between frames do no harm."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookonce.analytics.pairing import cheapest_pairs, near_pairs
from lookonce_engines.core.detections import NO_TRACK, Detections
from lookonce_engines.core.geometry import Floats, iou

_LOST_SECONDS, _LOST_SECONDS_WITHOUT_ID = 3, 0.3

# Distances are in an object's own size, the root of its area, so they suit every resolution. All are variances.
_JITTER = 0.1**2  # of a detected centre
_ACCELERATION = 0.3**2  # added to the velocity in a second
_FIRST_VELOCITY = 3.0**2
_RESIZING = 0.3**2  # of the logarithm of a side
_SIZE_GAIN = 0.5
_OTHER_CLASS, _WEAK, _NEW, _NO_MATCH = 8, 3, 6, 22  # costs, as -2 log likelihood
# A weak detection that stays where it is tends to be a post or a shadow. One that travels is real.
_SURE_SCORE, _FAIR_MEAN_SCORE, _TRAVELLED, _WEAK_HITS = 0.7, 0.6, 0.7, 3
_SAME_PLACE = 0.85  # IoU
_LEAST_MISSES = 2  # before a track is lost, however slow the network is

# Results further apart than this are sparse: an object may come and go between two, and its speed says little.
_SPARSE_SECONDS = 1.05
_SPARSE_MOVE, _SPARSE_MISS = 14, 3  # the costs of having moved, however long the gap, and of each result without it
_STOPPING = 12  # the cost of standing where it was last seen, for one that was on the move
_TURNING = 17  # the cost of having gone another way at about the same speed
_MOVING_SPEED = 0.15  # sizes a second

_TRACK = np.dtype(
    [
        *((name, float, 2) for name in ("centre", "velocity", "sides", "origin", "last_centre")),
        ("spread", float, 3),  # the Kalman filter's covariance for either axis: centre, both, velocity
        *((name, float) for name in ("seen", "best_score", "total_score")),
        *((name, int) for name in ("id", "label", "hits", "misses")),
    ]
)


class Tracker:
    """A constant-velocity Kalman filter for each object, and the likeliest assignment of detections to them."""

    def __init__(self) -> None:
        self._tracks: NDArray[Any] = np.zeros(0, _TRACK)
        self._ids = itertools.count(1)
        self._time: float | None = None
        self._latest: Detections | None = None  # the last result, and below, each of its objects' row in `_tracks`
        self._latest_rows = np.zeros(0, np.intp)
        self.is_sparse = False  # the last result came long after the one before it
        self.first_feet: dict[int, tuple[float, float]] = {}  # where those began that a sparse result just gave an id

    @property
    def alive(self) -> set[int]:
        return set(self._tracks["id"].tolist())

    def forget(self) -> None:
        self._tracks = self._tracks[:0]
        self._latest = None

    def confirm_before_gap(self, time: float) -> Detections | None:
        """Give ids to the last result's sure objects, if the next one comes too late for them to get a second look.

        Call it before `update`. It returns those objects, if there are any.
        """
        if self._latest is None or not self._is_long_until(time):
            return None
        waiting = self._tracks[self._latest_rows]
        is_late = (waiting["id"] == NO_TRACK) & (waiting["best_score"] >= _SURE_SCORE)
        if not is_late.any():
            return None
        ids = np.array([next(self._ids) for _ in range(is_late.sum())])
        self._tracks["id"][self._latest_rows[is_late]] = ids
        return replace(self._latest[is_late], tracks=ids)

    def _is_long_until(self, time: float) -> bool:
        return self._time is not None and time - self._time > _SPARSE_SECONDS

    def update(self, found: Detections, time: float) -> Detections:
        """An object gets its id once it has been seen enough to be believed."""
        ids, is_first = np.full(len(found), NO_TRACK), _is_first_of_its_place(found)
        ids[is_first] = self._update(found if is_first.all() else found[is_first], time)
        return replace(found, tracks=ids)

    def _update(self, found: Detections, time: float) -> NDArray[np.int64]:
        self.is_sparse = self._is_long_until(time)
        self._advance(time)
        centres, sides = (found.boxes[:, :2] + found.boxes[:, 2:]) / 2, found.boxes[:, 2:] - found.boxes[:, :2]
        sides = sides.clip(min=1)
        rows, matches = self._assign(centres, sides, found)
        self._correct(rows, centres[matches], sides[matches])

        owners = np.full(len(found), -1)
        owners[matches] = rows
        if len(new := np.flatnonzero(owners < 0)):
            born = np.zeros(len(new), _TRACK)
            born["centre"], born["origin"], born["sides"] = centres[new], centres[new], sides[new]
            born["spread"], born["id"] = (_JITTER, 0, _FIRST_VELOCITY), NO_TRACK
            owners[new] = len(self._tracks) + np.arange(len(new))
            self._tracks = np.concatenate((self._tracks, born))
        tracks = self._tracks
        tracks["misses"] += 1
        tracks["hits"][owners] += 1
        tracks["misses"][owners], tracks["seen"][owners], tracks["label"][owners] = 0, time, found.classes
        tracks["best_score"][owners] = np.maximum(tracks["best_score"][owners], found.scores)
        tracks["total_score"][owners] += found.scores
        tracks["last_centre"][owners] = centres
        self._confirm()
        patience = np.where(tracks["id"] == NO_TRACK, _LOST_SECONDS_WITHOUT_ID, _LOST_SECONDS)
        is_kept = (tracks["misses"] < _LEAST_MISSES) | (time - tracks["seen"] <= patience)
        self._tracks = tracks[is_kept]
        self._latest = found
        self._latest_rows = is_kept.cumsum()[owners] - 1
        return np.asarray(tracks["id"][owners])

    def _advance(self, time: float) -> None:
        seconds = 0 if self._time is None else max(0, time - self._time)
        self._time = time
        self._tracks["centre"] += self._tracks["velocity"] * seconds
        transition = np.array(((1, 0, 0), (2 * seconds, 1, 0), (seconds**2, seconds, 1)))
        noise = _ACCELERATION * np.array((seconds**3 / 3, seconds**2 / 2, seconds))
        self._tracks["spread"] = self._tracks["spread"] @ transition + noise

    def _assign(self, centres: Floats, sides: Floats, found: Detections) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        tracks = self._tracks
        spread = tracks["spread"][:, 0] + _JITTER
        in_pixels = spread * tracks["sides"].prod(axis=1)
        reaches = np.sqrt(_NO_MATCH * in_pixels)
        if self.is_sparse:  # it may have turned back
            reaches += 2 * np.abs(tracks["centre"] - tracks["last_centre"]).max(axis=1)
        rows, matches = near_pairs(tracks["centre"], reaches, centres)
        costs = np.square(tracks["centre"][rows] - centres[matches]).sum(axis=1) / in_pixels[rows]
        is_other_class = tracks["label"][rows] != found.classes[matches]
        if self.is_sparse:
            costs = self._sparse_costs(rows, centres[matches], costs, is_other_class)
        else:
            costs += (2 * np.log(spread / _JITTER) + _NEW * (tracks["id"] == NO_TRACK))[rows]
        costs += np.square(np.log(tracks["sides"][rows] / sides[matches])).sum(axis=1) / _RESIZING
        costs += _OTHER_CLASS * is_other_class + _WEAK * (1 - found.scores[matches])
        is_possible = costs < _NO_MATCH
        return cheapest_pairs(rows[is_possible], matches[is_possible], costs[is_possible], _NO_MATCH)

    def _sparse_costs(
        self, rows: NDArray[np.intp], centres: Floats, off_course: Floats, is_other_class: NDArray[np.bool_]
    ) -> Floats:
        """Return each pair's cost after a long gap: that of standing, going on or turning, whichever is least.

        The filter's own cost grows with the gap, until no match at all would be possible.
        """
        tracks = self._tracks[rows]
        areas = tracks["sides"].prod(axis=1)
        was_moving = np.square(tracks["velocity"]).sum(axis=1) > _MOVING_SPEED**2 * areas
        squared_step = np.square(tracks["last_centre"] - centres).sum(axis=1)
        squared_expected_step = np.square(tracks["last_centre"] - tracks["centre"]).sum(axis=1)
        staying = squared_step / (_JITTER * areas)
        staying[was_moving] += _STOPPING
        going_on = off_course + np.minimum(2 * np.log(1 + tracks["spread"][:, 0] / _JITTER), _SPARSE_MOVE)
        turning = _TURNING + squared_step / (squared_expected_step + _JITTER * areas)
        moving = np.minimum(going_on, turning) + _SPARSE_MISS * tracks["misses"]
        moving[is_other_class] = _NO_MATCH
        return np.asarray(np.minimum(staying, moving))

    def _correct(self, rows: NDArray[np.intp], centres: Floats, sides: Floats) -> None:
        matched = self._tracks[rows]
        spread, surprise = matched["spread"], centres - matched["centre"]
        gains = spread[:, :2] / (spread[:, :1] + _JITTER)
        matched["centre"] += gains[:, :1] * surprise
        matched["velocity"] += gains[:, 1:] * surprise
        matched["sides"] += _SIZE_GAIN * (sides - matched["sides"])
        spread -= gains[:, (0, 0, 1)] * spread[:, (0, 1, 1)]
        self._tracks[rows] = matched

    def _confirm(self) -> None:
        tracks = self._tracks
        self.first_feet = {}
        sure_hits, fair_hits = (1, 2) if self.is_sparse else (2, _WEAK_HITS)
        is_waiting = (tracks["id"] == NO_TRACK) & (tracks["hits"] >= sure_hits) & (tracks["misses"] == 0)
        for row in np.flatnonzero(is_waiting).tolist():
            track = tracks[row]
            travelled = np.square(track["centre"] - track["origin"]).sum() > _TRAVELLED**2 * track["sides"].prod()
            is_fair = track["total_score"] >= _FAIR_MEAN_SCORE * track["hits"] and track["hits"] >= fair_hits
            if track["best_score"] >= _SURE_SCORE or is_fair or (travelled and track["hits"] >= _WEAK_HITS):
                track["id"] = next(self._ids)
                if self.is_sparse:
                    x, y = track["origin"].tolist()
                    self.first_feet[int(track["id"])] = x, y + float(track["sides"][1]) / 2


def _is_first_of_its_place(found: Detections) -> NDArray[np.bool_]:
    """A van can be both a "car" and a "truck", and must be counted once."""
    is_first, classes = np.ones(len(found), bool), found.classes
    if len(set(classes.tolist())) > 1:
        low, high = found.boxes[:, :2], found.boxes[:, 2:]
        first, second = near_pairs(low, (1 / _SAME_PLACE - 1) * (high - low).max(axis=1), low)
        first, second = first[first < second], second[first < second]
        is_twin = (iou(found.boxes[first], found.boxes[second]) > _SAME_PLACE) & (classes[first] != classes[second])
        is_first[second[is_twin]] = False
    return is_first
