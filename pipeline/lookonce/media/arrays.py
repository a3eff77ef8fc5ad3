"""Checks the arrays that a program gives as pictures, and lets them stand in for decoded frames."""

from functools import cache, cached_property
from typing import Any, cast

import cv2
import numpy as np
from typing_extensions import override

from lookonce.media.yuv import ColourSpace, Orientation, YuvPicture
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Floats, Pixels, Rectangle, Size
from lookonce_engines.core.pictures import StillPicture

_USUAL_COLOURS = ColourSpace()


def as_bgr(image: Any, subject: str = "A picture") -> Pixels:
    """Return a uint8 array in BGR, BGRA or grey as BGR, without a copy if it is that already.

    Anything else raises an `InputError` that begins with `subject`.
    """
    if not isinstance(image, np.ndarray):
        hint = " OpenCV returns None for what it cannot read." if image is None else ""
        raise InputError(f"{subject} must be a NumPy array, not {type(image).__name__}.{hint}")
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or channels not in (1, 3, 4) or not image.size:
        raise InputError(f"{subject} must be uint8 with shape (height, width, 3), not {image.dtype} {image.shape}.")
    if channels == 3:
        return image
    return cast(Pixels, cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR))


def to_planes(bgr: Pixels, colours: ColourSpace = _USUAL_COLOURS) -> tuple[Pixels, ...]:
    """Return the Y, U and V of BGR pixels, each at full size."""
    return cast(tuple[Pixels, ...], cv2.split(cv2.transform(bgr, _from_bgr(colours))))


@cache
def _from_bgr(colours: ColourSpace) -> Floats:
    """Return the (3, 4) matrix that turns (b, g, r, 1) into (y, u, v)."""
    return np.ascontiguousarray(colours.from_rgb[:, [2, 1, 0, 3]], np.float32)


class ArrayPicture(YuvPicture):
    """Presents a BGR array as a video's frame. It gets YUV planes only if an output, such as an encoder, reads them."""

    def __init__(
        self, bgr: Pixels, colours: ColourSpace = _USUAL_COLOURS, pixel_aspect: float = 1.0, is_photo: bool = False
    ) -> None:
        self._still = StillPicture(bgr)
        self.size = self._still.size
        self.colours = colours
        self.orientation = Orientation()
        self.pixel_aspect = pixel_aspect
        self.is_photo = is_photo

    @cached_property
    @override
    def planes(self) -> tuple[Pixels, ...]:
        return to_planes(self.bgr(), self.colours)

    @override
    def resized_rgb(self, size: Size, into: Pixels | None = None) -> Pixels:
        return self._still.resized_rgb(size, into)

    @override
    def bgr(self) -> Pixels:
        return self._still.bgr()

    @override
    def cropped(self, part: Rectangle) -> "ArrayPicture":
        return ArrayPicture(part.region_of(self.bgr()), self.colours, self.pixel_aspect, self.is_photo)

    @override
    def resized_plane(self, index: int, size: Size) -> Pixels:
        if index == 0 and size.width < self.size.width:  # a grey thumbnail, for which few pixels need converting
            return to_planes(cast(Pixels, cv2.resize(self.bgr(), size)), self.colours)[0]
        return super().resized_plane(index, size)


class AbsentPicture(StillPicture):
    """Stands in for the picture when a program has given only its size. It is black, and takes no memory."""

    def __init__(self, size: Size) -> None:
        super().__init__(np.broadcast_to(np.uint8(0), (size.height, size.width, 3)))
