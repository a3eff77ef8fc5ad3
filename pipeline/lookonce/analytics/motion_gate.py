"""Which frames of a source need the network. It looks only at pixels, so it never waits for a result."""

import math
from typing import Literal, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce.media.frames import Frame, LiveFrame
from lookonce.media.yuv import YuvPicture
from lookonce.settings.areas import Areas
from lookonce_engines.core.geometry import Pixels, Size, place

Need = Literal["none", "routine", "motion"]

_ROUTINE_SECONDS, _SPARE_SECONDS = 1.0, 0.1  # a camera asks early, since the network may be busy
_GRID = Size(96, 96)  # at most, in cells
_CELL = 4  # pixels of a thumbnail, whose mean is clear of a sensor's noise
_MOTION_SECONDS = 0.3  # between looks at motion that is being followed
_LEAST_CHANGE = 12  # levels of grey
_LEAST_CELLS = 3
_SOLID = np.ones((3, 3), np.uint8)  # someone who only sways changes a thinner outline than this
_FOLLOWED_SECONDS = 2.5  # a place where something moved is not news for so long
_REACH = np.ones((15, 15), np.uint8)  # nor are the cells around it


class MotionGate:
    """Each thumbnail is compared with the last that the network saw, so a slow change adds up."""

    def __init__(self, areas: Areas, rate: float | None = None) -> None:
        self._masks, self._least_gap = [mask.points for mask in areas.masks if not mask.classes], 1 / (rate or math.inf)
        self._examined_at = -math.inf
        self._latest = self._reference = self._changed = self._watched = self._unfollowed = np.zeros((0, 0), np.uint8)
        self._moved_at: NDArray[np.float64] = np.zeros((0, 0))

    def decide(self, frame: Frame) -> None:
        """For a file, whose frames can wait until the network is free."""
        frame.measured = self.need(frame) != "none"
        if frame.measured:
            self.examined(frame.time)

    def need(self, frame: Frame) -> Need:
        """It also gives the frame its thumbnail."""
        picture = cast(YuvPicture, frame.picture)
        grid = place(picture.size, _GRID, "fit").inner
        frame.thumbnail = picture.resized_plane(0, Size(_CELL * grid.width, _CELL * grid.height))
        cells = cast(Pixels, cv2.resize(frame.thumbnail, grid, interpolation=cv2.INTER_AREA))
        if cells.shape != self._reference.shape:
            self._start_over(cells)
        self._latest, waited = cells, frame.time - self._examined_at + 0.001  # timestamps are rounded
        self._changed = (cv2.absdiff(cells, self._reference) > _LEAST_CHANGE) & self._watched
        frame.has_changed = bool(self._changed.any())
        if waited < self._least_gap:
            return "none"
        if np.count_nonzero(self._changed & self._unfollowed) >= _LEAST_CELLS:
            return "motion"
        if waited >= _MOTION_SECONDS and np.count_nonzero(cv2.erode(self._changed, _SOLID)) >= _LEAST_CELLS:
            return "motion"
        routine = _ROUTINE_SECONDS - _SPARE_SECONDS * isinstance(frame, LiveFrame)
        return "routine" if waited + frame.duration > routine + 0.002 else "none"  # the next frame would be too late

    def examined(self, time: float) -> None:
        """The network got the frame that `need` was last asked about."""
        self._examined_at, self._reference = time, self._latest
        self._moved_at[self._changed > 0] = time
        is_recent = (self._moved_at > time - _FOLLOWED_SECONDS).astype(np.uint8)
        self._unfollowed = 1 - cast(Pixels, cv2.dilate(is_recent, _REACH))

    def _start_over(self, cells: Pixels) -> None:
        self._reference, self._examined_at = cells, -math.inf
        self._watched, self._moved_at = np.ones_like(cells), np.full(cells.shape, -math.inf)
        self._unfollowed = np.ones_like(cells)
        for points in self._masks:
            cv2.fillPoly(self._watched, [(np.array(points) * cells.shape[::-1] - 0.5).round().astype(np.int32)], (0,))
