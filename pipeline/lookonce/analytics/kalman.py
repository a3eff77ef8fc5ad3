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

_ACCELERATION_VARIANCE = np.square(_ACCELERATION)
_DRIFT_VARIANCE = np.square(_DRIFT)

# On a few rows, one product with a matrix is several times quicker than slicing columns and joining them again.
_CORNERS_TO_CENTRE_AND_SIDES = np.array(((0.5, 0, -1, 0), (0, 0.5, 0, -1), (0.5, 0, 1, 0), (0, 0.5, 0, 1)))
_CENTRE_AND_SIDES_TO_CORNERS = np.linalg.inv(_CORNERS_TO_CENTRE_AND_SIDES)
_TO_LOG_UNITS = np.array(((0.0, 0, 0, 0), (0, 0, 0, 0), (1, 1, 0, 0), (1, 1, 0, 0)))  # the log area twice, then zeros

_VALUE, _VELOCITY, _VARIANCE, _COVARIANCE, _VELOCITY_VARIANCE = range(5)


def to_measurements(boxes: Floats) -> Doubles:
    """Turn (n, 4) corners into (n, 4) rows of centre x, centre y, log width and log height."""
    measurements: Doubles = boxes.dot(_CORNERS_TO_CENTRE_AND_SIDES)
    measurements[:, 2:] = np.log(np.maximum(measurements[:, 2:], 1))
    return measurements


def to_boxes(measurements: Doubles) -> Doubles:
    """Turn what `to_measurements` returns back into corners."""
    centres_and_sides = measurements.copy()
    centres_and_sides[:, 2:] = np.exp(measurements[:, 2:])
    return np.asarray(centres_and_sides.dot(_CENTRE_AND_SIDES_TO_CORNERS))


def squared_units(measurements: Doubles) -> Doubles:
    """Return (n, 4) factors that turn variances in an object's own size into those of its measurement."""
    return np.asarray(np.exp(measurements.dot(_TO_LOG_UNITS)))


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

    @property
    def speeds(self) -> Doubles:
        """Return how fast each object moves, in its own sizes a second."""
        values = self.values
        velocities = self.velocities
        return np.asarray(np.hypot(velocities[:, 0], velocities[:, 1]) * np.exp(-0.5 * (values[:, 2] + values[:, 3])))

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
        acceleration = _ACCELERATION_VARIANCE * units + np.square(_SWERVE * velocity)
        value += velocity * (
            seconds if seconds <= 1 else (seconds, seconds, 1, 1)
        )  # nothing grows at one rate for long
        terms = np.array((variance, covariance, velocity_variance, acceleration, _DRIFT_VARIANCE * units))
        weights = np.array(
            (
                (1, 2 * seconds, seconds**2, seconds**3 / 3, seconds),  # of the terms, in the new variance
                (0, 1, seconds, seconds**2 / 2, 0),  # in the covariance
                (0, 0, 1, seconds, 0),  # in the velocity's variance
            )
        )
        self._state[_VARIANCE:] = weights.dot(terms.reshape(5, value.size)).reshape(3, *value.shape)

    def correct(self, rows: Rows, measurements: Doubles, variances: Doubles) -> None:
        """Update these rows with their detections."""
        state = self._state.take(rows, axis=1)
        value, velocity, variance, covariance, velocity_variance = state
        total = variance + variances
        surprise = (measurements - value) / total
        value += variance * surprise
        velocity += covariance * surprise
        velocity_variance -= np.square(covariance) / total
        state[_VARIANCE:_VELOCITY_VARIANCE] *= variances / total  # the variance and the covariance
        self._state[:, rows] = state

    def pass_on_motion(self, old_row: int, new_row: int) -> None:
        """Blend what the old row knows of its object's velocity into the new row, each by its certainty."""
        old, new = self._state[:, old_row, :2], self._state[:, new_row, :2]
        share = new[_VELOCITY_VARIANCE] / (new[_VELOCITY_VARIANCE] + old[_VELOCITY_VARIANCE])
        new[_VELOCITY] += share * (old[_VELOCITY] - new[_VELOCITY])

    def stop_growing(self, rows: Rows) -> None:
        """Stop predicting any change of size for these rows, whose objects are out of sight."""
        self._state[_VELOCITY, rows, 2:] = 0

    def hold(self, rows: Rows, measurements: Doubles) -> None:
        """Reset these rows to objects that stand still at these `measurements`."""
        units = squared_units(measurements)
        state = np.zeros((5, len(rows), 4))
        state[_VALUE] = measurements
        state[_VARIANCE] = np.square(_JITTER) * units
        state[_VELOCITY_VARIANCE] = _ACCELERATION_VARIANCE * units
        self._state[:, rows] = state
