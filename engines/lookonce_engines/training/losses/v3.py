"""Defines YOLOv3's loss: one anchor for each labelled object, and cross-entropy for all but the boxes' sizes."""

from torch import Tensor

from lookonce_engines.training.losses.matching import Predictions, Truths, half_square, logistic_loss

_IGNORE_ABOVE = 0.5  # as in the paper: a box with more IoU than this is not trained as background


def v3_loss(found: Predictions, all_truths: Truths) -> dict[str, Tensor]:
    """Return the terms of YOLOv3's loss by name. Each labelled object trains the most similar anchor of all heads."""
    truths, rows = found.best_anchor_rows(all_truths)
    xy, wh, _, classes = found.rows[truths.pictures, rows].tensor_split([2, 4, 5], dim=1)
    offsets, sizes = found.relative_to_priors(truths, rows)
    background_weights = found.background_weights * ~found.overlaps_a_truth(all_truths, _IGNORE_ABOVE)
    object_weights = found.row_table(background_weights, truths, rows, 1)
    return found.per_picture(
        box=found.small_box_weight(truths)[:, None] * (logistic_loss(xy, offsets) + half_square(wh, sizes.log())),
        objectness=object_weights * logistic_loss(found.rows[..., 4], found.row_table(0, truths, rows, 1)),
        classes=found.class_loss(classes, truths.classes),
    )
