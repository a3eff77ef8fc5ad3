"""Wraps a picture so that some regions are blurred. The sharp pixels of those regions are never handed out.

The work is done on a grid of cells over the picture, so it costs the same for any number of objects. Each blurred cell
has a level: level n keeps one value for every 2^n cells along each side.
"""

import functools
from collections.abc import Callable, Sequence
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray
from typing_extensions import override

from lookonce.media.yuv import Orientation, YuvPicture
from lookonce_engines.core.geometry import Floats, Pixels, Rectangle, Size, place
from lookonce_engines.core.pictures import Picture, StillPicture

# Returns the (n, 4) boxes to blur, as shares of the picture's width and height. It is given the picture, unblurred.
RegionFinder = Callable[[Picture], Floats]

WHOLE_PICTURE = np.array([[0, 0, 1, 1]], np.float32)
LOOK_AHEAD_SECONDS = 0.5  # an object is blurred for so long before it is first found, where frames can wait for that

_LARGEST_GRID = Size(240, 240)
_LEAST_LEVEL = 3  # the weakest blur, since a small box may show only a part of its object
_MOST_VALUES_ACROSS = 9  # the detail that a box keeps; a face that fills it needs about 16 to be recognised


def blurred(picture: Picture, find_regions: RegionFinder) -> Picture:
    """Return the picture with the regions blurred. Nothing is found, decoded or blurred until its pixels are read.

    If the picture is blurred already, these regions take the place of its own.
    """
    if isinstance(picture, _BlurredYuv | _BlurredStill):
        picture = picture.original
    if isinstance(picture, YuvPicture):
        return _BlurredYuv(picture, find_regions)
    return _BlurredStill(picture, find_regions)


class _BlurredYuv(YuvPicture):
    """Stands for a video frame, and has upright, blurred copies of its planes."""

    def __init__(self, original: YuvPicture, find_regions: RegionFinder) -> None:
        self._take_form_of(original)
        self.orientation = Orientation()
        self.original = original
        self._find_regions = find_regions
        self._blurred_planes: tuple[Pixels, ...] | None = None
        self._sharpest: YuvPicture | None = None

    @property
    @override
    def planes(self) -> tuple[Pixels, ...]:
        if self._blurred_planes is None:
            original = self.original
            upright = [original.orientation.upright(plane) for plane in original.planes]
            self._blurred_planes = tuple(_blur(upright, self._find_regions(original), self.size))
        return self._blurred_planes

    @property
    @override
    def is_held(self) -> bool:
        return self.original.is_held

    @override
    def sharpest(self) -> YuvPicture:
        if self._sharpest is None:
            sharpest = self.original.sharpest()
            if sharpest is self.original:
                return self
            self._sharpest = _BlurredYuv(sharpest, self._find_regions)
        return self._sharpest

    @override
    def bgr(self) -> Pixels:
        return self.sharpest()._converted(self.size, self.sharpest().colours.to_rgb[::-1])


class _BlurredStill:
    """Stands for a BGR picture, and has a blurred copy of its pixels."""

    def __init__(self, original: Picture, find_regions: RegionFinder) -> None:
        self.original = original
        self.size = original.size
        self.pixel_aspect = original.pixel_aspect
        self.is_photo = original.is_photo
        self._find_regions = find_regions

    @functools.cached_property
    def _blurred(self) -> StillPicture:
        (pixels,) = _blur([self.original.bgr()], self._find_regions(self.original), self.size)
        return StillPicture(pixels)

    def resized_rgb(self, size: Size, into: Pixels | None = None) -> Pixels:
        return self._blurred.resized_rgb(size, into)

    def bgr(self) -> Pixels:
        return self._blurred.bgr()

    def cropped(self, part: Rectangle) -> Picture:
        return self._blurred.cropped(part)


def covered_cells(regions: Floats, grid: Size) -> NDArray[np.bool_]:
    """Say for each cell of a grid over the picture whether any of the regions, given in shares, touches it."""
    corners = (regions * (grid * 2)).clip(0, grid * 2)
    left, top = np.floor(corners[:, :2]).astype(np.intp).T
    right, bottom = np.ceil(corners[:, 2:]).astype(np.intp).T
    # Each box marks only its four corners. Summing the marks from the top left then counts the boxes over each cell.
    marks = np.zeros((grid.height + 1, grid.width + 1), np.float32)
    for rows, columns, sign in ((top, left, 1), (top, right, -1), (bottom, left, -1), (bottom, right, 1)):
        np.add.at(marks, (rows, columns), np.float32(sign))
    return np.asarray(cv2.integral(marks)[1:-1, 1:-1] > 0)


def _cells_by_level(regions: Floats, grid: Size) -> list[Pixels]:
    """Return a mask of the cells to blur at `_LEAST_LEVEL` or more, and one for each higher level that is needed.

    The larger a region is, the higher is its level.
    """
    sides = (regions[:, 2:] - regions[:, :2]).clip(0, 1) * grid
    cells_a_value = np.sqrt(sides.prod(axis=1)) / _MOST_VALUES_ACROSS
    levels = np.ceil(np.log2(cells_a_value.clip(2**_LEAST_LEVEL)))
    needed = range(_LEAST_LEVEL, int(levels.max()) + 1)
    return [covered_cells(regions[levels >= level], grid).view(np.uint8) for level in needed]


def _blur(planes: Sequence[Pixels], regions: Floats, picture: Size) -> list[Pixels]:
    """Return copies of Y, U and V, or of one plane of BGR, with the regions blurred. With none, nothing is copied."""
    if not len(regions):
        return list(planes)
    grid = place(picture, _LARGEST_GRID, "fit").inner
    covered, *higher_levels = _cells_by_level(regions, grid)
    # The planes become one array's channels, since each call of OpenCV's has to win the GIL back.
    shrunk = cv2.merge([_on_grid(plane, grid) for plane in planes])
    for _ in range(_LEAST_LEVEL):
        shrunk = cv2.pyrDown(shrunk)
    cells = cv2.resize(shrunk, grid)  # also outside the regions, since enlarging mixes each cell with its neighbours
    for at_level in higher_levels:  # rising, so that the strongest blur wins where regions overlap
        shrunk = cv2.pyrDown(shrunk)
        cv2.copyTo(cv2.resize(shrunk, grid), at_level, cells)
    sizes = [Size(*plane.shape[1::-1]) for plane in planes]
    masks = {size: _enlarged(covered, size) for size in set(sizes)}
    cells_of_planes = cv2.split(cells) if len(planes) > 1 else [cells]
    results = [plane.copy() for plane in planes]
    for result, own_cells, size in zip(results, cells_of_planes, sizes, strict=True):
        cv2.copyTo(cv2.resize(own_cells, size), masks[size], result)
    return results


def _on_grid(plane: Pixels, grid: Size) -> Pixels:
    """Return a plane with one value for each cell. A large one is sampled twice as finely, against flicker."""
    if plane.shape[1] <= 2 * grid.width:
        return cast(Pixels, cv2.resize(plane, grid))
    return cast(Pixels, cv2.pyrDown(cv2.resize(plane, (2 * grid.width, 2 * grid.height))))


def _enlarged(mask: Pixels, size: Size) -> Pixels:
    """Turn a mask of cells into one of pixels. Rows are repeated here, which is five times as fast as OpenCV's way."""
    widened = cv2.resize(mask, (size.width, len(mask)), interpolation=cv2.INTER_NEAREST_EXACT)
    rows = (np.arange(size.height) + 0.5) * len(mask) / size.height
    return np.asarray(widened[rows.astype(np.intp)], np.uint8)
