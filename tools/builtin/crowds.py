"""Makes pictures of crowds, by pasting people who were cut out of other pictures into camera views.

The sources have few people who walk in groups and hide each other, which is where a small detector fails most.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from sources import NAMES

from lookonce_engines.core.geometry import Floats, Pixels, Size, pairwise_iou
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.dataset import Sample, Truth

_PERSON = NAMES.index("person")
_LEAST_HEIGHT = 56  # pixels, of a person who is worth cutting out
_CUT_HEIGHT = 192
_LEAST_ASPECT = 2  # height over width, of someone who stands
_MARGIN = 0.08  # of the height: the surroundings from which GrabCut learns the background
_HEIGHTS = (0.14, 0.75)  # of a group's people, as a share of the picture's height
_VISIBLE = 0.35  # of a person's outline or box; someone who shows less is ignored in training
_MOST_OBJECTS = 8  # in a picture that serves as a background


class Cutout(NamedTuple):
    """Holds a person's pixels, and their opacity from 0 to 1."""

    bgr: Pixels
    alpha: Floats


def cutouts_of(sample: Sample) -> Iterator[Cutout]:
    """Yield the people of a picture who stand whole and alone, if GrabCut can separate them from the rest."""
    assert sample.stated_size
    boxes = np.array([truth.xyxy for truth in sample.truths], np.float32).reshape(-1, 4)
    neighbours = (pairwise_iou(boxes, boxes) > 0.08).sum(axis=1) - 1
    for truth, box, others in zip(sample.truths, boxes, neighbours, strict=True):
        width, height = box[2:] - box[:2]
        is_standing = truth.class_index == _PERSON and height >= max(_LEAST_HEIGHT, _LEAST_ASPECT * width)
        is_whole = (box[:2] > 2).all() and (box[2:] < np.subtract(sample.stated_size, 2)).all()
        if truth.counts and is_standing and is_whole and not others:
            cutout = _grab_cut(read_picture(sample.picture).bgr(), box)
            if _has_a_persons_outline(cutout.alpha):
                yield cutout


def _has_a_persons_outline(alpha: Floats) -> bool:
    """Say whether a mask fills its box as a standing person does: a narrow head, a wide body, and legs."""
    covers_its_box = alpha.max(axis=1).mean() > 0.93 and alpha.max(axis=0).mean() > 0.8
    tenths = alpha.mean(axis=1)[: _CUT_HEIGHT // 10 * 10].reshape(10, -1).mean(axis=1)
    head = tenths[0]
    body = tenths[2:5].mean()
    shins = tenths[7:9].mean()
    return bool(covers_its_box and body > 0.5 and 0.1 < head < 0.55 * body and 0.2 < shins < 0.85 * body)


def _grab_cut(bgr: Pixels, box: Floats) -> Cutout:
    scale = _CUT_HEIGHT / (box[3] - box[1])
    width = round((box[2] - box[0]) * scale)
    margin = round(_MARGIN * _CUT_HEIGHT)
    matrix = np.column_stack((np.eye(2) * scale, margin - box[:2] * scale))
    size = (width + 2 * margin, _CUT_HEIGHT + 2 * margin)
    crop = cv2.warpAffine(bgr, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    labels, _, _ = cv2.grabCut(crop, None, (margin, margin, width, _CUT_HEIGHT), None, None, 2, cv2.GC_INIT_WITH_RECT)
    alpha = cv2.GaussianBlur(np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.float32), (3, 3), 0)
    inside = np.s_[margin:-margin, margin:-margin]
    return Cutout(crop[inside], alpha[inside])


def crowded(background: Sample, cutouts: Sequence[Cutout], path: Path, rng: np.random.Generator) -> Sample:
    """Paste some groups of people into a picture, write it to `path`, and return it with all its labels."""
    bgr = read_picture(background.picture).bgr().copy()
    size = Size(bgr.shape[1], bgr.shape[0])
    on_top = np.full(bgr.shape[:2], -1)  # the number of the pasted person who shows at each pixel
    pasted = []
    for number, (x, feet, height) in enumerate(sorted(_places(size, rng), key=lambda place: place[1])):
        person = _varied(cutouts[rng.integers(len(cutouts))], height, bgr.mean(), rng)
        left = x - person.alpha.shape[1] // 2
        shift = np.array([[1.0, 0, left], [0, 1, feet - height]])
        alpha = cv2.warpAffine(person.alpha, shift, size)
        bgr = cv2.blendLinear(cv2.warpAffine(person.bgr, shift, size), bgr, alpha, 1 - alpha)
        on_top[alpha > 0.5] = number
        box = np.clip((left, feet - height, left + person.alpha.shape[1], feet), 0, size * 2)
        pasted.append((box.tolist(), person.alpha.sum()))
    cv2.imwrite(str(path), bgr)

    truths = []
    for truth in background.truths:
        x1, y1, x2, y2 = (max(0, int(value)) for value in truth.xyxy)
        shown = (on_top[y1 : y2 + 1, x1 : x2 + 1] < 0).mean()
        truths.append(truth._replace(crowd=truth.crowd or shown < 2 * _VISIBLE))
    for number, (corners, area) in enumerate(pasted):
        shown = (on_top == number).sum() / area
        # Who is all but hidden gets no region, which would keep a second box on the one in front from being penalised.
        if shown >= _VISIBLE:
            truths.append(Truth(_PERSON, tuple(corners)))
    return Sample(path, tuple(truths), stated_size=size)


def is_background(sample: Sample) -> bool:
    """Say whether a picture is a camera's, with room for more people."""
    return not sample.picture.name.startswith("voc") and len(sample.truths) <= _MOST_OBJECTS


def _places(size: Size, rng: np.random.Generator) -> Iterator[tuple[int, int, int]]:
    """Yield the x and y of people's feet and their heights, for a few groups that are larger lower in the picture."""
    nearest = size.height * np.exp(rng.uniform(*np.log(_HEIGHTS)))
    for _ in range(rng.integers(2, 6)):
        ground = rng.uniform(0.35, 1.05)
        x = rng.uniform(0, size.width)
        for _ in range(rng.integers(1, 5)):
            height = nearest * (0.4 + 0.6 * ground) * rng.uniform(0.8, 1.15)
            feet = max(ground * size.height, height) + height * rng.uniform(-0.2, 0.2)
            yield round(x), round(feet), round(height)
            x += height * rng.uniform(0.1, 0.4)


def _varied(cutout: Cutout, height: int, brightness: float, rng: np.random.Generator) -> Cutout:
    """Return a cutout at this height, perhaps mirrored, and lit a little like a picture of this mean `brightness`."""
    width = max(2, round(cutout.alpha.shape[1] * height / _CUT_HEIGHT * rng.uniform(0.9, 1.1)))
    bgr, alpha = (cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA) for plane in cutout)
    gain = min(1, brightness / 110) ** 0.5 * rng.uniform(0.6, 1.1)
    step = rng.choice((1, -1))
    if rng.random() < 0.5:  # few people were cut out, so their clothes change colour
        bgr = bgr[..., rng.permutation(3)]
    return Cutout(cv2.convertScaleAbs(bgr[:, ::step], alpha=gain), np.ascontiguousarray(alpha[:, ::step]))
