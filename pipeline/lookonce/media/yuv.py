"""A decoded frame, left in its YUV planes. Only what a network or a viewer needs is converted."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.geometry import Pixels, Size

# The codes of H.273, which FFmpeg shares.
BT709, UNSPECIFIED, BT601 = 1, 2, 6
_LUMA_OF_RED_AND_BLUE = {BT709: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}


@dataclass(frozen=True)
class ColourSpace:
    """What a frame's Y, U and V values mean."""

    matrix: int = BT601
    full_range: bool = False
    primaries: int = UNSPECIFIED
    transfer: int = UNSPECIFIED

    @cached_property
    def from_rgb(self) -> NDArray[np.float64]:
        """(3, 4), applied to r, g, b, 1."""
        red, blue = _LUMA_OF_RED_AND_BLUE.get(self.matrix, (0.299, 0.114))
        y = np.array((red, 1 - red - blue, blue))
        u, v = ((0, 0, 1) - y) / (2 - 2 * blue), ((1, 0, 0) - y) / (2 - 2 * red)
        if self.full_range:
            return np.column_stack(((y, u, v), (0, 128, 128)))
        return np.column_stack((np.array((219 * y, 224 * u, 224 * v)) / 255, (16, 128, 128)))

    @cached_property
    def to_rgb(self) -> NDArray[Any]:
        return np.linalg.inv(np.vstack((self.from_rgb, (0, 0, 0, 1))))[:3]


class Orientation(NamedTuple):
    """The steps, in order, that turn a stored frame upright."""

    transpose: bool = False
    mirror: bool = False
    flip: bool = False

    def swapped(self, size: Size) -> Size:
        return Size(size.height, size.width) if self.transpose else size

    def upright(self, pixels: Any) -> Pixels:
        if self.transpose:
            pixels = cv2.transpose(pixels)
        if self.mirror or self.flip:
            pixels = cv2.flip(pixels, -1 if self.mirror and self.flip else int(self.mirror))
        return cast(Pixels, pixels)


@dataclass(frozen=True)
class YuvPicture:
    planes: tuple[Pixels, ...]  # the decoder's own memory, so never written to; U and V may be smaller than Y
    colours: ColourSpace
    orientation: Orientation
    pixel_aspect: float

    @property
    def size(self) -> Size:
        height, width = self.planes[0].shape
        return self.orientation.swapped(Size(width, height))

    def resized_rgb(self, size: Size, into: Pixels | None = None) -> Pixels:
        own = self.size
        if 3 * own.width * own.height < 2 * size.width * size.height:  # the colours of fewer pixels are sooner done
            return cast(Pixels, cv2.resize(self._converted(own, self.colours.to_rgb), size, into))
        return self._converted(size, self.colours.to_rgb, into)

    def bgr(self) -> Pixels:
        return self._converted(self.size, self.colours.to_rgb[::-1])

    def resized_plane(self, index: int, size: Size) -> Pixels:
        """Upright. It may be the decoder's own memory."""
        plane, stored = self.planes[index], self.orientation.swapped(size)
        return self.orientation.upright(plane if plane.shape[::-1] == stored else cv2.resize(plane, stored))

    def _converted(self, size: Size, matrix: NDArray[Any], into: Pixels | None = None) -> Pixels:
        merged = cv2.merge([self.resized_plane(index, size) for index in range(3)])
        return cast(Pixels, cv2.transform(merged, matrix, into))
