"""What the losses share: a network's rows, the truths, and ways to pair them."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookonce_engines.nn.heads import HeadModule

_TRUTHS_AT_ONCE = 128  # bounds the memory that crowded batches take


class Truths(NamedTuple):
    pictures: Tensor  # (n,) places in the batch
    classes: Tensor  # (n,)
    xyxy: Tensor  # (n, 4) in input pixels

    @classmethod
    def from_rows(cls, rows: Tensor) -> Self:
        return cls(rows[:, 0].long(), rows[:, 1].long(), rows[:, 2:])

    @property
    def centres(self) -> Tensor:
        return (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2

    @property
    def sizes(self) -> Tensor:
        return (self.xyxy[:, 2:] - self.xyxy[:, :2]).clamp(min=0.01)

    def take(self, chosen: Tensor) -> "Truths":
        return Truths(*(column[chosen] for column in self))


class Predictions:
    """The rows of all heads, joined, in fp32. A slot is one of a cell's boxes in one head: usually an anchor."""

    def __init__(self, heads: Sequence[HeadModule], features: Sequence[Tensor], pictures: Tensor, seen: int) -> None:
        self.head = heads[0]  # all decode alike
        self.seen = seen  # pictures, in the whole run
        self.input_size = pictures.new_tensor((pictures.shape[3], pictures.shape[2]))
        pairs = list(zip(heads, features, strict=True))
        self.rows = torch.cat([head.rows(values.float()) for head, values in pairs], dim=1)
        self.priors = torch.cat([head.priors(values, pictures) for head, values in pairs])
        slots, start = [], 0
        for head, values in pairs:
            height, width, boxes = head.grid(values)
            slots += [(start + box, boxes, width, height) for box in range(boxes)]
            start += height * width * boxes
        table = torch.tensor(slots, device=pictures.device)
        self._first_rows, self._boxes, self.grids = table[:, 0], table[:, 1], table[:, 2:]
        self.anchors = self.priors[self._first_rows, 4:]  # (slots, 2)

    @property
    def pictures(self) -> int:
        return max(1, len(self.rows))  # for means

    def only(self, pictures: Tensor) -> "Predictions":
        part = copy.copy(self)
        part.rows = self.rows[pictures]
        return part

    def in_cells(self, truths: Truths) -> Tensor:
        """(n, slots, 2): each centre in the units of each slot's grid."""
        return (truths.centres / self.input_size)[:, None] * self.grids

    def rows_at(self, positions: Tensor) -> Tensor:
        """(..., slots, 2) in cells to (..., slots) row numbers. A centre on the far border is in the last cell."""
        x, y = positions.long().clamp(min=0).minimum(self.grids - 1).unbind(-1)
        return self._first_rows + (y * self.grids[:, 0] + x) * self._boxes

    def best_anchor_rows(self, truths: Truths) -> tuple[Truths, Tensor]:
        """Each truth gets the anchor in its cell that is most like it. Of two that want one row, the later wins."""
        sizes = truths.sizes[:, None]
        shared = sizes.minimum(self.anchors).prod(-1)
        slots = (shared / (sizes.prod(-1) + self.anchors.prod(-1) - shared)).argmax(dim=1, keepdim=True)
        rows = self.rows_at(self.in_cells(truths)).gather(1, slots)[:, 0]
        kept = self.winners(truths, rows, torch.arange(len(rows), device=rows.device))
        return truths.take(kept), rows[kept]

    def winners(self, truths: Truths, rows: Tensor, merit: Tensor) -> Tensor:
        """Which pairs stay, so that a row serves only its truth of highest merit."""
        order = merit.argsort(descending=True, stable=True)
        places, by_place = (truths.pictures * self.rows.shape[1] + rows)[order].sort(stable=True)
        return order[by_place][places.diff(prepend=places.new_tensor([-1])) > 0]

    def relative_to_priors(self, truths: Truths, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The offsets and sizes that `HeadModule.boxes` would turn into the truths."""
        origin, reach, unit = self.priors[rows].split([2, 2, 2], dim=-1)
        return (truths.centres - origin) / reach, truths.sizes / unit

    def small_box_weight(self, truths: Truths) -> Tensor:
        return 2 - (truths.sizes / self.input_size).prod(-1)

    @torch.no_grad()
    def overlaps_a_truth(self, truths: Truths, threshold: float) -> Tensor:
        """(batch, rows): whether a predicted box has more than this IoU with any truth in its picture."""
        boxes = self.head.boxes(self.rows[..., :4], self.priors)
        hits = torch.zeros_like(boxes[..., 0])
        for pictures, xyxy in zip(
            truths.pictures.split(_TRUTHS_AT_ONCE), truths.xyxy.split(_TRUTHS_AT_ONCE), strict=True
        ):
            hits.index_add_(0, pictures, (iou(boxes[pictures], xyxy[:, None]) > threshold).float())
        return hits > 0

    def spread(self, background: Tensor | float, truths: Truths, rows: Tensor, values: Tensor | float) -> Tensor:
        """(batch, rows): `values` at the truths' rows, and `background` elsewhere."""
        table = torch.zeros_like(self.rows[..., 0]) + background
        table[truths.pictures, rows] = values
        return table

    def one_hot(self, classes: Tensor) -> Tensor:
        return functional.one_hot(classes, self.rows.shape[2] - 5).float()

    def class_loss(self, logits: Tensor, classes: Tensor) -> Tensor:
        """Cross-entropy, (n,). In a tree a label's ancestors are true too, and what lies below it is unknown."""
        if self.head.softmax:
            return -self.log_probability(logits[:, None], classes)[:, 0]
        is_true, is_known = self._what_is_said_by(classes)
        return (logistic_loss(logits, is_true) * is_known).sum(dim=1)

    def log_probability(self, logits: Tensor, classes: Tensor) -> Tensor:
        """(n, rows, classes) logits to (n, rows): of each of the n classes, along its whole path."""
        if tree := self.head.word_tree:
            logs = tree.log_conditionals(logits.flatten(0, 1).T).T.reshape(logits.shape)
        else:
            logs = logits.log_softmax(dim=-1) if self.head.softmax else functional.logsigmoid(logits)
        return (logs * self._what_is_said_by(classes)[0][:, None]).sum(dim=-1)

    def _what_is_said_by(self, classes: Tensor) -> tuple[Tensor, Tensor | float]:
        """Each (n, classes): which are true, and which are known to be true or false."""
        if not self.head.word_tree:
            return self.one_hot(classes), 1.0
        tree, labels = self.head.word_tree.tree, classes.numpy(force=True)[:, None]
        is_true, is_below = tree.is_within(labels, nodes := np.arange(len(tree))), tree.is_within(nodes, labels)
        return self.rows.new_tensor(is_true), self.rows.new_tensor(is_true | ~is_below)

    def per_picture(self, box: Tensor, objectness: Tensor, classes: Tensor) -> dict[str, Tensor]:
        parts = {"box": box, "objectness": objectness, "class": classes}
        return {name: part.sum() / self.pictures for name, part in parts.items()}


Loss = Callable[[Predictions, Truths], dict[str, Tensor]]


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Of corners, broadcast against each other."""
    (ax1, ay1, ax2, ay2), (bx1, by1, bx2, by2) = first.unbind(-1), second.unbind(-1)
    shared = (ax2.minimum(bx2) - ax1.maximum(bx1)).clamp(min=0) * (ay2.minimum(by2) - ay1.maximum(by1)).clamp(min=0)
    return shared / ((ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared).clamp(min=1e-6)


def half_square(values: Tensor, targets: Tensor | float) -> Tensor:
    return (values - targets).square() / 2


def logistic_loss(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
