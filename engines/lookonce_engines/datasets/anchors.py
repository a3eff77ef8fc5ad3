"""Finds anchor sizes that suit a data set, by YOLOv2's k-means with 1 - IoU as the distance."""

import numpy as np

from lookonce_engines.core.geometry import Floats, ResizeMode, Size, place
from lookonce_engines.datasets.dataset import Dataset

_RESTARTS = 5
_MAX_ROUNDS = 100
_MAX_BOXES = 20_000  # more do not move the centres
# Faster R-CNN has three shapes at each of a few doubling scales. The largest is 512 pixels in a 600x800 picture.
_HAND_PICKED_ASPECTS = (1, 2, 0.5)
_LARGEST_HAND_PICKED = 0.74  # 512 / sqrt(600 * 800)


def box_sizes(dataset: Dataset, size: Size, resize: ResizeMode) -> Floats:
    """Return the (n, 2) widths and heights of the boxes that are trained on, in pixels of a network input of `size`.

    The data set must come from `inspect_datasets`, so that its boxes are fractions and its picture sizes are known.
    """
    sizes = []
    for sample in dataset.samples:
        resized = place(sample.stated_size or size, size, resize).inner
        for truth in sample.truths:
            if truth.counts:
                x1, y1, x2, y2 = truth.xyxy
                sizes.append(((x2 - x1) * resized.width, (y2 - y1) * resized.height))
    return np.array(sizes, np.float32).reshape(-1, 2)


def cluster(sizes: Floats, count: int) -> Floats:
    """Return the (count, 2) anchors that fit the (n, 2) widths and heights of boxes best, smallest first."""
    rng = np.random.default_rng(0)
    sizes = rng.permutation(sizes)[:_MAX_BOXES]
    tries = (_k_means(sizes, _k_means_plus_plus(sizes, count, rng)) for _ in range(_RESTARTS))
    return _by_area(max(tries, key=lambda anchors: mean_iou(sizes, anchors)))


def hand_picked(count: int, size: Size) -> Floats:
    """Return (count, 2) anchor widths and heights for a network input of this size, smallest first.

    They follow Faster R-CNN's rule: three aspect ratios at each of a few doubling scales.
    """
    halvings, shapes = np.divmod(np.arange(count), len(_HAND_PICKED_ASPECTS))
    scale = _LARGEST_HAND_PICKED / 2.0**halvings
    stretch = np.sqrt(_HAND_PICKED_ASPECTS)[shapes]
    return _by_area(np.stack((scale * stretch * size.width, scale / stretch * size.height), axis=1))


def mean_iou(sizes: Floats, anchors: Floats) -> float:
    """Return the mean IoU of each box with its most similar anchor. Both are (n, 2) widths and heights."""
    return float(_shape_iou(sizes, anchors).max(axis=0).mean())


def _shape_iou(sizes: Floats, anchors: Floats) -> Floats:
    """Return the (anchors, boxes) IoUs of two lists of widths and heights, as if all had the same centre."""
    widths, heights = np.ascontiguousarray(sizes.T)
    shared = np.minimum(anchors[:, :1], widths) * np.minimum(anchors[:, 1:], heights)
    return np.asarray(shared / (anchors[:, :1] * anchors[:, 1:] + widths * heights - shared))


def _k_means_plus_plus(sizes: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Draw `count` box sizes for k-means to start from. A size is likelier if those drawn so far fit it badly."""
    anchors = rng.choice(sizes, 1)
    while len(anchors) < count:
        misfit = (1 - _shape_iou(sizes, anchors).max(axis=0).astype(float)) ** 2 + 1e-12
        anchors = np.vstack((anchors, rng.choice(sizes, p=misfit / misfit.sum())))
    return anchors


def _k_means(sizes: Floats, anchors: Floats) -> Floats:
    for _ in range(_MAX_ROUNDS):
        ious = _shape_iou(sizes, anchors)
        # This is several times as fast as argmax. A box that fits two anchors equally well counts for both.
        is_nearest = (ious == ious.max(axis=0)).astype(np.float32)
        members = is_nearest.sum(axis=1, keepdims=True)
        totals = is_nearest @ sizes
        moved = np.where(members, totals / members.clip(1), anchors).astype(np.float32)
        if np.allclose(moved, anchors, rtol=1e-3):
            break
        anchors = moved
    return anchors


def _by_area(anchors: Floats) -> Floats:
    return anchors[np.argsort(anchors.prod(axis=1))].astype(np.float32)
