"""Describes objects by their colours, so that the tracker can tell neighbours apart and recognise who comes back."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import ArrayLike

from lookonce.media.arrays import ArrayPicture, to_planes
from lookonce.media.yuv import YuvPicture
from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.core.pictures import Picture

# A box is sampled on a grid over its middle, since its sides are mostly background.
_ROWS = 16
_COLUMNS = 6
_GRID_X = np.tile(np.linspace(0.29, 0.71, _COLUMNS, dtype=np.float32), _ROWS)
_GRID_Y = np.repeat(np.linspace(0.08, 0.92, _ROWS, dtype=np.float32), _COLUMNS)

# The bins are narrow among dark and greyish colours, which most clothes and cars have.
_LUMA_BIN = np.digitize(np.arange(256), (30, 50, 80, 120, 170))
_CHROMA_BIN = np.digitize(np.arange(256) - 128, (-12, -3, 3, 12))
_CHROMA_BINS = 5
_BINS_OF_A_HALF = 6 * _CHROMA_BINS**2
_FIRST_BIN = np.where(_GRID_Y < 0.5, 0, _BINS_OF_A_HALF)  # a shirt is counted apart from the trousers
_BIN_STEPS = (_LUMA_BIN * _CHROMA_BINS**2, _CHROMA_BIN * _CHROMA_BINS, _CHROMA_BIN)

HISTOGRAM_LENGTH = 2 * _BINS_OF_A_HALF
_ROOT_OF_SHARE = np.sqrt(np.arange(len(_GRID_X) + 1, dtype=np.float32) / np.float32(len(_GRID_X)))  # by count
_NEAR_THE_EDGE = 1e-4  # as a share of a side: no sample lies further out


def colour_histograms(picture: Picture, boxes: Floats) -> Floats:
    """Return the square root of each box's colour histogram, as unit vectors of shape (n, HISTOGRAM_LENGTH)."""
    if not len(boxes):
        return np.zeros((0, HISTOGRAM_LENGTH), np.float32)
    xs, ys = grid_points(boxes, picture.size, _GRID_X, _GRID_Y)
    bins = _FIRST_BIN + HISTOGRAM_LENGTH * np.arange(len(boxes))[:, None]
    for steps, levels in zip(_BIN_STEPS, to_planes(_sample_bgr(picture, xs, ys)), strict=True):
        bins += steps.take(levels)
    counts = np.bincount(bins.ravel(), minlength=len(boxes) * HISTOGRAM_LENGTH)
    return np.asarray(_ROOT_OF_SHARE.take(counts).reshape(len(boxes), -1))


def colour_distances(first: Floats, second: Floats) -> Floats:
    """Return 1 minus the Bhattacharyya coefficient of each pair of rows: 0 for the same colours, NaN if unknown."""
    lengths = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    lengths[lengths == 0] = np.nan
    return np.asarray(1 - np.vecdot(first, second) / lengths)


def grid_points(boxes: ArrayLike, size: Size, grid_x: Floats, grid_y: Floats) -> tuple[Floats, Floats]:
    """Lay a grid over each box, and return the (n, points) x and y of its points as shares of the picture's sides."""
    left, top, right, bottom = np.divide(boxes, size * 2, dtype=np.float32).T[:, :, None]
    return left + (right - left) * grid_x, top + (bottom - top) * grid_y


def _sample(pixels: Pixels, xs: Floats, ys: Floats) -> Pixels:
    """Return the pixels at these points, which are (n, points) shares of the width and of the height."""
    height, width = pixels.shape[:2]
    rows = (ys * height).astype(np.intp)
    columns = (xs * width).astype(np.intp)
    if pixels.flags.c_contiguous:  # then one index will do, which is three times as quick
        return np.asarray(pixels.reshape(height * width, *pixels.shape[2:]).take(rows * width + columns, axis=0))
    return np.asarray(pixels[rows, columns])


def _sample_bgr(picture: Picture, xs: Floats, ys: Floats) -> Pixels:
    """Return the colours at these points. Of a video's frame, only those points are converted.

    The decoder's own levels would not do: their meaning depends on the video's range and matrix, and where a camera
    has saturated, they hold noise that is blacker than black or whiter than white.
    """
    xs = np.minimum(np.maximum(xs, _NEAR_THE_EDGE), 1 - _NEAR_THE_EDGE)
    ys = np.minimum(np.maximum(ys, _NEAR_THE_EDGE), 1 - _NEAR_THE_EDGE)
    if isinstance(picture, ArrayPicture) or not isinstance(picture, YuvPicture):
        return _sample(picture.bgr(), xs, ys)
    if picture.orientation.mirror:
        xs = 1 - xs
    if picture.orientation.flip:
        ys = 1 - ys
    if picture.orientation.transpose:
        xs, ys = ys, xs
    levels = cv2.merge([_sample(plane, xs, ys) for plane in picture.planes])
    return cast(Pixels, cv2.transform(levels, picture.colours.to_rgb[::-1]))
