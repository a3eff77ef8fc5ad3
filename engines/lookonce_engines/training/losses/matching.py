"""Provides what the losses share: a network's predictions, the labelled objects, and ways to pair the two."""

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookonce_engines.nn.heads import AnchorHead, HeadModule

_TRUTHS_AT_ONCE = 128  # bounds the memory that crowded batches take
_WITHIN_REGION = 0.7  # the share of a predicted box that must lie in an ignored region for the box to be ignored too


class Truths(NamedTuple):
    """Holds the labelled objects of a batch as tensors."""

    pictures: Tensor  # (n,) places in the batch
    classes: Tensor  # (n,)
    xyxy: Tensor  # (n, 4) in input pixels

    @classmethod
    def from_rows(cls, rows: Tensor) -> Self:
        """Make the labelled objects from (n, 6) rows: the picture's index in the batch, the class, and the corners."""
        return cls(rows[:, 0].long(), rows[:, 1].long(), rows[:, 2:])

    @property
    def centres(self) -> Tensor:
        """Return the (n, 2) centres of the boxes."""
        return (self.xyxy[:, :2] + self.xyxy[:, 2:]) / 2

    @property
    def sizes(self) -> Tensor:
        """Return the (n, 2) widths and heights, which are kept above zero so that they have a logarithm."""
        return (self.xyxy[:, 2:] - self.xyxy[:, :2]).clamp(min=0.01)

    def take(self, chosen: Tensor) -> "Truths":
        """Return the labelled objects that a mask or a tensor of indices selects."""
        return Truths(*(column[chosen] for column in self))


