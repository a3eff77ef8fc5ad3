"""Finds and reads still pictures, and defines what a network needs of any picture."""

import contextlib
import io
import os
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Protocol, cast

import cv2
import imagesize
import numpy as np

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import read_bytes
from lookonce_engines.core.geometry import Pixels, Rectangle, Size

PICTURE_SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".ppm", ".pgm")
)
MAX_PICTURE_MB = 1000
MAX_PICTURE_PIXELS = 250_000_000  # a phone takes up to 200 million
_NUMBER = re.compile(r"([0-9]+)")


class Picture(Protocol):
    """Describes what preprocessing needs of a video frame or a still picture, which is already upright."""

    @property
    def size(self) -> Size:
        """Return the width and height in pixels."""

    @property
    def pixel_aspect(self) -> float:
        """Return the width of a pixel over its height."""

    @property
    def is_photo(self) -> bool:
        """Say whether the picture stands alone. A video's frame does not: more of its size will follow."""

    def resized_rgb(self, size: Size, into: Pixels | None = None) -> Pixels:
        """Return the picture as RGB of this size, written to `into` if that is given.

        The sampling is plain bilinear, as in Darknet's training.
        """

    def bgr(self) -> Pixels:
        """Return the pixels at full size, as a (height, width, 3) BGR array."""

    def cropped(self, part: Rectangle) -> "Picture":
        """Return this part of the picture, without copying its pixels."""


class StillPicture:
    """Presents a BGR array as a `Picture`."""

    pixel_aspect = 1.0

    def __init__(self, bgr: Pixels, is_photo: bool = True) -> None:
        self._bgr = bgr
        self.is_photo = is_photo
        self.size = Size(bgr.shape[1], bgr.shape[0])

    def resized_rgb(self, size: Size, into: Pixels | None = None) -> Pixels:
        """Return the picture as RGB of this size, written to `into` if that is given."""
        return cast(Pixels, cv2.cvtColor(cv2.resize(self._bgr, size), cv2.COLOR_BGR2RGB, into))

    def bgr(self) -> Pixels:
        """Return the picture's own (height, width, 3) BGR array, without copying it."""
        return self._bgr

    def cropped(self, part: Rectangle) -> "StillPicture":
        """Return this part of the picture, without copying its pixels."""
        return StillPicture(part.region_of(self._bgr), self.is_photo)


# A run loads its engine before any camera has sent a frame. This 16:9 picture stands in for one.
USUAL_PICTURE = StillPicture(np.zeros((9, 16, 3), np.uint8), is_photo=False)


def read_picture(path: Path) -> StillPicture:
    """Read a picture and turn it upright by its EXIF tag. Grey, alpha and 16-bit pictures become 8-bit BGR."""
    return StillPicture(_decoded(path, cv2.IMREAD_COLOR))


def decoded_size(path: Path) -> Size:
    """Return a picture file's size after any EXIF rotation. The whole file is decoded, to prove that it is readable."""
    height, width = _decoded(path, cv2.IMREAD_GRAYSCALE).shape  # grey is quicker than colour
    return Size(width, height)


def header_size(path: Path) -> Size:
    """Return a picture file's size after any EXIF rotation, from its header alone where that can be trusted.

    Only in a JPEG does the library imagesize find the same EXIF tag as OpenCV, so other formats are decoded.
    """
    size = Size(*imagesize.get(path)) if path.suffix.lower() in (".jpg", ".jpeg") else Size(0, 0)
    return size if min(size) > 0 else decoded_size(path)


def _decoded(path: Path, mode: int) -> Pixels:
    content = read_bytes(path, MAX_PICTURE_MB)  # not by imread, which cannot open every file name on Windows
    width, height = imagesize.get(io.BytesIO(content), exif_rotation=False)
    if width * height > MAX_PICTURE_PIXELS:
        raise InputError(f"{path} is {width}x{height}; the limit is {MAX_PICTURE_PIXELS:,} pixels.")
    with contextlib.suppress(cv2.error):
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), mode)
        if pixels is not None:
            return cast(Pixels, pixels)
    raise InputError(f"{path} cannot be read as a picture: it is empty, damaged, too large or of another kind.")


def find_files(
    folder: Path, suffixes: Collection[str] = PICTURE_SUFFIXES, skipped: Callable[[Path], None] | None = None
) -> list[Path]:
    """Return the files with these suffixes in a folder and all its sub-folders, leaving out hidden ones.

    They are in natural order, with frame2 ahead of frame10. `skipped` is called with each file that is left out, and
    with each sub-folder that is hidden, a link or unreadable.
    """
    found: list[Path] = []
    endings = tuple(suffixes)
    on_error = (lambda error: skipped(Path(error.filename))) if skipped else None
    for parent, folders, names in os.walk(folder, onerror=on_error):
        inside = Path(parent).joinpath
        entered = [name for name in folders if not (name.startswith(".") or inside(name).is_symlink())]
        wanted = [name for name in names if name.lower().endswith(endings) and not name.startswith(".")]
        if skipped:
            for name in sorted({*folders, *names} - {*entered, *wanted}):
                skipped(inside(name))
        folders[:] = sorted(entered, key=_natural_order)
        found += map(inside, sorted(wanted, key=_natural_order))
    return found


def _natural_order(name: str) -> list[str | int]:
    """Return a sort key that compares the numbers in a name by value."""
    return [int(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(name))]
