"""Turns a network's candidates into detections, by thresholds and non-maximum suppression (NMS)."""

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
from lookonce_engines.models.class_matching import plain_name

_EVERYDAY_WORDS = dict.fromkeys(("people", "pedestrian", "human", "face", "head"), "person") | {"bike": "bicycle"}

# The columns of a candidate, as `models.contract` defines them. Only a model with a tree has the last three.
BOX = slice(0, 4)
SCORE = 4
CLASS = 5
OBJECTNESS = 6
OWN_PROBABILITY = 7  # 0 unless always taking the likeliest child leads to this class
BEST_CHILD_PROBABILITY = 8


@dataclass(frozen=True)
class Selection:
    """Holds the thresholds and classes that decide which candidates become detections, and applies them."""

    names: tuple[str, ...]
    conf: float
    iou: float
    classes: tuple[int, ...] | None = None  # None keeps all
    tree: Tree | None = None  # without it, a tree's nodes are classes like any others
    hier_threshold: float = 0.5

    def __call__(self, rows: Floats, placement: Placement) -> Detections:
        """Return the detections among one picture's candidates, with their boxes in the picture's pixels."""
        rows = rows[rows[:, SCORE] > self.conf]
        if self.tree:
            rows = rows[ends_descent(rows, self.tree, self.hier_threshold, self.conf)]
        if self.classes is not None:
            rows = rows[np.isin(rows[:, CLASS], self.classes)]
        if self.tree:
            rows = rows[_suppress_along_paths(rows, self.tree, self.iou)]
        else:
            rows = rows[suppress(rows[:, BOX], rows[:, SCORE], rows[:, CLASS], self.iou)]
        boxes = placement.to_picture(rows[:, BOX])
        visible = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        classes = rows[visible, CLASS].astype(np.int32)
        return Detections(boxes[visible], rows[visible, SCORE], classes, self.names, self.tree)


def ends_descent(rows: Floats, tree: Tree, threshold: float, conf: float = 0) -> NDArray[np.bool_]:
    """Say for each candidate in `rows`, from a model with a class tree, whether its class is the label of its box.

    A box has a candidate for each of several classes. Its label is found by going down the tree to the likeliest child,
    for as long as that child's probability reaches `threshold` and its score passes `conf`.
    """
    own = rows[:, OWN_PROBABILITY]
    best_child = rows[:, BEST_CHILD_PROBABILITY]
    is_root = tree.depths[rows[:, CLASS].astype(np.intp)] == 0
    is_reached = (own > 0) & (is_root | (own >= threshold))
    goes_deeper = (best_child >= threshold) & (rows[:, OBJECTNESS] * best_child > conf)
    return np.asarray(is_reached & ~goes_deeper)


def _suppress_along_paths(rows: Floats, tree: Tree, iou: float) -> NDArray[np.intp]:
    """Return the indices of the candidates that survive a greedy NMS in which a class also competes with its ancestors.

    Candidates are taken in order of objectness and not of score, since vaguer labels always score higher.
    """
    nodes = rows[:, CLASS].astype(np.intp)
    waiting = np.argsort(-rows[:, OBJECTNESS], kind="stable")
    kept = []
    while len(waiting):
        best = waiting[0]
        others = waiting[1:]
        is_related = tree.is_within(nodes[others], nodes[best]) | tree.is_within(nodes[best], nodes[others])
        overlaps = pairwise_iou(rows[[best], BOX], rows[others, BOX])[0] > iou
        waiting = others[~(is_related & overlaps)]
        kept.append(best)
    return np.sort(np.array(kept, np.intp))


def suppress(xyxy: Floats, scores: Floats, classes: Floats, iou: float) -> NDArray[np.intp]:
    """Return the indices of the boxes that survive a greedy NMS within each class, best first."""
    if len(xyxy) < 2:
        return np.arange(len(xyxy))
    xywh = xyxy.astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    # Classes are moved apart so that one call serves all. OpenCV's batched call overlooks negative coordinates.
    xywh[:, 0] += classes * np.float64(np.ptp(xyxy) + 1)
    return np.asarray(cv2.dnn.NMSBoxes(xywh, scores, 0, iou), np.intp)  # type: ignore[arg-type]


def class_numbers(wanted: Sequence[str], names: Sequence[str], tree: Tree | None = None) -> tuple[int, ...]:
    """Return the numbers of the `wanted` classes, which the user gave by name, in any letter case, or by number.

    `names` lists all the model's classes. Another spelling will do, such as motorcycle for motorbike. With a `tree`, a
    class may also be given by its id, and all the classes below it come with it.
    """
    known = [fold_case(name) for name in names]
    numbers: list[int] = []
    for word in wanted:
        matches = [index for index, name in enumerate(known) if name == fold_case(word)]
        if not matches and tree and word in tree.ids:
            matches = [tree.ids.index(word)]
        if not matches and word.isdecimal() and int(word) < len(names):
            matches = [int(word)]
        if not matches:
            matches = [index for index, name in enumerate(names) if plain_name(name) == plain_name(word)]
        if not matches:
            raise InputError(f"The model has no class '{word}'.{_advice_for(word, known)}")
        numbers += matches
    return tree.with_descendants(numbers) if tree else tuple(numbers)


def _advice_for(word: str, known: Sequence[str]) -> str:
    """Return a sentence that leads from an unknown class to a known one, also from a plural or an everyday word."""
    singular = plain_name(word).removesuffix("s")
    meant = plain_name(_EVERYDAY_WORDS.get(singular, singular))
    closest = next((name for name in known if plain_name(name) == meant), word)
    return did_you_mean(closest, known) or " `lookonce info` lists its classes."
