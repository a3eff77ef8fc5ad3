"""Finds small things that move in a fixed camera's picture."""

import math
from collections import deque
from functools import reduce
from typing import NamedTuple, cast

import cv2
import numpy as np

from lookonce.analytics.motion_gate import unmasked_cells
from lookonce.media.frames import TIME_ROUNDING
from lookonce.media.yuv import resized_grey
from lookonce.settings.areas import Areas
from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.core.pictures import Picture

_PIXELS_A_CELL = 4  # along each side; an object of 16 pixels, the least that a network can name, is 4 cells long
_MOST_CELLS_ACROSS = 960
_SNAPSHOT_SECONDS = 0.5
_SNAPSHOTS = 3
_LEAST_CHANGE = 14  # levels of grey
_LEAST_BLOB_CELLS = 6
_BLOB_REACH = np.ones((3, 3), np.uint8)  # joins a head and legs whose body has the colour of the ground
_MOST_MOVING_SHARE = 0.08  # of the picture; more is a camera that moves, a change of light, or a crowd nearby


class Motion(NamedTuple):
    """Says which cells of one frame show something that was not there a moment ago."""

    cells: Pixels  # 1 where something moves, and 0 elsewhere
    picture: Size

    def share_in(self, box: Floats) -> float:
        """Return the share of a box, given in the picture's pixels, in which something moves."""
        left, top, right, bottom = (box / self._cell_sides()).tolist()
        inside = self.cells[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
        return np.count_nonzero(inside) / max(inside.size, 1)

    def blobs(self) -> Floats:
        """Return the (n, 4) boxes of the separate things that move, or none if much of the picture does."""
        moving = cv2.countNonZero(self.cells)
        if not _LEAST_BLOB_CELLS <= moving <= _MOST_MOVING_SHARE * self.cells.size:
            return np.zeros((0, 4), np.float32)
        joined = cv2.morphologyEx(self.cells, cv2.MORPH_CLOSE, _BLOB_REACH)
        outlines, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        boxes = np.array([cv2.boundingRect(outline) for outline in outlines], np.float32).reshape(-1, 4)
        boxes = boxes[boxes[:, 2:].prod(axis=1) >= _LEAST_BLOB_CELLS]
        boxes[:, 2:] += boxes[:, :2]
        return np.asarray(boxes * self._cell_sides())

    def _cell_sides(self) -> Floats:
        return np.divide(self.picture * 2, self.cells.shape[::-1] * 2).astype(np.float32)


class MotionFinder:
    """Compares the frames of one source with a few snapshots of the last seconds.

    A cell moves if it is darker or brighter than in all of them. So an object leaves no trace where it was, and leaves,
    flicker and a trembling camera mostly stay within what the snapshots have seen.
    """

    def __init__(self, picture: Size, areas: Areas) -> None:
        """Make a finder for pictures of this size, which ignores motion under the masks."""
        cell = max(_PIXELS_A_CELL, max(picture) / _MOST_CELLS_ACROSS)
        self._grid = Size(math.ceil(picture.width / cell), math.ceil(picture.height / cell))
        self._is_watched = unmasked_cells(areas, self._grid[::-1]).view(np.uint8)
        self._snapshots: deque[Pixels] = deque(maxlen=_SNAPSHOTS + 1)
        self._snapshot_at = -math.inf

    def is_due(self, time: float) -> bool:
        """Say whether `motion_in` would keep a frame of this time as a snapshot."""
        return time - self._snapshot_at + TIME_ROUNDING >= _SNAPSHOT_SECONDS

    def motion_in(self, picture: Picture, time: float, may_keep: bool = True) -> Motion:
        """Return what moves in this frame. With `may_keep`, keep it as a snapshot if one is due."""
        grey = cast(Pixels, cv2.blur(resized_grey(picture, self._grid), (3, 3)))
        if may_keep and self.is_due(time):
            self._snapshots.append(grey)
            self._snapshot_at = time
        earlier = list(self._snapshots)[:-1] or [grey]  # since the newest, an object has hardly left its place
        darker = cv2.subtract(reduce(np.minimum, earlier), grey)
        brighter = cv2.subtract(grey, reduce(np.maximum, earlier))
        has_changed = np.maximum(darker, brighter) > _LEAST_CHANGE
        return Motion(has_changed & self._is_watched, picture.size)
