"""Box shapes that suit a data set: YOLOv2's k-means with 1 - IoU for distance."""

import numpy as np

from lookonce_engines.core.geometry import Floats, ResizeMode, Size, place
from lookonce_engines.datasets.dataset import Dataset

_RESTARTS = 5
_MAX_ROUNDS = 100
_MAX_BOXES = 20_000  # more do not move the centres


def box_sizes(dataset: Dataset, size: Size, resize: ResizeMode) -> Floats:
    """(n, 2) in the network's pixels, of the boxes that training uses. The data set has been inspected."""
    sizes = [
        ((x2 - x1) * inner.width, (y2 - y1) * inner.height)
        for sample in dataset.samples
        for inner in [place(sample.stated_size or size, size, resize).inner]
        for x1, y1, x2, y2 in (truth.xyxy for truth in sample.truths if truth.counts)
    ]
    return np.array(sizes, np.float32).reshape(-1, 2)


def cluster(sizes: Floats, count: int) -> Floats:
    """(count, 2), smallest first."""
    chance = np.random.default_rng(0)
    sizes = chance.permutation(sizes)[:_MAX_BOXES]
    tries = (_k_means(sizes, _spread_out(sizes, count, chance)) for _ in range(_RESTARTS))
    return _by_area(max(tries, key=lambda anchors: mean_iou(sizes, anchors)))


def hand_picked(count: int, size: Size) -> Floats:
    """Faster R-CNN's rule: three shapes at each of a few doubling scales, the largest 512 in a 600x800 picture."""
    steps = np.arange(count)
    scale, stretch = 0.74 / 2.0 ** (steps // 3), np.sqrt([1, 2, 0.5])[steps % 3]
    return _by_area(np.stack((scale * stretch * size.width, scale / stretch * size.height), axis=1))


def mean_iou(sizes: Floats, anchors: Floats) -> float:
    return float(_shape_iou(sizes, anchors).max(axis=0).mean())


def _shape_iou(sizes: Floats, anchors: Floats) -> Floats:
    """(anchors, boxes), with all centres in one place."""
    shared = np.minimum(anchors[:, :1], sizes[:, 0]) * np.minimum(anchors[:, 1:], sizes[:, 1])
    return np.asarray(shared / (anchors[:, :1] * anchors[:, 1:] + sizes[:, 0] * sizes[:, 1] - shared))


def _spread_out(sizes: Floats, count: int, chance: np.random.Generator) -> Floats:
    """k-means++: each further start is likelier where the earlier ones fit badly."""
    anchors = chance.choice(sizes, 1)
    while len(anchors) < count:
        misfit = (1 - _shape_iou(sizes, anchors).max(axis=0).astype(float)) ** 2 + 1e-12
        anchors = np.vstack((anchors, chance.choice(sizes, p=misfit / misfit.sum())))
    return anchors


def _k_means(sizes: Floats, anchors: Floats) -> Floats:
    for _ in range(_MAX_ROUNDS):
        nearest = _shape_iou(sizes, anchors).argmax(axis=0)
        members, *totals = (np.bincount(nearest, weights, len(anchors))[:, None] for weights in (None, *sizes.T))
        moved = np.where(members, np.hstack(totals) / members.clip(1), anchors).astype(np.float32)
        if np.allclose(moved, anchors, rtol=1e-3):
            break
        anchors = moved
    return anchors


def _by_area(anchors: Floats) -> Floats:
    return anchors[np.argsort(anchors.prod(axis=1))].astype(np.float32)
