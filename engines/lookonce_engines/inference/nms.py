"""From a network's candidates to detections. Every back end shares these thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.geometry import Floats, Placement, pairwise_iou
from lookonce_engines.core.text.spelling import fold_case
from lookonce_engines.core.tree import Tree


@dataclass(frozen=True)
class Selection:
    """Which candidates count."""

    names: tuple[str, ...]
    conf: float
    iou: float
    classes: tuple[int, ...] | None = None
    tree: Tree | None = None  # without it, a tree's nodes are classes like any others
    hier_threshold: float = 0.5

    def __call__(self, rows: Floats, placement: Placement) -> Detections:
        rows = rows[rows[:, 4] > self.conf]
        if self.tree:
            rows = rows[ends_descent(rows, self.tree, self.hier_threshold, self.conf)]
        if self.classes is not None:
            rows = rows[np.isin(rows[:, 5], self.classes)]
        if self.tree:
            rows = rows[_suppress_along_paths(rows, self.tree, self.iou)]
        else:
            rows = rows[suppress(rows[:, :4], rows[:, 4], rows[:, 5], self.iou)]
        boxes = placement.to_picture(rows[:, :4])
        visible = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        return Detections(boxes[visible], rows[visible, 4], rows[visible, 5].astype(np.int32), self.names, self.tree)


def ends_descent(rows: Floats, tree: Tree, threshold: float, conf: float = 0) -> NDArray[np.bool_]:
    """Which candidates are their box's label: the deepest likeliest child that is sure enough and passes `conf`."""
    objectness, own, best_child = rows[:, 6:].T
    is_root = tree.depths[rows[:, 5].astype(np.intp)] == 0
    is_reached = (own > 0) & (is_root | (own >= threshold))
    return np.asarray(is_reached & ~((best_child >= threshold) & (objectness * best_child > conf)))


def _suppress_along_paths(rows: Floats, tree: Tree, iou: float) -> NDArray[np.intp]:
    """Greedy NMS in which a class also meets its ancestors. It goes by objectness, since vaguer labels score higher."""
    nodes, waiting, kept = rows[:, 5].astype(np.intp), np.argsort(-rows[:, 6], kind="stable"), []
    while len(waiting):
        best, waiting = waiting[0], waiting[1:]
        related = tree.is_within(nodes[waiting], nodes[best]) | tree.is_within(nodes[best], nodes[waiting])
        waiting = waiting[~(related & (pairwise_iou(rows[[best], :4], rows[waiting, :4])[0] > iou))]
        kept.append(best)
    return np.sort(np.array(kept, np.intp))


def suppress(xyxy: Floats, scores: Floats, classes: Floats, iou: float) -> NDArray[np.intp]:
    """Greedy NMS within each class. Returns the rows that stay, best first."""
    if len(xyxy) < 2:
        return np.arange(len(xyxy))
    xywh = xyxy.astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    # Classes are moved apart so that one call serves all. OpenCV's batched call overlooks negative coordinates.
    xywh[:, 0] += classes * np.float64(np.ptp(xyxy) + 1)
    return np.asarray(cv2.dnn.NMSBoxes(xywh, scores, 0, iou), np.intp)  # type: ignore[arg-type]


def class_numbers(wanted: Sequence[str], names: Sequence[str], tree: Tree | None = None) -> tuple[int, ...]:
    """Classes given by name, in any letter case, or by number. In a tree also by id, and with all below them."""
    known = [*map(fold_case, names)]
    numbers: list[int] = []
    for word in wanted:
        matches = [index for index, name in enumerate(known) if name == fold_case(word)]
        if not matches and tree and word in tree.ids:
            matches = [tree.ids.index(word)]
        if not matches and word.isdecimal() and int(word) < len(names):
            matches = [int(word)]
        if not matches:
            hint = did_you_mean(word, known) or " `lookonce info` lists its classes."
            raise InputError(f"The model has no class '{word}'.{hint}")
        numbers += matches
    return tree.with_descendants(numbers) if tree else tuple(numbers)
