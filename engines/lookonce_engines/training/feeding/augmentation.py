"""One training picture out of one or four labelled ones."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import cv2
import numpy as np

from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.dataset import Sample
from lookonce_engines.models.contract import PADDING

_MIN_VISIBLE = 0.25  # of a box's area; with less, its label is dropped
_MIN_SIDE = 2  # pixels
_ASPECT_SHARE = 0.4  # each side has its own zoom too, this share of the common one
_MOSAIC_SCALE = 0.75  # a quarter of the canvas would otherwise show too little of its picture


class Augmentation(NamedTuple):
    zoom: float
    shift: float
    flip: float
    hue: float
    colour: float
    keep_aspect: bool = False
    whole_pictures: bool = False  # fill the canvas and keep the label, for a classifier


def augment(
    samples: Sequence[Sample], size: Size, how: Augmentation, chance: np.random.Generator
) -> tuple[Pixels, Floats]:
    """RGB pixels, and (n, 5): class and corners. The samples have been inspected, so their boxes are relative."""
    canvas = np.empty((size.height, size.width, 3), np.uint8)
    cells = [(0, 0, *size)]
    if len(samples) > 1:
        x, y = (chance.uniform(0.3, 0.7, 2) * size).astype(int)
        cells = [(0, 0, x, y), (x, 0, size.width, y), (0, y, x, size.height), (x, y, *size)]
    boxes = [_paste(sample, canvas, cell, how, chance) for sample, cell in zip(samples, cells, strict=True)]
    return _recoloured(canvas, how, chance), np.concatenate(boxes)


def _paste(
    sample: Sample, canvas: Pixels, cell: Sequence[int], how: Augmentation, chance: np.random.Generator
) -> Floats:
    picture = read_picture(sample.picture)
    whole, corner, room = np.array(canvas.shape[1::-1]), np.array(cell[:2]), np.subtract(cell[2:], cell[:2])
    scale = whole / picture.size
    if how.whole_pictures or how.keep_aspect:
        scale[:] = scale.max() if how.whole_pictures else scale.min()
    scale *= how.zoom ** (chance.uniform(-1, 1) + _ASPECT_SHARE * chance.uniform(-1, 1, 2))
    if (room < whole).any():
        scale *= _MOSAIC_SCALE
        offset = (room - scale * picture.size) * chance.uniform(0, 1, 2)
    else:
        offset = (room - scale * picture.size) / 2 + how.shift * room * chance.uniform(-1, 1, 2)
    if chance.random() < how.flip:
        offset[0] += scale[0] * picture.size.width
        scale[0] *= -1

    # OpenCV's coordinates are those of pixel centres; boxes' are those of pixel edges.
    matrix = np.column_stack((np.diag(scale), offset + (scale - 1) / 2))
    canvas[cell[1] : cell[3], cell[0] : cell[2]] = cv2.warpAffine(
        picture.bgr(), matrix, room.tolist(), borderValue=(PADDING,) * 3
    )

    truths = np.array([(t.class_index, *t.xyxy) for t in sample.truths if t.counts], np.float32).reshape(-1, 5)
    if how.whole_pictures:
        return truths
    corners = np.sort(truths[:, 1:].reshape(-1, 2, 2) * picture.size * scale + offset, axis=1)
    visible = corners.clip(0, room)
    sides, visible_sides = corners[:, 1] - corners[:, 0], visible[:, 1] - visible[:, 0]
    truths[:, 1:] = (visible + corner).reshape(-1, 4)
    kept = (visible_sides.min(axis=1) >= _MIN_SIDE) & (visible_sides.prod(axis=1) >= _MIN_VISIBLE * sides.prod(axis=1))
    return cast(Floats, truths[kept])


def _recoloured(bgr: Pixels, how: Augmentation, chance: np.random.Generator) -> Pixels:
    if not how.hue and how.colour == 1:
        return cast(Pixels, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
    levels = np.arange(256)
    hues = (levels + round(180 * how.hue * chance.uniform(-1, 1))) % 180
    gains = how.colour ** chance.uniform(-1, 1, 2)
    table = np.dstack((hues, *(levels * gain for gain in gains))).clip(0, 255).astype(np.uint8)
    return cast(Pixels, cv2.cvtColor(cv2.LUT(cv2.cvtColor(bgr, cv2.COLOR_BGR2HSV), table), cv2.COLOR_HSV2RGB))
