"""Makes more training pictures from a fixed camera's few, by pasting the objects of one frame into another.

An object is cut out where it differs from the background, and keeps its height in the picture, and so its right size.
The model then sees objects in new places and half hidden by each other, which is where it makes most mistakes.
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
_COPIES = 2  # of each frame
_MOST_PASTED = 5
_LEAST_DIFFERENCE = 25  # of a pixel from the background, in any colour
_OUTLINE_SHARES = (0.25, 0.9)  # of its box; with less an object has stood still, and with more the light has changed
_MOST_OVERLAP = 0.15  # with a neighbour, part of which would be cut out too
_MOST_HIDDEN = 0.6  # of an object that is there already
_SHIFT = 2  # the standard deviation of a sideways move, in the object's widths


class _Cutout(NamedTuple):
    class_index: int
    left: int
    top: int
    pixels: Pixels
    opacity: Floats


def pasted_samples(samples: Sequence[Sample], folder: Path, rng: np.random.Generator) -> list[Sample]:
    """Write copies of the pictures with further objects pasted in, and return them with their labels.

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
        for sample, picture in frames * _COPIES:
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
        if has_neighbours or not truth.counts or not pixels.size:
            continue
        differs = cv2.absdiff(pixels, background[top:bottom, left:right]).max(axis=2) > _LEAST_DIFFERENCE
        if _OUTLINE_SHARES[0] < differs.mean() < _OUTLINE_SHARES[1]:
            filled = cv2.morphologyEx(differs.astype(np.float32), cv2.MORPH_CLOSE, np.ones((7, 7), np.uint8))
            yield _Cutout(truth.class_index, left, top, pixels, np.asarray(cv2.blur(filled, (3, 3)), np.float32))


def _paste(cutout: _Cutout, picture: Pixels, truths: list[Truth], rng: np.random.Generator) -> None:
    """Draw the object into the picture, moved sideways, and add its label. Leave it out if it would hide another."""
    height, width = cutout.opacity.shape
    left = int(np.clip(rng.normal(cutout.left, _SHIFT * width), 0, picture.shape[1] - width))
    x1, y1, x2, y2 = np.divide((left, cutout.top, left + width, cutout.top + height), picture.shape[1::-1] * 2).tolist()
    others = corners_of(truths)
    hidden_parts = others.clip((x1, y1, x1, y1), (x2, y2, x2, y2))
    if iou(hidden_parts, others).max(initial=0) > _MOST_HIDDEN:
        return
    region = picture[cutout.top : cutout.top + height, left : left + width]
    region[:] = cv2.blendLinear(cutout.pixels, region, cutout.opacity, 1 - cutout.opacity)
    truths.append(Truth(cutout.class_index, (x1, y1, x2, y2)))
