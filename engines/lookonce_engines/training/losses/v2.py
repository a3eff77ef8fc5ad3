"""Defines YOLOv2's loss, as Darknet's [region] layer has it."""

import torch
from torch import Tensor

from lookonce_engines.training.losses.matching import Predictions, Truths, half_square, iou

_OBJECT_WEIGHT = 5  # `object_scale` in Darknet's cfg
_IGNORE_ABOVE = 0.6  # `thresh` there: a box with more IoU than this is not trained as background
_PULL_PICTURES = 12_800  # for so long, every box is pulled towards its anchor
_PULL_WEIGHT = 0.01


def v2_loss(found: Predictions, all_truths: Truths) -> dict[str, Tensor]:
    """Return the terms of YOLOv2's loss by name.

    Each labelled object trains the most similar anchor of its grid cell.
    """
    head = found.head
    truths, rows = found.best_anchor_rows(all_truths)
    responsible = found.rows[truths.pictures, rows]

    offsets, sizes = found.relative_to_priors(truths, rows)
    predicted = torch.cat((head.offset(found.rows[..., :2]), found.rows[..., 2:4]), dim=-1)
    targets = torch.zeros_like(predicted)
    targets[..., :2] = head.offset(targets[..., :2])  # the middle of the cell
    targets[truths.pictures, rows] = torch.cat((offsets, sizes.log()), dim=1)
    pull = _PULL_WEIGHT if found.seen < _PULL_PICTURES else 0
    box_weights = found.row_table(pull, truths, rows, found.small_box_weight(truths))

    overlap = iou(head.boxes(responsible[:, :4], found.priors[rows]), truths.xyxy).detach()
    background_weights = found.background_weights * ~found.overlaps_a_truth(all_truths, _IGNORE_ABOVE)
    object_weights = found.row_table(background_weights, truths, rows, _OBJECT_WEIGHT)
    return found.per_picture(
        box=box_weights * half_square(predicted, targets).sum(-1),
        objectness=object_weights
        * half_square(found.rows[..., 4].sigmoid(), found.row_table(0, truths, rows, overlap)),
        # Darknet prints squares here too, but passes target minus probability straight back: cross-entropy's gradient.
        classes=found.class_loss(responsible[:, 5:], truths.classes),
    )
