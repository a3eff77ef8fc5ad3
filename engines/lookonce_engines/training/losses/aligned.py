"""Defines a variant of the modern loss for fine-tuning, in which each object's best boxes get the highest scores.

The modern loss asks for a high score from every box near an object. In a crowd some of those lie between two people,
and NMS then keeps one loose box for both. Here a box's target falls with how much worse it is than the object's best
box, as in task-aligned learning (TOOD, Feng et al., 2021). That needs a network whose boxes are roughly right already.
"""

from torch import Tensor

from lookonce_engines.training.losses.matching import Predictions, Truths, logistic_loss
from lookonce_engines.training.losses.modern import BOX_WEIGHT, match

# A box's merit is its IoU and its objectness, each to this power.
_OVERLAP_POWER = 3
_OBJECTNESS_POWER = 0.25
_LEAST_MERIT = 1e-5
_LEAST_WEIGHT = 0.1  # so that a poor box still improves
_OBJECTNESS_WEIGHT = 0.25


def aligned_loss(found: Predictions, all_truths: Truths) -> dict[str, Tensor]:
    """Return the loss's terms by name, as means over the labelled objects. The predictions are logits."""
    owners, truths, rows, values, overlaps, box_errors = match(found, all_truths)
    objects = len(all_truths.classes)

    def over_own_boxes(numbers: Tensor, reduction: str) -> Tensor:
        return numbers.new_zeros(objects).scatter_reduce(0, owners, numbers, reduction)[owners]

    merits = overlaps**_OVERLAP_POWER * values[:, 4].detach().sigmoid() ** _OBJECTNESS_POWER + _LEAST_MERIT
    targets = merits / over_own_boxes(merits, "amax") * over_own_boxes(overlaps, "amax")
    weights = targets + _LEAST_WEIGHT
    weights /= over_own_boxes(weights, "sum")
    objectness = logistic_loss(found.rows[..., 4], found.row_table(0, truths, rows, targets))
    parts = found.per_picture(
        box=BOX_WEIGHT * weights * box_errors,
        objectness=_OBJECTNESS_WEIGHT * found.row_table(found.background_weights, truths, rows, 1) * objectness,
        classes=weights * found.class_loss(values[:, 5:], truths.classes),
    )
    return {name: part / max(1, objects / found.pictures) for name, part in parts.items()}
