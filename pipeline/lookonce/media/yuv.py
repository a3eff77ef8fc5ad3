"""Defines `YuvPicture`, a decoded frame that stays in its YUV planes and converts only the pixels that are read."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.geometry import Pixels, Rectangle, Size
from lookonce_engines.core.pictures import Picture

# The codes that H.273 gives to colour matrices, which FFmpeg shares.
BT709 = 1
UNSPECIFIED = 2
BT601 = 6
_FCC = 4
_SMPTE_240 = 7
_BT2020 = 9
# The shares of red and blue in Y, from the same standard. Any other matrix is taken for BT.601.
_LUMA_OF_RED_AND_BLUE = {
    BT601: (0.299, 0.114),
    BT709: (0.2126, 0.0722),
    _FCC: (0.30, 0.11),
    _SMPTE_240: (0.212, 0.087),
    _BT2020: (0.2627, 0.0593),
}
# OpenCV's code for each pair of (mirror, flip).
_FLIP_CODES = {(True, False): 1, (False, True): 0, (True, True): -1}


@dataclass(frozen=True)
class ColourSpace:
    """Says what a frame's Y, U and V values mean, in the codes of H.273."""

    matrix: int = BT601
    full_range: bool = False
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED

    @cached_property
    def from_rgb(self) -> NDArray[np.float64]:
        """Return the (3, 4) matrix that turns (r, g, b, 1) into (y, u, v)."""
        red, blue = _LUMA_OF_RED_AND_BLUE.get(self.matrix, _LUMA_OF_RED_AND_BLUE[BT601])
        y = np.array((red, 1 - red - blue, blue))
        u = ((0, 0, 1) - y) / (2 - 2 * blue)
        v = ((1, 0, 0) - y) / (2 - 2 * red)
        if self.full_range:
            return np.column_stack(((y, u, v), (0, 128, 128)))
        # In the limited range, Y goes from 16 to 235, and U and V from 16 to 240.
        return np.column_stack((np.array((219 * y, 224 * u, 224 * v)) / 255, (16, 128, 128)))

    @cached_property
    def to_rgb(self) -> NDArray[Any]:
        """Return the (3, 4) matrix that turns (y, u, v, 1) into (r, g, b)."""
        return np.linalg.inv(np.vstack((self.from_rgb, (0, 0, 0, 1))))[:3]


class Orientation(NamedTuple):
    """Lists the steps, in order, that turn a stored frame upright."""

    transpose: bool = False
    mirror: bool = False  # left and right
    flip: bool = False  # top and bottom

    def swapped(self, size: Size) -> Size:
        """Return the upright size for a stored one, or the stored size for an upright one."""
        return Size(size.height, size.width) if self.transpose else size

    def stored(self, part: Rectangle, upright_size: Size) -> Rectangle:
        """Return where a part of the upright picture lies in the stored one."""
        left, top, right, bottom = part
        if self.mirror:
            left, right = upright_size.width - right, upright_size.width - left
        if self.flip:
            top, bottom = upright_size.height - bottom, upright_size.height - top
        return Rectangle(top, left, bottom, right) if self.transpose else Rectangle(left, top, right, bottom)

    def upright(self, pixels: Any) -> Pixels:
        """Return the stored pixels turned upright. If they already are, they are not copied."""
        if self.transpose:
            pixels = cv2.transpose(pixels)
        if self.mirror or self.flip:
            pixels = cv2.flip(pixels, _FLIP_CODES[self.mirror, self.flip])
        return cast(Pixels, pixels)


