"""Decides which detection belongs to which track. Every cost is -2 times the logarithm of a likelihood ratio."""

import numpy as np

from lookonce.analytics.appearance import colour_distances
from lookonce.analytics.kalman import Doubles, Mask, Rows
from lookonce.analytics.observations import Observations
from lookonce.analytics.pairing import Pairs, cheapest_pairs, near_pairs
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
_STOPPED = 12.0  # for standing where it was last seen, after having been on the move
_MOVING_SPEED = 0.15  # sizes a second

_SIZE_TAIL = 4.0  # degrees of freedom of Student's t: something in front can cut a box to any size
_WIDEST_SIZE_VARIANCE = 0.1

# Between boxes of one person, the colour distance is mostly under 0.3. Between two people it is mostly over 0.5.
_NEUTRAL_COLOUR_DISTANCE = 0.35
_COLOUR_WEIGHT = 60.0
_RECOLOURED = 12.0  # the most that colours cost an object that is not lost, since a lamp can change all of them

# These are for results that are far apart, between which an object may have gone anywhere.
_SPARSE_MISS = 3.0  # for each result that lacked the object
_TURNED = 14.0  # for having gone another way at about the same speed


class Association:
    """Pairs the table's tracks with the detections of the result at `time`, by their motion, class and colours."""

    def __init__(self, table: TrackTable, time: float, is_sparse: bool) -> None:
        tracks = table.tracks
        filters = table.filters
        self._filters = filters
        self._colours = table.colours
        self._is_sparse = is_sparse
        facts = [(*t.box, t.class_index, t.misses, t.id, t.last_seen, t.last_hit, t.is_in_place) for t in tracks]
        columns = np.array(facts).reshape(len(tracks), 10)
        self._classes, self._misses, ids, last_seen, last_hit, is_in_place = columns[:, 4:].T
        self._last_centres = (columns[:, :2] + columns[:, 2:4]) / 2
        self._is_unconfirmed = ids == NO_TRACK
        self._is_lost = (self._misses > 0) & (time - last_seen > _RECENT_SECONDS) & (is_in_place == 0)
        was_just_hit = (self._misses == 0) & (last_hit == last_seen) & (not is_sparse)
        self._takes_weak = was_just_hit | (time - last_hit <= _WEAK_SECONDS)
        self._areas = np.exp(filters.values[:, 2] + filters.values[:, 3])
        self._travelled = np.abs(filters.values[:, :2] - self._last_centres).max(axis=1)  # as predicted
        self._spreads = filters.variances[:, :2]
        if not is_sparse:
            self._spreads = np.minimum(self._spreads, _WIDEST_SPREAD**2 * self._areas[:, None])

    def pairs(self, seen: Observations) -> Pairs:
        """Return the likeliest set of pairs, as two arrays: the tracks' rows, and their detections' indices."""
        reaches = np.sqrt(_NO_MATCH * (self._spreads.max(axis=1) + _LEAST_SPREAD**2 * self._areas))
        reaches += 2 * self._travelled if self._is_sparse else self._travelled  # it may have stopped, or turned back
        rows, columns = near_pairs(self._filters.values[:, :2], reaches, seen.measurements[:, :2])
        is_other_class = self._classes[rows] != seen.found.classes[columns]
        costs = self._motion_costs(rows, seen.measurements[columns], seen.variances[columns], is_other_class)
        costs += _LOW_SCORE * (1 - seen.found.scores[columns])
        costs[is_other_class] += _OTHER_CLASS
        costs[is_other_class & self._is_lost[rows]] = np.inf
        costs[seen.is_weak[columns] & ~self._takes_weak[rows]] = np.inf
        hopeful = np.flatnonzero(costs < _NO_MATCH + _COLOUR_WEIGHT * _NEUTRAL_COLOUR_DISTANCE)
        costs[hopeful] += self._colour_costs(rows[hopeful], seen.colours[columns[hopeful]])
        is_possible = costs < _NO_MATCH
        return cheapest_pairs(rows[is_possible], columns[is_possible], costs[is_possible], _NO_MATCH)

    def _motion_costs(self, rows: Rows, measurements: Doubles, noise: Doubles, is_other_class: Mask) -> Doubles:
        """Return the cost of each pair's change of place and of size."""
        errors = np.square(measurements - self._filters.values[rows])
        spreads = self._spreads[rows] + noise[:, :2]
        uncertainty = np.log(spreads / noise[:, :2]).sum(axis=1)
        costs = (errors[:, :2] / spreads).sum(axis=1) + np.minimum(uncertainty, _UNCERTAIN)
        steps = np.square(measurements[:, :2] - self._last_centres[rows]).sum(axis=1)
        was_moving = np.square(self._filters.velocities[:, :2]).sum(axis=1) > _MOVING_SPEED**2 * self._areas
        staying = steps / (2 * noise[:, 0]) + np.where(was_moving[rows], _STOPPED, 0)
        if self._is_sparse:
            turning = _TURNED + steps / (np.square(self._travelled[rows]) + noise[:, 0])
            moving = np.minimum(costs, turning) + _SPARSE_MISS * self._misses[rows]
            costs = np.minimum(staying, np.where(is_other_class, np.inf, moving))
        else:
            costs = np.where(self._is_lost[rows], np.minimum(costs, staying), costs)
            costs[self._is_unconfirmed[rows]] += _UNCONFIRMED
        size_variances = np.minimum(self._filters.variances[rows, 2:], _WIDEST_SIZE_VARIANCE) + noise[:, 2:]
        resizing = (_SIZE_TAIL + 1) * np.log1p(errors[:, 2:] / size_variances / _SIZE_TAIL).sum(axis=1)
        return np.asarray(costs + resizing)

    def _colour_costs(self, rows: Rows, colours: Floats) -> Floats:
        """Return each pair's colour cost, which is negative for similar colours and zero if either's are unknown."""
        costs = _COLOUR_WEIGHT * (colour_distances(self._colours[rows], colours) - _NEUTRAL_COLOUR_DISTANCE)
        costs[np.isnan(costs)] = 0
        return np.where(self._is_lost[rows], costs, np.minimum(costs, _RECOLOURED))
