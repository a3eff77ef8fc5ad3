"""Decides which detection belongs to which track. Every cost is -2 times the logarithm of a likelihood ratio."""

import numpy as np

from lookonce.analytics.appearance import colour_distances
from lookonce.analytics.kalman import Doubles, Mask, Rows
from lookonce.analytics.nearness import Pairs, near_pairs
from lookonce.analytics.observations import Observations
from lookonce.analytics.pairing import cheapest_pairs
from lookonce.analytics.track import Track
from lookonce.analytics.track_table import TrackTable
from lookonce_engines.core.detections import NO_TRACK
from lookonce_engines.core.geometry import Floats

_NO_MATCH = 20.0  # a pair that costs more is left apart
_OTHER_CLASS = 8.0  # for a detection of another class than the track's
_LOW_SCORE = 8.0  # for a detection that scores 0
_UNCONFIRMED = 6.0  # for a track without an id, so that those with one are preferred

_RECENT_SECONDS = 0.5  # a track that was seen longer ago is lost, and needs a detection of its own class
_WEAK_SECONDS = 0.25  # weak detections continue a track only this long after a strong one, or it could drift anywhere

_UNCERTAIN = 12.0  # the most that a track pays for the uncertainty of its place, however long it was out of sight
_WIDEST_SPREAD = 1.0  # in its own size: how far off its course a lost object is expected
_LEAST_SPREAD = 0.15  # in its own size: about the jitter of a weak detection
_STOPPED = 12.0  # the cost of standing where it was last seen, after having been on the move
_MOVING_SPEED = 0.15  # sizes a second

_SIZE_TAIL = 4.0  # degrees of freedom of Student's t: something in front can cut a box to any size
_WIDEST_SIZE_VARIANCE = 0.1

# Between boxes of one person, the colour distance is mostly under 0.3. Between two people it is mostly over 0.5.
_NEUTRAL_COLOUR_DISTANCE = 0.35
_COLOUR_WEIGHT = 60.0
_RECOLOURED = 12.0  # the most that colours cost an object that is not lost, since a lamp can change all of them

# These are for results that are far apart, between which an object may have gone anywhere.
_SPARSE_MISS = 3.0  # for each result that lacked the object
_TURNED = 14.0  # the cost of having gone another way at about the same speed

# A product with one of these adds up two of a measurement's four columns.
_PLACE = np.array((1.0, 1, 0, 0))
_SIZE = np.array((0.0, 0, 1, 1))


