"""Predicts where boxes will be, with one constant-velocity Kalman filter for each of a box's four numbers."""

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.geometry import Floats

Doubles = NDArray[np.float64]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

# Standard deviations. Those of the centre are in the object's own size, the root of its area, so that they suit every
# resolution. Those of the sides are of their logarithms.
_JITTER = np.array((0.08, 0.08, 0.17, 0.09))  # of a sure detection, as measured against ground truth
_WEAK_JITTER = 1.0  # a detection that scores 0 jitters by this much more, as a share
_ACCELERATION = np.array((0.45, 0.25, 0.05, 0.05))  # what a second adds to the velocity
_FIRST_VELOCITY = np.array((3.0, 3.0, 0.2, 0.2))  # in a second
_DRIFT = np.array((0.05, 0.05, 0.15, 0.08))  # what a second adds to the value itself, as when a leg swings
_SWERVE = 0.8  # of the speed, added to the velocity in a second: what comes closer fast also speeds up fast

_VALUE, _VELOCITY, _VARIANCE, _COVARIANCE, _VELOCITY_VARIANCE = range(5)


def to_measurements(boxes: Floats) -> Doubles:
    """Turn (n, 4) corners into (n, 4) rows of centre x, centre y, log width and log height."""
    corners = boxes.astype(np.float64)
    sides = np.maximum(corners[:, 2:] - corners[:, :2], 1)
    return np.concatenate(((corners[:, :2] + corners[:, 2:]) / 2, np.log(sides)), axis=1)


def to_boxes(measurements: Doubles) -> Doubles:
    """Turn what `to_measurements` returns back into corners."""
    halves = np.exp(measurements[:, 2:]) / 2
    return np.concatenate((measurements[:, :2] - halves, measurements[:, :2] + halves), axis=1)


def squared_units(measurements: Doubles) -> Doubles:
    """Return (n, 4) factors that turn variances in an object's own size into those of its measurement."""
    units = np.ones_like(measurements)
    units[:, :2] = np.exp(measurements[:, 2:3] + measurements[:, 3:4])
    return units


def jitter(measurements: Doubles, scores: Floats) -> Doubles:
    """Return the (n, 4) variances of detections with these scores."""
    deviations = _JITTER * (1 + _WEAK_JITTER * (1 - scores[:, None]))
    return np.asarray(np.square(deviations) * squared_units(measurements))


class KalmanFilters:
    """Holds one row of filters for each track, and updates all of them at once."""

    def __init__(self) -> None:
        self._state = np.zeros((5, 0, 4))

    @property
    def values(self) -> Doubles:
        """Return the (n, 4) estimates, in the form of `to_measurements`."""
        return np.asarray(self._state[_VALUE])

    @property
    def velocities(self) -> Doubles:
        """Return how much each estimate changes in a second."""
        return np.asarray(self._state[_VELOCITY])

    @property
    def variances(self) -> Doubles:
        """Return how uncertain each estimate is."""
        return np.asarray(self._state[_VARIANCE])

    def speeds(self, rows: Rows) -> Doubles:
        """Return how fast these objects move, in their own sizes a second."""
        x, y, _, _ = self.velocities[rows].T
        _, _, log_width, log_height = self.values[rows].T
        return np.asarray(np.hypot(x, y) * np.exp(-(log_width + log_height) / 2))

    def add(self, measurements: Doubles, variances: Doubles) -> None:
        """Append filters for objects that were seen for the first time."""
        added = np.zeros((5, len(measurements), 4))
        added[_VALUE] = measurements
        added[_VARIANCE] = variances
        added[_VELOCITY_VARIANCE] = np.square(_FIRST_VELOCITY) * squared_units(measurements)
        self._state = np.concatenate((self._state, added), axis=1)

    def keep(self, is_kept: Mask) -> None:
        """Drop the rows for which `is_kept` is false."""
        self._state = self._state[:, is_kept]

    def predict(self, seconds: float) -> None:
        """Advance every estimate by this many seconds."""
        value, velocity, variance, covariance, velocity_variance = self._state
        units = squared_units(value)
        acceleration = np.square(_ACCELERATION) * units + np.square(_SWERVE * velocity)
        value[:, :2] += velocity[:, :2] * seconds
        value[:, 2:] += velocity[:, 2:] * min(seconds, 1)  # nothing grows at one rate for long
        variance += seconds * (2 * covariance + seconds * (velocity_variance + seconds / 3 * acceleration))
        variance += seconds * np.square(_DRIFT) * units
        covariance += seconds * (velocity_variance + seconds / 2 * acceleration)
        velocity_variance += seconds * acceleration

    def correct(self, rows: Rows, measurements: Doubles, variances: Doubles) -> None:
        """Update these rows with their detections."""
        state = self._state[:, rows]
        value, velocity, variance, covariance, velocity_variance = state
        total = variance + variances
        surprise = (measurements - value) / total
        value += variance * surprise
        velocity += covariance * surprise
        velocity_variance -= np.square(covariance) / total
        covariance *= variances / total
        variance *= variances / total
        self._state[:, rows] = state

    def stop_growing(self, rows: Rows) -> None:
        """Stop predicting any change of size for these rows, whose objects are out of sight."""
        self._state[_VELOCITY, rows, 2:] = 0

    def hold(self, rows: Rows, measurements: Doubles) -> None:
        """Reset these rows to objects that stand still at these `measurements`."""
        units = squared_units(measurements)
        state = np.zeros((5, len(rows), 4))
        state[_VALUE] = measurements
        state[_VARIANCE] = np.square(_JITTER) * units
        state[_VELOCITY_VARIANCE] = np.square(_ACCELERATION) * units
        self._state[:, rows] = state
