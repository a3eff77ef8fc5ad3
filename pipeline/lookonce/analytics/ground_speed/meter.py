"""Defines `SpeedMeter`, which maps the feet of tracked objects to the ground, and gives them their speeds."""

import itertools
import math
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np

from lookonce.analytics.ground_speed.fitting import LONGEST_WINDOW_SECONDS, speeds_around
from lookonce.analytics.ground_speed.paths import PathTable
from lookonce.analytics.kalman import Doubles
from lookonce.settings.ground import Ground, GroundSetting
from lookonce.settings.schema import Settings
from lookonce_engines.core.detections import NO_TRACK, Detections
from lookonce_engines.core.errors import InputError

_EDGE_SHARE = 0.012  # of the picture's side: a box that ends so near the edge may be cut by it
_RECOVERY_SECONDS = 0.25  # how long a steadied box stays wrong after the picture's edge has cut it
_FARTHEST = 1.5  # times as far from the camera as the farthest ground point; errors grow quickly beyond the points
# How far a box's foot is taken to be from the truth, at least.
_JITTER_PIXELS = 0.7
_JITTER_SHARE = 0.03  # of the box's size

_REFIT_SECONDS = 0.19  # between two fits for one object, which also keeps its label readable


class _MeterSettings(Settings):
    """Checks a program's `ground`, with the same messages as for a config's."""

    ground: GroundSetting


class _Fit(NamedTuple):
    """Holds the speed that was last fitted to one object's path."""

    speed: float
    time: float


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
        self._paths = PathTable()
        self._fits: dict[int, _Fit] = {}  # by track
        self._cut_at: dict[int, float] = {}  # when each of the recent tracks last had a box at the picture's edge
        self._time = -math.inf

    def update(self, found: Detections, time: float, size: tuple[int, int]) -> Detections:
        """Return the detections with their `speeds` in km/h, which are NaN where they are not known.

        `time` is in seconds, and `size` is the picture's width and height.
        """
        if found.tracks is None:
            raise InputError("Speeds need tracks. Give these detections to a Tracker first.")
        if time < self._time:  # another video has begun
            self._paths = PathTable()
            self._fits.clear()
            self._cut_at.clear()
        self._time = time
        tracks = found.tracks.tolist()
        self._add_positions(tracks, found.boxes.astype(np.float64), size)
        self._refit(tracks)
        speeds = [self._fits[track].speed if track in self._fits else math.nan for track in tracks]
        return replace(found, speeds=np.array(speeds, np.float32))

    def speed_at(self, track: int, time: float) -> float | None:
        """Return an object's speed in km/h around a recent moment, such as its crossing of a line, if that is known."""
        speed = self._speeds_around([track], time)[0] if track in self._paths else math.nan
        return None if math.isnan(speed) else round(speed, 1)

    def _add_positions(self, tracks: list[int], boxes: Doubles, size: tuple[int, int]) -> None:
        """Add the foot of each whole box that stands on the known ground to its path."""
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
        self._paths.add(self._time, [tracks[row] for row in rows.tolist()], np.hstack((metres, across, down)))

    def _refit(self, tracks: list[int]) -> None:
        """Forget the speeds that are no longer fresh, and fit one for each of these tracks that has none."""
        self._fits = {track: fit for track, fit in self._fits.items() if self._time - fit.time < _REFIT_SECONDS}
        if due := [track for track in tracks if track not in self._fits and track in self._paths]:
            for track, speed in zip(due, self._speeds_around(due, self._time), strict=True):
                self._fits[track] = _Fit(speed, self._time)

    def _speeds_around(self, tracks: list[int], time: float) -> list[float]:
        paths = self._paths.around(tracks, time, LONGEST_WINDOW_SECONDS)
        return list(speeds_around(paths, time).tolist())
