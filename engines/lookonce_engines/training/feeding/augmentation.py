"""Makes a randomly changed training picture out of one labelled picture, or out of four joined as a mosaic."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.dataset import Sample
from lookonce_engines.models.contract import PADDING
from lookonce_engines.training.feeding.camera_faults import at_night, with_camera_faults

IGNORED = -1  # in place of a class, for a region that is neither an object nor background

_MIN_VISIBLE = 0.25  # of a box's area; with less, its label is dropped
_MIN_SIDE = 2  # pixels
_HUES = 180  # OpenCV's 8-bit hues, around the whole circle
_ASPECT_SHARE = 0.4  # each side is also zoomed on its own, by this share of the range of the common zoom
_MOSAIC_SCALE = 0.75  # a quarter of the canvas would otherwise show too little of its picture
# A camera sees things from further away than a photographer does, and from above, which shortens them.
_CAMERA_MOSAIC_SCALE = 0.6
_CAMERA_HEIGHTS = (0.75, 1.0)
_CAMERA_MIN_LENGTH = 8  # pixels; a shorter object cannot be made out after blur and compression


class Augmentation(NamedTuple):
    """Says how far augmentation may change a picture. The first five fields are `Recipe`'s settings of those names."""

    zoom: float
    shift: float
    flip: float
    hue: float
    colour: float
    keep_aspect: bool = False
    whole_pictures: bool = False  # fill the canvas and keep the label, for a classifier
    camera: float = 0  # the chance that a picture is made to look like a surveillance camera's
    night: float = 0  # the chance that it is made to look as at night


def augment(
    samples: Sequence[Sample], size: Size, limits: Augmentation, rng: np.random.Generator
) -> tuple[Pixels, Floats]:
    """Return a randomly changed RGB picture of this size, and its (n, 5) labels: class, and corners in pixels.

    Give one sample, or four to join them as a 2x2 mosaic. They must come from `inspect_datasets`, so that their boxes
    are fractions of their pictures. Crowds and difficult objects get the class `IGNORED`.
    """
    canvas = np.empty((size.height, size.width, 3), np.uint8)
    cells = [(0, 0, *size)]
    if len(samples) > 1:
        x, y = (rng.uniform(0.3, 0.7, 2) * size).astype(int)
        cells = [(0, 0, x, y), (x, 0, size.width, y), (0, y, x, size.height), (x, y, *size)]
    as_camera = bool(limits.camera) and rng.random() < limits.camera
    boxes = [_paste(sample, canvas, cell, limits, as_camera, rng) for sample, cell in zip(samples, cells, strict=True)]
    rgb = recoloured(canvas, limits, rng)
    if as_camera:
        rgb = with_camera_faults(rgb, rng)
    if limits.night and rng.random() < limits.night:
        rgb = at_night(rgb, rng)
    return rgb, np.concatenate(boxes)


def _paste(
    sample: Sample, canvas: Pixels, cell: Sequence[int], limits: Augmentation, as_camera: bool, rng: np.random.Generator
) -> Floats:
    """Draw the sample's picture, randomly zoomed, moved and mirrored, into one rectangle of the canvas.

    `cell` is that rectangle's left, top, right and bottom. Return the (n, 5) labels that remain visible in it.
    """
    picture = read_picture(sample.picture)
    left, top, right, bottom = cell
    height, width = canvas.shape[:2]
    room = np.array((right - left, bottom - top))
    scale, offset = _random_transform(picture.size, np.array((width, height)), room, limits, as_camera, rng)

    # OpenCV's coordinates are those of pixel centres; boxes' are those of pixel edges.
    matrix = np.column_stack((np.diag(scale), offset + (scale - 1) / 2))
    canvas[top:bottom, left:right] = cv2.warpAffine(picture.bgr(), matrix, room.tolist(), borderValue=(PADDING,) * 3)

    rows = [(truth.class_index if truth.counts else IGNORED, *truth.xyxy) for truth in sample.truths]
    truths = np.array(rows, np.float32).reshape(-1, 5)
    if limits.whole_pictures:
        return truths
    # Sorting puts the corners of a mirrored box in order again.
    corners = np.sort(truths[:, 1:].reshape(-1, 2, 2) * picture.size * scale + offset, axis=1)
    visible = corners.clip(0, room)
    truths[:, 1:] = (visible + np.array((left, top))).reshape(-1, 4)
    sides = corners[:, 1] - corners[:, 0]
    visible_sides = visible[:, 1] - visible[:, 0]
    if as_camera:
        truths[visible_sides.max(axis=1) < _CAMERA_MIN_LENGTH, 0] = IGNORED
    is_large_enough = visible_sides.min(axis=1) >= _MIN_SIDE
    is_visible_enough = visible_sides.prod(axis=1) >= _MIN_VISIBLE * sides.prod(axis=1)
    return cast(Floats, truths[is_large_enough & is_visible_enough])


def _random_transform(
    picture: Size,
    canvas: NDArray[np.int_],
    room: NDArray[np.int_],
    limits: Augmentation,
    as_camera: bool,
    rng: np.random.Generator,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return a random (x, y) scale and offset that put a picture into its rectangle of the training picture.

    `canvas` is the width and height of the whole training picture, and `room` those of the rectangle, which is smaller
    only in a mosaic. A negative scale mirrors the picture.
    """
    scale = canvas / picture
    if limits.whole_pictures:
        scale[:] = scale.max()
    elif limits.keep_aspect:
        scale[:] = scale.min()
    scale *= limits.zoom ** (rng.uniform(-1, 1) + _ASPECT_SHARE * rng.uniform(-1, 1, 2))
    if as_camera:
        scale[1] *= rng.uniform(*_CAMERA_HEIGHTS)
    is_in_mosaic = (room < canvas).any()
    if is_in_mosaic:
        scale *= _CAMERA_MOSAIC_SCALE if as_camera else _MOSAIC_SCALE
        offset = (room - scale * picture) * rng.uniform(0, 1, 2)
    else:
        offset = (room - scale * picture) / 2 + limits.shift * room * rng.uniform(-1, 1, 2)
    if rng.random() < limits.flip:
        offset[0] += scale[0] * picture.width
        scale[0] *= -1
    return scale, offset


def recoloured(bgr: Pixels, limits: Augmentation, rng: np.random.Generator) -> Pixels:
    """Return the picture in RGB, with its hue, saturation and exposure changed at random."""
    if not limits.hue and limits.colour == 1:
        return cast(Pixels, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
    levels = np.arange(256)
    hues = (levels + round(_HUES * limits.hue * rng.uniform(-1, 1))) % _HUES
    saturation, exposure = limits.colour ** rng.uniform(-1, 1, 2)
    table = np.dstack((hues, levels * saturation, levels * exposure)).clip(0, 255).astype(np.uint8)
    hsv = cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV)
    return cast(Pixels, cv2.cvtColor(cv2.LUT(hsv, table), cv2.COLOR_HSV2RGB))
