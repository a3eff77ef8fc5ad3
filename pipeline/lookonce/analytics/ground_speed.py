"""Measures how fast tracked objects move over flat ground, in km/h.

Each object's feet are mapped from the picture to the ground, and a straight line is fitted to its latest positions. A
speed is given only when the fit is sure of it.
"""

import itertools
import math
from collections import deque
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np

from lookonce.analytics.kalman import Doubles
from lookonce.settings.ground import Ground, GroundSetting
from lookonce.settings.schema import Settings
from lookonce_engines.core.detections import NO_TRACK, Detections
from lookonce_engines.core.errors import InputError

_KMH = 3.6  # in one metre a second
_EDGE_SHARE = 0.012  # of the picture's side: a box that ends so near the edge may be cut by it
_RECOVERY_SECONDS = 0.25  # how long a steadied box stays wrong after the picture's edge has cut it
_FARTHEST = 1.5  # times as far from the camera as the farthest ground point; errors grow quickly beyond the points
# How far a box's foot is taken to be from the truth, at least.
_JITTER_PIXELS = 0.7
_JITTER_SHARE = 0.03  # of the box's size

_WINDOWS_SECONDS = (1.0, 2.0, 4.0)  # the shortest that gives a precise speed is used, so that changes show soon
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

_REFIT_SECONDS = 0.19  # between two fits for one object, which also keeps its label readable
_KEPT_SECONDS = 12  # a crossing can be confirmed as late as when its track ends, 6 s after it was last seen


class _MeterSettings(Settings):
    """Checks a program's `ground`, with the same messages as for a config's."""

    ground: GroundSetting


@dataclass(slots=True)
class _Path:
    """Holds one object's latest positions, and the speed that was last fitted to them."""

    # Each has a time, x and y in metres, and by how many metres those move with the box's jitter across and down.
    positions: deque[tuple[float, ...]] = field(default_factory=deque)
    speed: float = math.nan
    fitted_at: float = -math.inf


class SpeedMeter:
    """Gives the tracked detections of one fixed camera their speeds over the ground.

    `ground` is as in a config: four `points` of the picture, with the metres between them.

        meter = SpeedMeter({"points": [[0.4, 0.3], [0.6, 0.3], [0.9, 0.9], [0.1, 0.9]], "width": 7, "length": 30})
        found = meter.update(tracked, seconds, (1280, 720))
    """

    def __init__(self, ground: Ground | dict[str, Any] | str) -> None:
        ground = _MeterSettings.combine({"ground": ground}).ground
        points = np.array(ground.points, np.float32)
        # OpenCV has no solution if the horizon passes through the origin, which the points' middle is safe from.
        middle = points.mean(axis=0)
        from_middle = cv2.getPerspectiveTransform(points - middle, np.array(ground.corners, np.float32))
        to_ground = from_middle @ np.array([[1, 0, -middle[0]], [0, 1, -middle[1]], [0, 0, 1]], float)
        # A point's third coordinate is then 1 at the farthest ground point, 1/2 at twice that distance, and negative
        # above the horizon.
        nearness = np.column_stack((points, np.ones(4))) @ to_ground[2]
        self._to_ground = to_ground / nearness[np.abs(nearness).argmin()]
        self._paths: dict[int, _Path] = {}
        self._cut_at: dict[int, float] = {}  # when each of the recent tracks last had a box at the picture's edge
        self._time = -math.inf

    def update(self, found: Detections, time: float, size: tuple[int, int]) -> Detections:
        """Return the detections with their `speeds` in km/h, which are NaN where they are not known.

        `time` is in seconds, and `size` is the picture's width and height.
        """
        if found.tracks is None:
            raise InputError("Speeds need tracks. Give these detections to a Tracker first.")
        if time < self._time:  # another video has begun
            self._paths.clear()
            self._cut_at.clear()
        self._time = time
        tracks = found.tracks.tolist()
        self._add_positions(tracks, found.boxes.astype(np.float64), size)
        return replace(found, speeds=np.array([self._latest_speed(track) for track in tracks], np.float32))

    def speed_at(self, track: int, time: float) -> float | None:
        """Return an object's speed in km/h around a recent moment, such as its crossing of a line, if that is known."""
        speed = _speed_around(self._paths[track], time) if track in self._paths else math.nan
        return None if math.isnan(speed) else round(speed, 1)

    def _add_positions(self, tracks: list[int], boxes: Doubles, size: tuple[int, int]) -> None:
        """Add the foot of each whole box that stands on the known ground to its path, and forget old positions."""
        shares = boxes / (*size, *size)
        is_at_edge = np.minimum(shares, 1 - shares).min(axis=1) < _EDGE_SHARE
        self._cut_at = {track: time for track, time in self._cut_at.items() if self._time - time < _RECOVERY_SECONDS}
        self._cut_at |= dict.fromkeys(itertools.compress(tracks, is_at_edge.tolist()), self._time)
        is_whole = np.array([track != NO_TRACK and track not in self._cut_at for track in tracks], bool)
        feet = np.column_stack(((shares[:, 0] + shares[:, 2]) / 2, shares[:, 3], np.ones(len(boxes))))
        mapped = feet @ self._to_ground.T
        rows = np.flatnonzero(is_whole & (mapped[:, 2] > 1 / _FARTHEST))
        nearness = mapped[rows, 2:]
        metres = mapped[rows, :2] / nearness
        box_sizes = np.sqrt(np.abs(np.prod(boxes[rows, 2:] - boxes[rows, :2], axis=1, keepdims=True)))
        jitter = np.maximum(_JITTER_SHARE * box_sizes, _JITTER_PIXELS)
        # These are the mapping's derivatives by the picture's x and y, times the jitter.
        across, down = (
            (self._to_ground[:2, axis] - metres * self._to_ground[2, axis]) / nearness * jitter / size[axis]
            for axis in (0, 1)
        )
        for row, position in zip(rows.tolist(), np.hstack((metres, across, down)).tolist(), strict=True):
            self._paths.setdefault(tracks[row], _Path()).positions.append((self._time, *position))
        for track, path in list(self._paths.items()):
            while path.positions and path.positions[0][0] < self._time - _KEPT_SECONDS:
                path.positions.popleft()
            if not path.positions:
                del self._paths[track]

    def _latest_speed(self, track: int) -> float:
        path = self._paths.get(track)
        if path is None:
            return math.nan
        if self._time - path.fitted_at >= _REFIT_SECONDS:
            path.speed = _speed_around(path, self._time)
            path.fitted_at = self._time
        return path.speed


