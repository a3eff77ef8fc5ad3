"""Defines YOLOv1's loss: sums of squares, with one labelled object for a cell and one box responsible for it."""

from typing import cast

import torch
from torch import Tensor

from lookonce_engines.nn.heads import GridHead
from lookonce_engines.training.losses.matching import Predictions, Truths, half_square, iou

# The paper's two lambdas.
_COORDINATE_WEIGHT = 5
_EMPTY_WEIGHT = 0.5


def v1_loss(found: Predictions, truths: Truths) -> dict[str, Tensor]:
    """Return the terms of YOLOv1's loss by name.

    Of several labelled objects in one grid cell, only the first counts.
    """
    head = cast(GridHead, found.head)
    in_cell = found.rows_at(found.in_cells(truths))
    first = found.winners(truths, in_cell[:, 0], -torch.arange(len(in_cell), device=in_cell.device))
    truths = truths.take(first)
    in_cell = in_cell[first]

    with torch.no_grad():
        boxes = head.boxes(found.rows[truths.pictures[:, None], in_cell, :4], found.priors[in_cell])
        overlap = iou(boxes, truths.xyxy[:, None])
        centres = (boxes[..., :2] + boxes[..., 2:]) / 2
        sizes = boxes[..., 2:] - boxes[..., :2]
        errors = torch.cat((centres - truths.centres[:, None], sizes - truths.sizes[:, None]), dim=-1)
        # Where no box overlaps, the nearest one is responsible.
        best = torch.where(overlap.any(1, keepdim=True), overlap, -errors.norm(dim=-1)).argmax(dim=1, keepdim=True)
    rows = in_cell.gather(1, best)[:, 0]
    responsible = found.rows[truths.pictures, rows]

    offsets, sizes = found.relative_to_priors(truths, rows)
    coordinates = torch.cat((offsets, sizes.sqrt() if head.layer.sqrt else sizes), dim=1)
    confidence = found.row_table(0, truths, rows, overlap.gather(1, best)[:, 0])
    object_weights = found.row_table(_EMPTY_WEIGHT * found.background_weights, truths, rows, 1)
    return found.per_picture(
        box=_COORDINATE_WEIGHT * half_square(responsible[:, :4], coordinates),
        objectness=object_weights * half_square(found.rows[..., 4], confidence),
        classes=half_square(head.class_probabilities(responsible[:, 5:]), found.one_hot(truths.classes)),
    )
