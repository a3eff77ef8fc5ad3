"""A later recipe for [yolo] heads with `new_coords`: many rows for each truth, and a loss on the decoded box."""

import torch
from torch import Tensor

from lookonce_engines.training.losses.matching import Predictions, Truths, iou, logistic_loss

_ANCHOR_FACTOR = 3  # an anchor serves every truth whose sides are within this of its own
_BOX_WEIGHT = 5


def modern_loss(found: Predictions, truths: Truths) -> dict[str, Tensor]:
    """The rows are logits: training leaves out the logistic layer before the head. The mean is over the pairs."""
    truths, rows = _pairs(found, truths)
    values = found.rows[truths.pictures, rows]
    boxes = found.head.boxes(values[:, :4].sigmoid(), found.priors[rows])
    kept = found.winners(truths, rows, iou(boxes.detach(), truths.xyxy))
    truths, rows, values, boxes = truths.take(kept), rows[kept], values[kept], boxes[kept]

    overlap = iou(boxes, truths.xyxy)
    distance = ((boxes[:, :2] + boxes[:, 2:]) / 2 - truths.centres).square().sum(1)
    diagonal = (boxes[:, 2:].maximum(truths.xyxy[:, 2:]) - boxes[:, :2].minimum(truths.xyxy[:, :2])).square().sum(1)
    parts = found.per_picture(
        box=_BOX_WEIGHT * (1 - overlap + distance / diagonal.clamp(min=1e-6)),  # DIoU
        objectness=logistic_loss(found.rows[..., 4], found.spread(0, truths, rows, overlap.detach())),
        classes=logistic_loss(values[:, 5:], found.one_hot(truths)),
    )
    return {name: part / max(1, len(rows) / found.pictures) for name, part in parts.items()}


def _pairs(found: Predictions, truths: Truths) -> tuple[Truths, Tensor]:
    """Every fitting anchor, or else the nearest, in the truth's own cell and the two neighbours nearest its centre."""
    ratios = truths.sizes[:, None] / found.anchors
    misfit = ratios.maximum(1 / ratios).amax(-1)
    fits = (misfit < _ANCHOR_FACTOR) | (misfit == misfit.amin(1, keepdim=True))
    positions = found.in_cells(truths)
    towards = torch.where(positions.frac() < 0.5, -1, 1)
    steps = towards.new_tensor([(0, 0), (1, 0), (0, 1)])[:, None, None]
    rows = found.rows_at(positions + towards * steps)  # past the border this is the own cell again, which counts once
    fits = fits.expand_as(rows)
    return truths.take(fits.nonzero()[:, 1]), rows[fits]
