"""Still pictures: finding them, reading them, and presenting them to a network."""

import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Protocol, cast

import cv2
import numpy as np

from lookonce_engines.errors import InputError
from lookonce_engines.files import require_file
from lookonce_engines.geometry import Pixels, Size

PICTURE_SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".avif", ".ppm", ".pgm")
)
MAX_PICTURE_MB = 1000


class Picture(Protocol):
    """A frame or a still, already upright."""

    @property
    def size(self) -> Size: ...

    @property
    def pixel_aspect(self) -> float:
        """The width of a pixel over its height."""

    def resized_rgb(self, size: Size, into: Pixels | None = None) -> Pixels:
        """In `into` or else a new array, by plain bilinear sampling as in Darknet's training."""

    def bgr(self) -> Pixels: ...


class StillPicture:
    pixel_aspect = 1.0

    def __init__(self, bgr: Pixels) -> None:
        self._bgr = bgr
        self.size = Size(bgr.shape[1], bgr.shape[0])

    def resized_rgb(self, size: Size, into: Pixels | None = None) -> Pixels:
        return cast(Pixels, cv2.cvtColor(cv2.resize(self._bgr, size), cv2.COLOR_BGR2RGB, into))

    def bgr(self) -> Pixels:
        return self._bgr


# A run does not wait for a camera, so an engine is loaded for the shape that most of them have.
USUAL_PICTURE = StillPicture(np.zeros((9, 16, 3), np.uint8))


def read_picture(path: Path) -> StillPicture:
    """Turned upright by its EXIF tag. Grey, alpha and 16-bit pictures become 8-bit BGR."""
    require_file(path, MAX_PICTURE_MB)
    try:
        # Not imread, which cannot open every file name on Windows.
        bgr = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
    except cv2.error:
        bgr = None
    if bgr is None:
        raise InputError(f"{path} cannot be read as a picture: it is empty, damaged, too large or of another kind.")
    return StillPicture(cast(Pixels, bgr))


def find_files(folder: Path, suffixes: Collection[str] = PICTURE_SUFFIXES) -> list[Path]:
    """Through all sub-folders, without hidden files, and with frame2 ahead of frame10."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted((name for name in folders if not name.startswith(".")), key=_natural_order)
        visible = (Path(parent, name) for name in sorted(names, key=_natural_order) if not name.startswith("."))
        found += (path for path in visible if path.suffix.lower() in suffixes)
    return found


def _natural_order(name: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]
