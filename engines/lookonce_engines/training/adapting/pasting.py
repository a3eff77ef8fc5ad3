"""Makes more training pictures from a fixed camera's few, by pasting the objects of one frame into another.

An object is cut out where it differs from the background. The model then sees objects in new places, nearer and further
away, and half hidden by each other, which is where it makes most mistakes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from lookonce_engines.core.geometry import Floats, Pixels, iou, pairwise_iou
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.dataset import Sample, Truth, corners_of

_GROUP = 24  # frames in a row, which are taken to share their light and so their background
_LEAST_GROUP = 5
_MOST_PASTED = 8
_LEAST_DIFFERENCE = 25  # of a pixel from the background, in any colour
_OUTLINE_SHARES = (0.25, 0.9)  # of its box; with less an object has stood still, and with more the light has changed
_MOST_OVERLAP = 0.15  # with a neighbour, part of which would be cut out too
_MOST_HIDDEN = 0.6  # of an object that is there already
_BESIDE_CHANCE = 0.6
_SCALES = (0.5, 1.4)
_LEAST_SIDE = 6  # pixels
_BORDER = 0.005  # an object nearer to the picture's edge than this share is cut off by it
_SHIFT = 2  # the standard deviation of a sideways move, in the object's widths


class _Cutout(NamedTuple):
    class_index: int
    left: int
    top: int
    pixels: Pixels
    opacity: Floats


def pasted_samples(samples: Sequence[Sample], folder: Path, rng: np.random.Generator) -> list[Sample]:
    """Write a copy of each picture with further objects pasted in, and return them with their labels.

    The samples must be in the order of time, and come from `inspect_datasets`. The copies go into `folder`.
    """
    made: list[Sample] = []
    for group in _groups(samples):
        pictures = [read_picture(sample.picture).bgr() for sample in group]
        background = np.median(pictures[::2], axis=0).astype(np.uint8)
        frames = list(zip(group, pictures, strict=True))
        cutouts = [cutout for sample, picture in frames for cutout in _cutouts(sample, picture, background)]
        if not cutouts:
            continue
        for sample, picture in frames:
            copy = picture.copy()
            truths = list(sample.truths)
            for index in rng.integers(len(cutouts), size=rng.integers(1, _MOST_PASTED + 1)):
                _paste(cutouts[index], copy, truths, rng)
            path = folder / f"pasted-{len(made)}.jpg"
            path.write_bytes(cv2.imencode(".jpg", copy)[1].tobytes())
            made.append(replace(sample, picture=path, truths=tuple(truths)))
    return made


def _groups(samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    """Yield short rows of frames of one size."""
    for _, same_size in groupby(samples, key=lambda sample: sample.stated_size):
        row = list(same_size)
        groups = (row[start : start + _GROUP] for start in range(0, len(row), _GROUP))
        yield from (group for group in groups if len(group) >= _LEAST_GROUP)


def _cutouts(sample: Sample, picture: Pixels, background: Pixels) -> Iterator[_Cutout]:
    """Yield the picture's objects that stand alone, and stand out from the background."""
    boxes = corners_of(sample.truths)
    neighbours = (pairwise_iou(boxes, boxes) > _MOST_OVERLAP).sum(axis=1) - 1
    for truth, box, has_neighbours in zip(sample.truths, boxes, neighbours, strict=True):
        left, top, right, bottom = (box * (picture.shape[1::-1] * 2)).round().astype(int).tolist()
        pixels = picture[top:bottom, left:right]
        is_whole = box.min() > _BORDER and box.max() < 1 - _BORDER
        if has_neighbours or not (truth.counts and is_whole and pixels.size):
            continue
        differs = cv2.absdiff(pixels, background[top:bottom, left:right]).max(axis=2) > _LEAST_DIFFERENCE
        if _OUTLINE_SHARES[0] < differs.mean() < _OUTLINE_SHARES[1]:
            filled = cv2.morphologyEx(differs.astype(np.float32), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
            yield _Cutout(truth.class_index, left, top, pixels, np.asarray(cv2.blur(filled, (3, 3)), np.float32))


def _paste(cutout: _Cutout, picture: Pixels, truths: list[Truth], rng: np.random.Generator) -> None:
    """Draw the object into the picture, and add its label. Leave it out if it does not fit, or would hide another."""
    size = picture.shape[1::-1]
    others = corners_of(truths)
    of_its_class = [truth for truth in truths if truth.counts and truth.class_index == cutout.class_index]
    box = _new_place(cutout, corners_of(of_its_class) * (size * 2), rng)
    left, top, right, bottom = box.round().astype(int).tolist()
    x1, y1, x2, y2 = np.divide((left, top, right, bottom), size * 2).tolist()
    is_inside = min(x1, y1) >= 0 and max(x2, y2) <= 1 and min(right - left, bottom - top) >= _LEAST_SIDE
    hidden_parts = others.clip((x1, y1, x1, y1), (x2, y2, x2, y2))
    if not is_inside or iou(hidden_parts, others).max(initial=0) > _MOST_HIDDEN:
        return
    pixels, opacity = (
        cv2.resize(values, (right - left, bottom - top), interpolation=cv2.INTER_AREA).clip(0, most)
        for values, most in ((cutout.pixels, 255), (cutout.opacity, 1))
    )
    region = picture[top:bottom, left:right]
    region[:] = cv2.blendLinear(pixels, region, opacity, 1 - opacity)
    truths.append(Truth(cutout.class_index, (x1, y1, x2, y2)))


def _new_place(cutout: _Cutout, neighbours: Floats, rng: np.random.Generator) -> Floats:
    """Return the corners to paste an object at: beside one of the `neighbours` and as tall, or near its own place."""
    height, width = cutout.opacity.shape
    if len(neighbours) and rng.random() < _BESIDE_CHANCE:
        x1, y1, x2, y2 = neighbours[rng.integers(len(neighbours))]
        scale = min(_SCALES[1], (y2 - y1) / height * rng.uniform(0.85, 1.15))
        centre_x = (x1 + x2) / 2 + rng.choice((-1, 1)) * rng.uniform(0.4, 1) * (x2 - x1)
        centre_y = (y1 + y2) / 2 + rng.normal(0, 0.1) * (y2 - y1)
    else:
        scale = np.exp(rng.uniform(*np.log(_SCALES)))
        centre_x = rng.normal(cutout.left + width / 2, _SHIFT * width)
        centre_y = cutout.top + height / 2
    half_width = scale * width / 2
    half_height = scale * height / 2
    corners = (centre_x - half_width, centre_y - half_height, centre_x + half_width, centre_y + half_height)
    return np.array(corners, np.float32)
