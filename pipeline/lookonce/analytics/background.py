"""Remembers how a fixed camera's picture looked lately, to tell what has come from what was there all along."""

import math
from collections import deque
from collections.abc import Iterable, Sequence
from typing import cast

import cv2
import numpy as np

from lookonce.analytics.appearance import grid_points
from lookonce.analytics.track import Box, next_tick
from lookonce.media.yuv import resized_grey
from lookonce_engines.core.geometry import Floats, Pixels, Size, place
from lookonce_engines.core.pictures import Picture

_LARGEST_THUMBNAIL = Size(480, 480)
_SNAPSHOT_SECONDS = 2.0
_SNAPSHOTS = 5  # together they span longer than a passer-by covers a place, and less than the light takes to change
HISTORY_SECONDS = _SNAPSHOTS * _SNAPSHOT_SECONDS

# A patch is a grid of samples over a box and a ring around it. The box's edges belong to the inner part, since an
# object of one plain colour has nothing else to be recognised by.
_RING = 0.27  # of the box's side
_STEPS = np.linspace(-_RING, 1 + _RING, 18, dtype=np.float32)
_PATCH_X = np.tile(_STEPS, len(_STEPS))
_PATCH_Y = np.repeat(_STEPS, len(_STEPS))
_IS_INNER = (np.abs(_PATCH_X - 0.5) < 0.6) & (np.abs(_PATCH_Y - 0.5) < 0.6)
PATCH_LENGTH = len(_PATCH_X)
_INNER = np.flatnonzero(_IS_INNER).reshape(math.isqrt(_IS_INNER.sum()), -1)
_EDGE_STARTS = np.concatenate((_INNER[:-1], _INNER[:, :-1]), axis=None)
_EDGE_ENDS = np.concatenate((_INNER[1:], _INNER[:, 1:]), axis=None)

_NOISE_LEVELS = 4  # of grey
_LEAST_ENERGY = 0.5 * len(_EDGE_STARTS)  # the energy of edges that are about two levels of grey high
_CHANGED_LEVELS = 15
UNCHANGED = 0.75  # a place whose likeness is higher holds the very thing that it held before


