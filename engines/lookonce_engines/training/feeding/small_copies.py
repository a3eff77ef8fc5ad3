"""Shrinks large pictures once, before training. Decoding a phone's photo takes longer than training on it."""

import uuid
from functools import partial
from pathlib import Path

import cv2

from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.checks.inspection import PictureProbe

_COPY_SIDES = 2  # a copy's longer side, as a multiple of the network's: enough for any zoom
# A copy saves too little if it is hardly smaller than the picture, or if the picture is quick to decode anyway.
_LARGEST_SCALE = 0.7
_SMALL_SIDE = 1000


def small_copies(folder: Path, input_size: Size) -> PictureProbe:
    """Return a callback with which `inspect_datasets` measures each picture, and swaps a large one for a small copy.

    The copies are written into `folder`, and their size follows the network's `input_size`.
    """
    return PictureProbe(partial(_size_and_small_copy, folder, _COPY_SIDES * max(input_size)))


def _size_and_small_copy(folder: Path, longest_side: int, path: Path) -> tuple[Size, Path]:
    picture = read_picture(path)
    scale = longest_side / max(picture.size)
    if scale > _LARGEST_SCALE or max(picture.size) <= _SMALL_SIDE:
        return picture.size, path
    copy = folder / f"{uuid.uuid5(uuid.NAMESPACE_URL, path.absolute().as_uri())}.jpg"
    # Bilinear, as the engines shrink: a smoother copy would train on cleaner pictures than the model gets later.
    small = cv2.resize(picture.bgr(), [max(1, round(side * scale)) for side in picture.size])
    _, encoded = cv2.imencode(".jpg", small, (cv2.IMWRITE_JPEG_QUALITY, 95))
    copy.write_bytes(encoded.tobytes())
    return picture.size, copy
