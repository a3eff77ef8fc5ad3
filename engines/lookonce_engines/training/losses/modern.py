"""Defines the loss for [yolo] heads with `new_coords`: each labelled object trains several boxes, with DIoU."""

from typing import NamedTuple

import torch
from torch import Tensor

from lookonce_engines.training.losses.matching import Predictions, Truths, iou, logistic_loss

# An anchor is trained on objects whose sides are within this factor of its own. At 3, small ones get oversized twins.
_ANCHOR_FACTOR = 2
BOX_WEIGHT = 5


class Matches(NamedTuple):
    """Holds n pairs of a labelled object and a predicted box that learns from it. No box is in two pairs."""

    owners: Tensor  # (n,) the objects' indices among all of the batch
    truths: Truths  # those objects
    rows: Tensor  # (n,) the boxes' indices in their pictures
    values: Tensor  # (n, 5 + classes) their logits
    overlaps: Tensor  # (n,) their IoUs with the objects, without gradients
    box_errors: Tensor  # (n,) DIoU losses


def modern_loss(found: Predictions, all_truths: Truths) -> dict[str, Tensor]:
    """Return the loss's terms by name, as means over the pairs of a labelled object and a predicted box.

    The predictions are logits: training leaves out the logistic activation before the head.
    """
    owners, truths, rows, values, overlaps, box_errors = match(found, all_truths)
    # Every truth weighs the same, however many anchors it suits. Common shapes would otherwise drown the rare ones.
    weights = 1 / owners.bincount()[owners]
    weights /= weights.mean()
    objectness = logistic_loss(found.rows[..., 4], found.row_table(0, truths, rows, overlaps))
    parts = found.per_picture(
        box=BOX_WEIGHT * weights * box_errors,
        objectness=found.row_table(found.background_weights, truths, rows, weights) * objectness,
        classes=weights * found.class_loss(values[:, 5:], truths.classes),
    )
    return {name: part / max(1, len(rows) / found.pictures) for name, part in parts.items()}


def match(found: Predictions, all_truths: Truths) -> Matches:
    """Give each labelled object the boxes that it trains. A box that several want goes to the one it overlaps most."""
    owners, rows = _pairs(found, all_truths)
    truths = all_truths.take(owners)
    values = found.rows[truths.pictures, rows]
    boxes = found.head.boxes(values[:, :4].sigmoid(), found.priors[rows])
    kept = found.winners(truths, rows, iou(boxes.detach(), truths.xyxy))
    truths = truths.take(kept)
    boxes = boxes[kept]

    overlaps = iou(boxes, truths.xyxy)
    distance = ((boxes[:, :2] + boxes[:, 2:]) / 2 - truths.centres).square().sum(1)
    diagonal = (boxes[:, 2:].maximum(truths.xyxy[:, 2:]) - boxes[:, :2].minimum(truths.xyxy[:, :2])).square().sum(1)
    box_errors = 1 - overlaps + distance / diagonal.clamp(min=1e-6)
    return Matches(owners[kept], truths, rows[kept], values[kept], overlaps.detach(), box_errors)


def _pairs(found: Predictions, truths: Truths) -> tuple[Tensor, Tensor]:
    """Pair labelled objects with the predicted boxes that they train, and return the indices of both for each pair.

    An object gets every anchor that fits it, or else the most similar one, in the three cells nearest its centre.
    """
    ratios = truths.sizes[:, None] / found.anchors
    misfit = ratios.maximum(1 / ratios).amax(-1)
    fits = (misfit < _ANCHOR_FACTOR) | (misfit == misfit.amin(1, keepdim=True))
    positions = found.in_cells(truths)
    towards = torch.where(positions.frac() < 0.5, -1, 1)
    steps = towards.new_tensor([(0, 0), (1, 0), (0, 1)])[:, None, None]
    rows = found.rows_at(positions + towards * steps)  # past the border this is the own cell again, which counts once
    fits = fits.expand_as(rows)
    return fits.nonzero()[:, 1], rows[fits]