class Background:
    """Keeps small grey snapshots of the last ten seconds, and cuts patches out of them and out of the newest frame.

    A patch is a grid of grey levels over a box and the ring around it. Each snapshot also has a copy that shows what
    is behind the detected objects, since one of them may cover a place for longer than the snapshots reach back.
    """

    def __init__(self) -> None:
        self.snapshots: deque[Pixels] = deque(maxlen=_SNAPSHOTS)
        self._behind: deque[Pixels] = deque(maxlen=_SNAPSHOTS)  # those copies
        self.size: Size | None = None  # of the last picture
        self._picture: Picture | None = None
        self._thumbnail: Pixels | None = None
        self._snapshot_due = -np.inf

    @property
    def has_picture(self) -> bool:
        """Say whether there is a current frame, from which patches can be cut."""
        return self._picture is not None

    def begin_frame(self, picture: Picture | None) -> None:
        """Make this picture the current frame, until `end_frame` is called."""
        self._picture = picture
        if picture is not None:
            self.size = picture.size

    def end_frame(self, time: float, covered: Iterable[Box]) -> None:
        """Keep a snapshot if one is due, and let go of the picture. Objects have come to the `covered` places."""
        if self._picture is not None and time >= self._snapshot_due:
            self.snapshots.append(self._current_thumbnail())
            self._behind.append(self._without(covered))
            self._snapshot_due = next_tick(time, _SNAPSHOT_SECONDS)
        self._picture = None
        self._thumbnail = None

    def patches(self, boxes: Sequence[Box]) -> Floats:
        """Return the (n, PATCH_LENGTH) patches of these boxes in the current frame."""
        return np.asarray(self._cut([self._current_thumbnail()], boxes)[0])

    def familiarity(self, boxes: Sequence[Box]) -> list[float]:
        """Return the median `likeness` of each box's place to the snapshots, from -1 to 1, or 0 if there are none.

        If a place was covered, and is now `UNCHANGED` from before that, its likeness to that earlier look counts.
        """
        pairs = self.likenesses(boxes)
        return [max(lately, behind) if behind > UNCHANGED else lately for lately, behind in pairs]

    def likenesses(self, boxes: Sequence[Box]) -> list[tuple[float, float]]:
        """Return the median `likeness` of each box's place to the snapshots, and to what was behind the objects."""
        if self._picture is None or not self.snapshots or not boxes:
            return [(0.0, 0.0)] * len(boxes)
        patches = self._cut([self._current_thumbnail(), *self.snapshots, *self._behind], boxes)
        count = len(self.snapshots)
        likenesses = likeness(patches[1:], patches[0]).reshape(2, count, -1)
        lately, behind = np.sort(likenesses, axis=1)[:, count // 2].tolist()
        return list(zip(lately, behind, strict=True))

    def restore(self, snapshot: Pixels) -> None:
        """Begin with a snapshot that an earlier run took."""
        self.snapshots.extend([snapshot] * _SNAPSHOTS)
        self._behind.extend([snapshot] * _SNAPSHOTS)

    def clear(self) -> None:
        """Forget every snapshot."""
        self.snapshots.clear()
        self._behind.clear()

    def erase(self, box: Box) -> None:
        """Forget how this place looked, so that whatever is seen there next is new."""
        if self.size is None:
            return
        for snapshots in (self.snapshots, self._behind):
            for index in range(len(snapshots)):
                snapshot = snapshots[index].copy()  # another thread may be saving it
                snapshot[self._region_of(box, snapshot)] = 0
                snapshots[index] = snapshot

    def _without(self, covered: Iterable[Box]) -> Pixels:
        """Return the current thumbnail with the covered places as they looked before.

        They come from the oldest copy, which is about to be dropped. So the copies keep taking turns, and one that
        caught an object before it was tracked stays outvoted.
        """
        thumbnail = self._current_thumbnail()
        if not self._behind or self._behind[0].shape != thumbnail.shape:
            return thumbnail
        cleared = thumbnail.copy()
        for box in covered:
            region = self._region_of(box, thumbnail)
            cleared[region] = self._behind[0][region]
        return cleared

    def _region_of(self, box: Box, thumbnail: Pixels) -> tuple[slice, slice]:
        """Return the rows and the columns of a thumbnail from which this box's patch is cut."""
        assert self.size
        height, width = thumbnail.shape
        left, top, right, bottom = box
        return _span(top, bottom, height / self.size.height), _span(left, right, width / self.size.width)

    def _cut(self, thumbnails: Sequence[Pixels], boxes: Sequence[Box]) -> Floats:
        assert self.size
        xs, ys = grid_points(boxes, self.size, _PATCH_X, _PATCH_Y)
        return np.array([_interpolate(thumbnail, xs, ys) for thumbnail in thumbnails], np.float32)

    def _current_thumbnail(self) -> Pixels:
        """Return the frame's small grey copy, which most frames never need."""
        assert self._picture is not None
        if self._thumbnail is None:
            size = min(self._picture.size, place(self._picture.size, _LARGEST_THUMBNAIL, "fit").inner)
            # Blurring hides a sensor's noise and a camera's trembling.
            self._thumbnail = cast(Pixels, cv2.blur(resized_grey(self._picture, size), (3, 3)))
        return self._thumbnail


def _span(start: float, end: float, scale: float) -> slice:
    """Return the pixels of a thumbnail that one side of a box covers with its ring, and one more at each end."""
    ring = _RING * (end - start)
    return slice(max(0, int((start - ring) * scale) - 1), max(0, int((end + ring) * scale) + 2))


def _interpolate(pixels: Pixels, xs: Floats, ys: Floats) -> Pixels:
    """Return the grey levels at these points, which are (n, points) shares of the width and of the height."""
    height, width = pixels.shape
    levels = cv2.remap(pixels, xs * width - 0.5, ys * height - 0.5, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return cast(Pixels, levels)


def likeness(first: Floats, second: Floats) -> Floats:
    """Return how alike the inner parts of patches are, from -1 to 1, by the normalised correlation of their edges.

    A change of light hardly affects that. A patch without edges has a likeness near 0 to any other.
    """
    first = _edges(first)
    second = _edges(second)
    first_energy = np.maximum(_dot(first, first), _LEAST_ENERGY)
    second_energy = np.maximum(_dot(second, second), _LEAST_ENERGY)
    return np.asarray(_dot(first, second) / np.sqrt(first_energy * second_energy))


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("...i,...i->...", first, second))


def _edges(patches: Floats) -> Floats:
    """Return the steps between neighbouring samples. Strong ones are flattened, or one skyline would decide alone."""
    steps = patches.take(_EDGE_ENDS, axis=-1) - patches.take(_EDGE_STARTS, axis=-1)
    return np.asarray(steps / np.sqrt(np.abs(steps) + _NOISE_LEVELS))


def changed_surroundings(first: Floats, second: Floats) -> Floats:
    """Return the share of the ring around each box that differs between two patches."""
    return np.asarray((np.abs(first - second)[:, ~_IS_INNER] > _CHANGED_LEVELS).mean(axis=1))