class Predictions:
    """Holds the raw outputs of all heads for a batch, in fp32, with their grids and anchors.

    A row is one predicted box: four coordinates, the objectness and the classes. `rows` has the shape
    (batch, rows, 5 + classes). A slot is one of the boxes that every cell of one head has: usually an anchor.
    """

    def __init__(self, heads: Sequence[HeadModule], features: Sequence[Tensor], pictures: Tensor, seen: int) -> None:
        self.head = heads[0]  # all decode alike
        self.seen = seen  # pictures, in the whole run
        self.input_size = pictures.new_tensor((pictures.shape[3], pictures.shape[2]))
        pairs = list(zip(heads, features, strict=True))
        self.rows = torch.cat([head.rows(values.float()) for head, values in pairs], dim=1)
        self.priors = torch.cat([head.priors(values, pictures) for head, values in pairs])
        slots = []
        start = 0
        for head, values in pairs:
            height, width, boxes = head.grid(values)
            slots += [(start + box, boxes, width, height) for box in range(boxes)]
            start += height * width * boxes
        table = torch.tensor(slots, device=pictures.device)
        self._first_rows = table[:, 0]  # (slots,): the row of each slot in its grid's first cell
        self._boxes = table[:, 1]  # (slots,): how many boxes a cell of that grid has
        self.grids = table[:, 2:]  # (slots, 2): the grid's width and height in cells
        self.anchors = self.priors[self._first_rows, 4:]  # (slots, 2)
        # (batch, rows): 0 for a box that is not to be trained as background, and otherwise 1.
        self.background_weights = torch.ones_like(self.rows[..., 0])

    @torch.no_grad()
    def ignore(self, regions: Truths) -> None:
        """Keep the predicted boxes that lie in these regions from being trained as background.

        The regions are crowds, and objects that are too difficult or doubtful to be asked for.
        """
        for picture in regions.pictures.unique():
            boxes = self.boxes_of(self.rows[picture])
            shared = shared_area(boxes, regions.xyxy[regions.pictures == picture, None]).amax(dim=0)
            areas = (boxes[:, 2:] - boxes[:, :2]).prod(dim=1)
            self.background_weights[picture, shared > _WITHIN_REGION * areas] = 0

    def boxes_of(self, rows: Tensor) -> Tensor:
        """Return the corners of all the predicted boxes of one picture or more, given their `rows`."""
        coordinates = rows[..., :4]
        # Training leaves out the logistic activation before a head with `new_coords`.
        is_logit = isinstance(self.head, AnchorHead) and self.head.new_coords
        return self.head.boxes(coordinates.sigmoid() if is_logit else coordinates, self.priors)

    @property
    def pictures(self) -> int:
        """Return the number of pictures to divide by for a mean, which is 1 if there are none."""
        return max(1, len(self.rows))

    def only(self, pictures: Tensor) -> "Predictions":
        """Return the predictions for the pictures that a mask selects."""
        part = copy.copy(self)
        part.rows = self.rows[pictures]
        part.background_weights = self.background_weights[pictures]
        return part

    def in_cells(self, truths: Truths) -> Tensor:
        """Return the centres of the labelled boxes in grid cells, as (n, slots, 2).

        A slot is one anchor of one head.
        """
        return (truths.centres / self.input_size)[:, None] * self.grids

    def rows_at(self, positions: Tensor) -> Tensor:
        """Return the indices of the predicted boxes at (..., slots, 2) positions in grid cells, as (..., slots).

        A slot is one anchor of one head. Positions outside a grid are clipped to it.
        """
        x, y = positions.long().clamp(min=0).minimum(self.grids - 1).unbind(-1)
        return self._first_rows + (y * self.grids[:, 0] + x) * self._boxes

    def best_anchor_rows(self, truths: Truths) -> tuple[Truths, Tensor]:
        """Assign each labelled object to the predicted box in its grid cell whose anchor is most like it.

        Return the objects, and the index in `rows` of each one's box. If two want the same box, the later gets it and
        the earlier is left out.
        """
        sizes = truths.sizes[:, None]
        shared = sizes.minimum(self.anchors).prod(-1)
        slots = (shared / (sizes.prod(-1) + self.anchors.prod(-1) - shared)).argmax(dim=1, keepdim=True)
        rows = self.rows_at(self.in_cells(truths)).gather(1, slots)[:, 0]
        kept = self.winners(truths, rows, torch.arange(len(rows), device=rows.device))
        return truths.take(kept), rows[kept]

    def winners(self, truths: Truths, rows: Tensor, priority: Tensor) -> Tensor:
        """Choose one labelled object for each predicted box that several want, and return the indices of all that stay.

        Object `i` wants the box with the index `rows[i]` in its picture. The highest `priority` wins.
        """
        by_priority = priority.argsort(descending=True, stable=True)
        rows_in_batch = truths.pictures * self.rows.shape[1] + rows
        sorted_rows, by_row = rows_in_batch[by_priority].sort(stable=True)
        is_first_of_its_row = sorted_rows.diff(prepend=sorted_rows.new_tensor([-1])) > 0
        return by_priority[by_row][is_first_of_its_row]

    def relative_to_priors(self, truths: Truths, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the offsets and sizes that the predicted boxes at indices `rows` need to match the labelled ones.

        They are relative to each box's grid cell and anchor (its prior), as `HeadModule.boxes` decodes them.
        """
        origin, reach, unit = self.priors[rows].split([2, 2, 2], dim=-1)
        return (truths.centres - origin) / reach, truths.sizes / unit

    def small_box_weight(self, truths: Truths) -> Tensor:
        """Return Darknet's loss weight for each labelled box: 2 for a tiny one, down to 1 for the whole picture."""
        return 2 - (truths.sizes / self.input_size).prod(-1)

    @torch.no_grad()
    def overlaps_a_truth(self, truths: Truths, threshold: float) -> Tensor:
        """Return a (batch, boxes) mask of the predicted boxes whose IoU with a labelled one is above the threshold."""
        boxes = self.boxes_of(self.rows)
        hits = torch.zeros_like(boxes[..., 0])
        for pictures, xyxy in zip(
            truths.pictures.split(_TRUTHS_AT_ONCE), truths.xyxy.split(_TRUTHS_AT_ONCE), strict=True
        ):
            hits.index_add_(0, pictures, (iou(boxes[pictures], xyxy[:, None]) > threshold).float())
        return hits > 0

    def row_table(self, background: Tensor | float, truths: Truths, rows: Tensor, values: Tensor | float) -> Tensor:
        """Return a (batch, boxes) tensor with a number for every predicted box, such as its target or its weight.

        It has `values` at the indices `rows`, which are assigned to the labelled objects `truths`, and `background`
        elsewhere.
        """
        table = torch.zeros_like(self.rows[..., 0]) + background
        table[truths.pictures, rows] = values
        return table

    def one_hot(self, classes: Tensor) -> Tensor:
        """Return (n, classes) with a 1 for each of the n classes, and 0 elsewhere."""
        return functional.one_hot(classes, self.rows.shape[2] - 5).float()

    def class_loss(self, logits: Tensor, classes: Tensor) -> Tensor:
        """Return the (n,) cross-entropies of (n, classes) logits against n labelled classes.

        In a tree of classes, a label's ancestors are true too, and the classes below it are unknown.
        """
        if self.head.softmax:
            return -self.log_probability(logits[:, None], classes)[:, 0]
        targets, weights = self._class_targets(classes)
        return (logistic_loss(logits, targets) * weights).sum(dim=1)

    def log_probability(self, logits: Tensor, classes: Tensor) -> Tensor:
        """Return the (n, rows) log-probabilities of n classes, from (n, rows, classes) logits.

        In a tree, a class's probability is the product of those along its path.
        """
        if tree := self.head.word_tree:
            logs = tree.log_conditionals(logits.flatten(0, 1).T).T.reshape(logits.shape)
        elif self.head.softmax:
            logs = logits.log_softmax(dim=-1)
        else:
            logs = functional.logsigmoid(logits)
        targets, _ = self._class_targets(classes)
        return (logs * targets[:, None]).sum(dim=-1)

    def _class_targets(self, classes: Tensor) -> tuple[Tensor, Tensor | float]:
        """Return the (n, classes) targets for n labels, and their weights in the loss.

        In a tree of classes, a label's ancestors are true too. The classes below it are unknown, and weigh 0.
        """
        if not self.head.word_tree:
            return self.one_hot(classes), 1.0
        tree = self.head.word_tree.tree
        labels = classes.numpy(force=True)[:, None]
        nodes = np.arange(len(tree))
        is_true = tree.is_within(labels, nodes)
        is_below = tree.is_within(nodes, labels)
        return self.rows.new_tensor(is_true), self.rows.new_tensor(is_true | ~is_below)

    def per_picture(self, box: Tensor, objectness: Tensor, classes: Tensor) -> dict[str, Tensor]:
        """Return the box, objectness and class terms of a loss by name, each as its mean sum for a picture."""
        parts = {"box": box, "objectness": objectness, "class": classes}
        return {name: part.sum() / self.pictures for name, part in parts.items()}


Loss = Callable[[Predictions, Truths], dict[str, Tensor]]


def shared_area(first: Tensor, second: Tensor) -> Tensor:
    """Return the areas in which boxes with (..., 4) corners overlap, broadcast against each other."""
    ax1, ay1, ax2, ay2 = first.unbind(-1)
    bx1, by1, bx2, by2 = second.unbind(-1)
    return (ax2.minimum(bx2) - ax1.maximum(bx1)).clamp(min=0) * (ay2.minimum(by2) - ay1.maximum(by1)).clamp(min=0)


def iou(first: Tensor, second: Tensor) -> Tensor:
    """Return the IoUs of boxes with (..., 4) corners, broadcast against each other."""
    ax1, ay1, ax2, ay2 = first.unbind(-1)
    bx1, by1, bx2, by2 = second.unbind(-1)
    shared = shared_area(first, second)
    return shared / ((ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared).clamp(min=1e-6)


def half_square(values: Tensor, targets: Tensor | float) -> Tensor:
    """Return half of each squared error, whose gradient is the error itself."""
    return (values - targets).square() / 2


def logistic_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return the binary cross-entropy of each logit."""
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
