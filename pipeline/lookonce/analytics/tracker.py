"""Gives the detections of one source lasting ids. It goes by timestamps, so gaps between frames do no harm."""

import itertools
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookonce.analytics.pairing import cheapest_pairs, near_pairs
from lookonce_engines.detections import NO_TRACK, Detections
from lookonce_engines.geometry import Floats, iou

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

_TRACK = np.dtype(
    [
        *((name, float, 2) for name in ("centre", "velocity", "sides", "origin")),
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
        self._time = 0.0

    @property
    def alive(self) -> set[int]:
        return set(self._tracks["id"].tolist())

    def forget(self) -> None:
        self._tracks = self._tracks[:0]

    def update(self, found: Detections, time: float) -> Detections:
        """An object gets its id once it has been seen enough to be believed."""
        ids, is_first = np.full(len(found), NO_TRACK), _is_first_of_its_place(found)
        ids[is_first] = self._update(found if is_first.all() else found[is_first], time)
        return replace(found, tracks=ids)

    def _update(self, found: Detections, time: float) -> NDArray[np.int64]:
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
        self._confirm()
        patience = np.where(tracks["id"] == NO_TRACK, _LOST_SECONDS_WITHOUT_ID, _LOST_SECONDS)
        self._tracks = tracks[(tracks["misses"] < _LEAST_MISSES) | (time - tracks["seen"] <= patience)]
        return np.asarray(tracks["id"][owners])

    def _advance(self, time: float) -> None:
        seconds, self._time = max(0, time - self._time), time
        self._tracks["centre"] += self._tracks["velocity"] * seconds
        transition = np.array(((1, 0, 0), (2 * seconds, 1, 0), (seconds**2, seconds, 1)))
        noise = _ACCELERATION * np.array((seconds**3 / 3, seconds**2 / 2, seconds))
        self._tracks["spread"] = self._tracks["spread"] @ transition + noise

    def _assign(self, centres: Floats, sides: Floats, found: Detections) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        tracks = self._tracks
        spread = tracks["spread"][:, 0] + _JITTER
        in_pixels = spread * tracks["sides"].prod(axis=1)
        rows, matches = near_pairs(tracks["centre"], np.sqrt(_NO_MATCH * in_pixels), centres)
        costs = np.square(tracks["centre"][rows] - centres[matches]).sum(axis=1) / in_pixels[rows]
        costs += np.square(np.log(tracks["sides"][rows] / sides[matches])).sum(axis=1) / _RESIZING
        costs += (2 * np.log(spread / _JITTER) + _NEW * (tracks["id"] == NO_TRACK))[rows]
        costs += _OTHER_CLASS * (tracks["label"][rows] != found.classes[matches]) + _WEAK * (1 - found.scores[matches])
        is_possible = costs < _NO_MATCH
        return cheapest_pairs(rows[is_possible], matches[is_possible], costs[is_possible], _NO_MATCH)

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
        for row in np.flatnonzero((tracks["id"] == NO_TRACK) & (tracks["hits"] > 1) & (tracks["misses"] == 0)).tolist():
            track = tracks[row]
            travelled = np.square(track["centre"] - track["origin"]).sum() > _TRAVELLED**2 * track["sides"].prod()
            is_fair = track["total_score"] >= _FAIR_MEAN_SCORE * track["hits"]
            if track["best_score"] >= _SURE_SCORE or ((travelled or is_fair) and track["hits"] >= _WEAK_HITS):
                track["id"] = next(self._ids)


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