class YuvPicture:
    """Holds a decoded frame in its three planes, and gives upright pixels of any size on demand."""

    is_photo = False

    def __init__(
        self, planes: tuple[Pixels, ...], colours: ColourSpace, orientation: Orientation, pixel_aspect: float
    ) -> None:
        height, width = planes[0].shape
        self.size = orientation.swapped(Size(width, height))  # when upright
        self.colours = colours
        self.orientation = orientation
        self.pixel_aspect = pixel_aspect  # a pixel's width over its height, when upright
        self._planes = planes

    def _take_form_of(self, other: "YuvPicture") -> None:
        """Copy everything but the planes from another picture. A subclass calls this in place of `__init__`."""
        self.size = other.size
        self.colours = other.colours
        self.orientation = other.orientation
        self.pixel_aspect = other.pixel_aspect

    @property
    def planes(self) -> tuple[Pixels, ...]:
        """Return Y, U and V, of which U and V may be smaller. They are the decoder's own memory, so never write."""
        return self._planes

    @property
    def is_held(self) -> bool:
        """Say whether the frame is still undecoded, so that it takes little memory and its pixels take time."""
        return False

    def sharpest(self) -> "YuvPicture":
        """Return the best picture of this moment, for a snapshot or a recording. Only a sub-stream has a better one."""
        return self

    def resized_rgb(self, size: Size, into: Pixels | None = None) -> Pixels:
        """Return the picture as (height, width, 3) RGB of this size, written `into` an array if one is given."""
        own = self.size
        # A picture that grows by more than half is converted first, while it has fewer pixels.
        if 3 * own.width * own.height < 2 * size.width * size.height:
            return cast(Pixels, cv2.resize(self._converted(own, self.colours.to_rgb), size, into))
        return self._converted(size, self.colours.to_rgb, into)

    def bgr(self) -> Pixels:
        """Return the picture as (height, width, 3) BGR at its own size."""
        return self._converted(self.size, self.colours.to_rgb[::-1])

    def cropped(self, part: Rectangle) -> "YuvPicture":
        """Return this part of the upright picture, without copying its planes."""
        left, top, right, bottom = self.orientation.stored(part, self.size)
        height, width = self.planes[0].shape
        planes = []
        for plane in self.planes:
            across = round(width / plane.shape[1])  # how many pixels share one sample of the plane
            down = round(height / plane.shape[0])
            planes.append(plane[top // down : math.ceil(bottom / down), left // across : math.ceil(right / across)])
        return YuvPicture(tuple(planes), self.colours, self.orientation, self.pixel_aspect)

    def resized_plane(self, index: int, size: Size) -> Pixels:
        """Return plane 0, 1 or 2 (Y, U or V), upright and of this size. It may be the decoder's own memory."""
        plane = self.planes[index]
        stored_size = self.orientation.swapped(size)
        return self.orientation.upright(_resized(plane, stored_size))

    def _converted(self, size: Size, matrix: NDArray[Any], into: Pixels | None = None) -> Pixels:
        merged = cv2.merge([self.resized_plane(index, size) for index in range(3)])
        return cast(Pixels, cv2.transform(merged, matrix, into))


def _resized(plane: Pixels, size: Size) -> Pixels:
    """Return a plane at this size, by linear interpolation."""
    height, width = plane.shape
    step = width // size.width
    if step % 2 == 0 or (step * size.width, step * size.height) != (width, height):
        return cast(Pixels, cv2.resize(plane, size))
    # At an odd ratio, as from 1080p to the motion gate's thumbnail, that gives just the middle pixel of each block.
    return plane if step == 1 else plane[step // 2 :: step, step // 2 :: step].copy()


def sharpest(picture: Picture) -> Picture:
    """Return the main stream's picture if this one comes from a sub-stream, and otherwise the picture itself."""
    return picture.sharpest() if isinstance(picture, YuvPicture) else picture


def resized_grey(picture: Picture, size: Size) -> Pixels:
    """Return any picture's brightness at this size. It may be the decoder's own memory."""
    if isinstance(picture, YuvPicture):
        return picture.resized_plane(0, size)
    return cast(Pixels, cv2.cvtColor(picture.resized_rgb(size), cv2.COLOR_RGB2GRAY))