class Association:
    """Pairs the table's tracks with the detections of the result at `time`, by their motion, class and colours."""

    def __init__(self, table: TrackTable, time: float, is_sparse: bool) -> None:
        filters = table.filters
        self._filters = filters
        self._colours = table.colours
        self._is_sparse = is_sparse
        facts = np.array([_facts_of(track, time, is_sparse) for track in table.tracks], float).reshape(-1, 6)
        self._last_centres = facts[:, :2]
        self._classes = facts[:, 2]
        self._handicaps = facts[:, 3]
        self._is_lost = facts[:, 4] > 0
        self._refuses_weak = facts[:, 5] > 0
        values = filters.values
        self._areas = np.exp(values[:, 2] + values[:, 3])
        self._travelled = _larger(np.abs(values[:, :2] - self._last_centres))  # as predicted
        self._spreads = filters.variances[:, :2]
        if not is_sparse:
            self._spreads = np.minimum(self._spreads, _WIDEST_SPREAD**2 * self._areas[:, None])

    def pairs(self, seen: Observations) -> Pairs:
        """Return the likeliest set of pairs, as two arrays: the tracks' rows, and their detections' indices."""
        reaches = np.sqrt(_NO_MATCH * (_larger(self._spreads) + _LEAST_SPREAD**2 * self._areas))
        reaches += 2 * self._travelled if self._is_sparse else self._travelled  # it may have stopped, or turned back
        rows, columns = near_pairs(self._filters.values[:, :2], reaches, seen.measurements[:, :2])
        is_other_class = self._classes[rows] != seen.found.classes[columns]
        is_lost = self._is_lost[rows]
        measurements = seen.measurements.take(columns, axis=0)
        costs = self._motion_costs(rows, measurements, seen.variances.take(columns, axis=0), is_other_class)
        costs += _LOW_SCORE * (1 - seen.found.scores[columns])
        costs += _OTHER_CLASS * is_other_class
        costs[(is_other_class & is_lost) | (seen.is_weak[columns] & self._refuses_weak[rows])] = np.inf
        if seen.colours is not None:
            (hopeful,) = (costs < _NO_MATCH + _COLOUR_WEIGHT * _NEUTRAL_COLOUR_DISTANCE).nonzero()
            costs[hopeful] += self._colour_costs(rows[hopeful], seen.colours.take(columns[hopeful], axis=0))
        is_possible = costs < _NO_MATCH
        return cheapest_pairs(rows[is_possible], columns[is_possible], costs[is_possible], _NO_MATCH)

    def _motion_costs(self, rows: Rows, measurements: Doubles, noise: Doubles, is_other_class: Mask) -> Doubles:
        """Return the cost of each pair's change of place and of size."""
        size_variances = np.minimum(self._filters.variances[:, 2:], _WIDEST_SIZE_VARIANCE)
        variances = np.concatenate((self._spreads, size_variances), axis=1).take(rows, axis=0) + noise
        surprises = np.square(measurements - self._filters.values.take(rows, axis=0)) / variances
        uncertainty = np.log(variances / noise).dot(_PLACE)
        costs = surprises.dot(_PLACE) + np.minimum(uncertainty, _UNCERTAIN)
        if self._is_sparse:
            steps = self._squared_steps(rows, measurements)
            turning = _TURNED + steps / (np.square(self._travelled[rows]) + noise[:, 0])
            moving = np.minimum(costs, turning) + self._handicaps[rows]
            costs = np.minimum(self._staying_costs(rows, measurements, noise), np.where(is_other_class, np.inf, moving))
        else:
            if np.count_nonzero(self._is_lost):
                np.minimum(costs, self._staying_costs(rows, measurements, noise), out=costs, where=self._is_lost[rows])
            costs += self._handicaps[rows]
        resizing = (_SIZE_TAIL + 1) * np.log1p(surprises / _SIZE_TAIL).dot(_SIZE)
        return np.asarray(costs + resizing)

    def _staying_costs(self, rows: Rows, measurements: Doubles, noise: Doubles) -> Doubles:
        """Return the cost of each pair's change of place, if the object has stood where it was last seen."""
        was_moving = self._filters.speeds > _MOVING_SPEED
        return np.asarray(self._squared_steps(rows, measurements) / (2 * noise[:, 0]) + _STOPPED * was_moving[rows])

    def _squared_steps(self, rows: Rows, measurements: Doubles) -> Doubles:
        """Return the square of each detection's distance from where its track was last seen."""
        steps = measurements[:, :2] - self._last_centres[rows]
        return np.asarray(np.vecdot(steps, steps))

    def _colour_costs(self, rows: Rows, colours: Floats) -> Floats:
        """Return each pair's colour cost, which is negative for similar colours and zero if either's are unknown."""
        distances = colour_distances(self._colours.take(rows, axis=0), colours)
        costs = _COLOUR_WEIGHT * (distances - _NEUTRAL_COLOUR_DISTANCE)
        costs[np.isnan(costs)] = 0
        return np.asarray(np.minimum(costs, _RECOLOURED, out=costs, where=~self._is_lost[rows]))


def _facts_of(track: Track, time: float, is_sparse: bool) -> tuple[float, ...]:
    """Return the track's last centre, its class, its handicap, whether it is lost, and whether it refuses weak boxes.

    The handicap is a cost that the track pays for any move, whatever the detection.
    """
    left, top, right, bottom = track.box
    handicap = _SPARSE_MISS * track.misses if is_sparse else _UNCONFIRMED * (track.id == NO_TRACK)
    is_lost = track.misses > 0 and time - track.last_seen > _RECENT_SECONDS and not track.is_in_place
    was_just_hit = track.misses == 0 and track.last_hit == track.last_seen and not is_sparse
    refuses_weak = not was_just_hit and time - track.last_hit > _WEAK_SECONDS
    return (left + right) / 2, (top + bottom) / 2, track.class_index, handicap, is_lost, refuses_weak


def _larger(pairs: Doubles) -> Doubles:
    """Return the larger number in each row of an (n, 2) array, several times sooner than `max(axis=1)` does."""
    return np.maximum(pairs[:, 0], pairs[:, 1])