def _speed_around(path: _Path, time: float) -> float:
    """Return the speed in km/h from the positions around `time`, or NaN if they give no precise enough fit."""
    nearby = [position for position in path.positions if abs(position[0] - time) <= _WINDOWS_SECONDS[-1]]
    if len(nearby) < _LEAST_POSITIONS:
        return math.nan
    positions = _unbroken_around(np.array(nearby), time)
    distances = np.abs(positions[:, 0] - time)
    if distances.min() > _WINDOWS_SECONDS[0]:  # it may have braked since
        return math.nan
    speed = math.nan
    error = math.inf
    for seconds in _WINDOWS_SECONDS:
        window = positions[distances <= seconds]
        if len(window) < _LEAST_POSITIONS or window[-1, 0] - window[0, 0] < _LEAST_SECONDS:
            continue
        longer_speed, longer_error = _fit_speed(window)
        if abs(longer_speed - speed) > _AGREEING_ERRORS * error:  # the speed has changed in this longer time
            break
        if longer_error < error:
            speed, error = longer_speed, longer_error
        if error <= _PRECISE_SHARE * speed:
            break
    return speed if error <= _USABLE_SHARE * speed or speed + 2 * error <= _STANDING_KMH else math.nan


def _unbroken_around(positions: Doubles, time: float) -> Doubles:
    """Return the positions around `time`, up to any long gap. Beyond a gap, the id may belong to another object."""
    steps = np.diff(positions[:, 0])
    breaks = np.flatnonzero(steps > max(_BREAK_SECONDS, _BREAK_STEPS * float(np.median(steps)))) + 1
    nearest = np.abs(positions[:, 0] - time).argmin()
    return np.split(positions, breaks)[np.searchsorted(breaks, nearest, "right")]


def _fit_speed(positions: Doubles) -> tuple[float, float]:
    """Return the speed of a steady motion through these positions, and its standard error, both in km/h."""
    times = positions[:, 0] - positions[0, 0]
    metres = positions[:, 1:3]
    heading = metres[-1] - metres[0]
    heading = heading / length if (length := np.linalg.norm(heading)) else np.full(2, math.sqrt(0.5))
    # Only jitter along the way changes the speed. Far away, a pixel down is many more metres than one across.
    weights = 1 / ((positions[:, 3:5] @ heading) ** 2 + (positions[:, 5:7] @ heading) ** 2)
    velocity, misses, _ = _fit_line(times, metres, weights)
    scaled_misses = np.abs(misses @ heading) * np.sqrt(weights)
    is_kept = scaled_misses <= _OUTLIER_MEDIANS * max(float(np.median(scaled_misses)), 1)
    weights = weights * is_kept
    velocity, misses, spread = _fit_line(times, metres, weights)
    scatter = weights @ (misses @ heading) ** 2 / max(int(is_kept.sum()) - 2, 1)
    return _KMH * float(np.linalg.norm(velocity)), _KMH * math.sqrt(max(scatter, 1) / spread)


def _fit_line(times: Doubles, metres: Doubles, weights: Doubles) -> tuple[Doubles, Doubles, float]:
    """Fit a line by weighted least squares. Return its velocity, each position's miss, and the spread of the times."""
    times = times - weights @ times / weights.sum()
    metres = metres - weights @ metres / weights.sum()
    spread = max(float(weights @ times**2), 1e-12)
    velocity = (weights * times) @ metres / spread
    return velocity, metres - np.outer(times, velocity), spread
