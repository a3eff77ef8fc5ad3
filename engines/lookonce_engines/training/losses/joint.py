"""Defines YOLO9000's loss, for batches in which some pictures have a class but no boxes."""

from collections.abc import Collection

import torch
from torch import Tensor
from torch.nn import functional

from lookonce_engines.core.tree import Tree
from lookonce_engines.training.losses.matching import Loss, Predictions, Truths, logistic_loss

_ASSUMED_IOU = 0.3  # of the best box with an object that has no box, as in YOLO9000's paper


class JointLoss:
    """Adds a loss for pictures that have a class but no boxes to a detector's `box_loss`.

    Every picture weighs the same. The class of such a picture comes as a labelled object whose corners are all zero.
    `boxed_classes` are the classes that have labelled boxes in other pictures.
    """

    def __init__(self, box_loss: Loss, tree: Tree | None, boxed_classes: Collection[int]) -> None:
        self._box_loss = box_loss
        self._guides = _guides(tree, boxed_classes) if tree else None

    def __call__(self, found: Predictions, truths: Truths) -> dict[str, Tensor]:
        """Return the named terms of the detector's loss, plus the term "picture" for the pictures without boxes."""
        is_whole = (truths.xyxy == 0).all(dim=1)
        labels = truths.take(is_whole)
        boxes = truths.take(~is_whole)
        is_boxed = torch.ones(found.pictures, dtype=torch.bool, device=is_whole.device)
        is_boxed[labels.pictures] = False
        place_among_boxed = is_boxed.cumsum(0) - 1
        parts = self._box_loss(found.only(is_boxed), boxes._replace(pictures=place_among_boxed[boxes.pictures]))
        parts = {name: part * is_boxed.float().mean() for name, part in parts.items()}
        return parts | {"picture": self._picture_loss(found, labels).sum() / found.pictures}

    def _picture_loss(self, found: Predictions, labels: Truths) -> Tensor:
        """Return the loss of each picture without boxes, from the one predicted box that scores its class highest.

        That box learns the class, and an objectness of at least `_ASSUMED_IOU`.
        """
        with torch.no_grad():
            rows = found.rows[labels.pictures]
            sought = labels.classes if self._guides is None else self._guides.to(rows.device)[labels.classes]
            scores = functional.logsigmoid(rows[..., 4]) + found.log_probability(rows[..., 5:], sought)
        best = found.rows[labels.pictures, scores.argmax(dim=1)]
        objectness = logistic_loss(best[:, 4], torch.full_like(best[:, 4], _ASSUMED_IOU))
        is_too_low = best[:, 4].sigmoid() < _ASSUMED_IOU
        return found.class_loss(best[:, 5:], labels.classes) + torch.where(is_too_low, objectness, 0)


def _guides(tree: Tree, boxed_classes: Collection[int]) -> Tensor:
    """Return, for each class, the node whose score picks the box to train in a picture that has no labelled boxes.

    That is the deepest node on the class's path that is in `boxed_classes` or above one of them, or else its root. If
    the box with the best "motorbike" score were picked, an anchor that happened to score a wheel highest would keep
    learning the class, and the whole vehicle would stay a "bicycle". So the best "two-wheeler" is picked.
    """
    boxed = {node for label in boxed_classes for node in tree.paths[label]}
    return torch.tensor([next((node for node in path[::-1] if node in boxed), path[0]) for path in tree.paths])
