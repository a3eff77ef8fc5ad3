"""Fits speeds to the paths of many objects at once. Every array has a row for each object."""

import math

import numpy as np

from lookonce.analytics.ground_speed.paths import Paths, columns_around
from lookonce.analytics.kalman import Doubles, Mask, Rows

_KMH = 3.6  # in one metre a second

_WINDOWS_SECONDS = (1.0, 2.0, 4.0)  # the shortest that gives a precise speed is used, so that changes show soon
LONGEST_WINDOW_SECONDS = _WINDOWS_SECONDS[-1]
_LEAST_SECONDS = 0.3
_LEAST_POSITIONS = 3
_BREAK_SECONDS = 0.8  # a gap between positions is long if it lasts this long,
_BREAK_STEPS = 3  # and as long as this many usual gaps
_AGREEING_ERRORS = 3  # standard errors by which the speed of a longer window may differ
_OUTLIER_MEDIANS = 3.5  # a position that misses the line by so many times the median miss is left out
# The standard error of a speed that is precise, and of one that is still given, as shares of it.
_PRECISE_SHARE = 0.015
_USABLE_SHARE = 0.035
_STANDING_KMH = 2  # a speed that is surely below this is given, however large a share of it the error is


def speeds_around(paths: Paths, time: float) -> Doubles:
    """Return each object's speed in km/h around `time`, or NaN if its positions give no precise enough fit."""
    speeds = np.full(len(paths.is_known), np.nan)
    if len(paths.times) < _LEAST_POSITIONS:
        return speeds
    errors = np.full(len(speeds), np.inf)
    paths = paths._replace(is_known=_unbroken_around(paths, time))
    # An object without a position in the shortest window gets no speed, since it may have braked.
    is_undecided = np.asarray(paths.is_known[:, columns_around(paths.times, time, _WINDOWS_SECONDS[0])].any(axis=1))
    for seconds in _WINDOWS_SECONDS:
        (rows,) = is_undecided.nonzero()
        if not len(rows):
            break
        columns = columns_around(paths.times, time, seconds)
        rows = rows[_is_long_enough(paths.times[columns], paths.is_known[rows, columns])]
        longer_speeds, longer_errors = _fit_speeds(paths.part(rows, columns))
        has_changed = np.abs(longer_speeds - speeds[rows]) > _AGREEING_ERRORS * errors[rows]  # in this longer time
        is_better = ~has_changed & (longer_errors < errors[rows])
        speeds[rows[is_better]] = longer_speeds[is_better]
        errors[rows[is_better]] = longer_errors[is_better]
        is_undecided[rows[has_changed]] = False
        is_undecided[errors <= _PRECISE_SHARE * speeds] = False
    return np.where((errors <= _USABLE_SHARE * speeds) | (speeds + 2 * errors <= _STANDING_KMH), speeds, np.nan)


def _unbroken_around(paths: Paths, time: float) -> Mask:
    """Say which positions lie around `time`, up to any long gap. Beyond a gap, the id may belong to another object."""
    times, is_known, _ = paths
    latest_times = np.maximum.accumulate(np.where(is_known, times, -np.inf), axis=1)
    steps = times[1:] - latest_times[:, :-1]  # since the position before
    is_step = is_known[:, 1:] & np.isfinite(steps)
    is_break = is_step & (steps > _BREAK_SECONDS)
    if not is_break.any():
        return is_known
    is_break &= steps > _BREAK_STEPS * _medians(steps, is_step)[:, None]
    pieces = np.pad(is_break.cumsum(axis=1), ((0, 0), (1, 0)))  # the number of each position's unbroken piece
    nearest = np.where(is_known, np.abs(times - time), np.inf).argmin(axis=1, keepdims=True)
    return np.asarray(is_known & (pieces == np.take_along_axis(pieces, nearest, axis=1)))


def _is_long_enough(times: Doubles, is_known: Mask) -> Mask:
    """Say for each object whether it has enough positions for a fit, over a long enough time."""
    firsts, lasts = _ends_of(is_known)
    return np.asarray((is_known.sum(axis=1) >= _LEAST_POSITIONS) & (times[lasts] - times[firsts] >= _LEAST_SECONDS))


def _fit_speeds(paths: Paths) -> tuple[Doubles, Doubles]:
    """Return the speed of a steady motion along each path, and its standard error, both in km/h."""
    times = paths.times - paths.times[0]
    is_known = paths.is_known
    metres = paths.positions[:2]
    headings = _headings(metres, is_known)
    # Only jitter along the way changes the speed. Far away, a pixel down is many more metres than one across.
    variances = _along(headings, paths.positions[2:4]) ** 2 + _along(headings, paths.positions[4:]) ** 2
    weights = np.divide(1, variances, out=np.zeros_like(variances), where=is_known)
    _, misses, _ = _fit_lines(times, _along(headings, metres), weights)
    scaled_misses = np.abs(misses) * np.sqrt(weights)
    limits = _OUTLIER_MEDIANS * np.maximum(_medians(scaled_misses, is_known), 1)
    is_kept = is_known & (scaled_misses <= limits[:, None])
    weights *= is_kept
    velocities, misses, spreads = _fit_lines(times, metres, weights)
    scatters = np.vecdot(weights, _along(headings, misses) ** 2) / np.maximum(is_kept.sum(axis=1) - 2, 1)
    return _KMH * np.hypot(*velocities), _KMH * np.sqrt(np.maximum(scatters, 1) / spreads)


def _fit_lines(times: Doubles, metres: Doubles, weights: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    """Fit lines by weighted least squares. Return their velocities, each position's miss, and the times' spreads.

    `metres` is (objects, moments), or (2, objects, moments) for x and y.
    """
    shares = weights / weights.sum(axis=1, keepdims=True)
    times = times - np.vecdot(shares, times)[:, None]
    metres = metres - np.vecdot(shares, metres)[..., None]
    spreads = np.maximum(np.vecdot(weights, times**2), 1e-12)
    velocities = np.vecdot(weights * times, metres) / spreads
    return velocities, metres - velocities[..., None] * times, spreads


def _headings(metres: Doubles, is_known: Mask) -> Doubles:
    """Return the (2, objects) unit vectors from each path's first position to its last."""
    firsts, lasts = _ends_of(is_known)
    rows = np.arange(len(is_known))
    ways = metres[:, rows, lasts] - metres[:, rows, firsts]
    lengths = np.hypot(*ways)
    return np.asarray(np.divide(ways, lengths, out=np.full_like(ways, math.sqrt(0.5)), where=lengths > 0))


def _along(headings: Doubles, vectors: Doubles) -> Doubles:
    """Return how far each of the (2, objects, moments) vectors goes along its object's heading."""
    return np.asarray(headings[0, :, None] * vectors[0] + headings[1, :, None] * vectors[1])


def _ends_of(is_known: Mask) -> tuple[Rows, Rows]:
    """Return the columns of each object's first and last positions."""
    return is_known.argmax(axis=1), is_known.shape[1] - 1 - is_known[:, ::-1].argmax(axis=1)


def _medians(values: Doubles, is_known: Mask) -> Doubles:
    """Return the median of each row's known values, or infinity if it has none."""
    ordered = np.sort(np.where(is_known, values, np.inf), axis=1)
    counts = is_known.sum(axis=1)
    rows = np.arange(len(counts))
    return np.asarray((ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2)
