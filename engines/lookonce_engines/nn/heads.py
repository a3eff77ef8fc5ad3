"""Decodes the output of each kind of head into boxes and probabilities.

Training, export and the torch back end all decode with these modules.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from typing_extensions import override

from lookonce_engines.models.darknet import heads
from lookonce_engines.nn.word_tree import WordTree

# exp() of this makes any anchor larger than any picture, and stays finite in every precision.
_MAX_SIZE_LOGIT = 10.0


class HeadModule(nn.Module):
    """Arranges a head's input as rows, and decodes them.

    A row is one box of one cell: x, y, w, h, objectness, then the class values. Each row has a prior, which holds all
    else that decoding needs. So the rows of several heads can be joined and thinned out before they are decoded.
    """

    word_tree: WordTree | None

    def __init__(self, layer: heads.Head, softmax: bool) -> None:
        super().__init__()
        self.softmax = softmax
        self.word_tree = WordTree(layer.tree, softmax) if layer.tree else None

    def rows(self, features: Tensor) -> Tensor:
        """Return the head's input as (batch, rows, 5 + classes), cell by cell."""
        raise NotImplementedError

    def priors(self, features: Tensor, pictures: Tensor) -> Tensor:
        """Return the (rows, 6) priors in input pixels.

        A prior is the least x and y that the box's centre can have, the range of each, and the units of the box's width
        and height.
        """
        raise NotImplementedError

    def grid(self, features: Tensor) -> tuple[int, int, int]:
        """Return the numbers of cells down, of cells across, and of boxes in each cell."""
        raise NotImplementedError

    def probability(self, values: Tensor) -> Tensor:
        """Turn raw objectness or class values into probabilities, each on its own."""
        return values

    def offset(self, xy: Tensor) -> Tensor:
        """Turn raw x and y into the centre's offset, as a fraction of the range that the row's prior allows it."""
        return self.probability(xy)

    def size(self, wh: Tensor) -> Tensor:
        """Turn raw w and h into multiples of the prior's width and height, which are usually an anchor's."""
        return wh

    def boxes(self, xywh: Tensor, priors: Tensor) -> Tensor:
        """Decode (..., 4) raw values and their (..., 6) priors into (..., 4) corners in input pixels."""
        xy, wh = xywh.split([2, 2], dim=-1)
        origin, reach, unit = priors.split([2, 2, 2], dim=-1)
        centre = origin + self.offset(xy) * reach
        half = self.size(wh) * (unit / 2)
        return torch.cat((centre - half, centre + half), dim=-1)

    def class_probabilities(self, values: Tensor) -> Tensor:
        """Turn (..., classes) raw values into probabilities. With a tree, these are the absolute ones."""
        tree = self.word_tree
        if tree is None:
            return values.softmax(dim=-1) if self.softmax else self.probability(values)
        by_node = values.flatten(0, -2).T
        absolute = tree.absolute(tree.conditionals(by_node) if self.softmax else self.probability(by_node))
        return absolute.T.reshape(values.shape)

    def descent(self, probabilities: Tensor) -> list[Tensor]:
        """Return the two tables of `WordTree.descent` for (..., classes) absolute probabilities, in that shape."""
        assert self.word_tree
        by_node = probabilities.flatten(0, -2).T
        return [table.T.reshape(probabilities.shape) for table in self.word_tree.descent(by_node)]


class AnchorHead(HeadModule):
    """Decodes [yolo] and [region] layers, whose boxes are relative to a cell and an anchor."""

    anchors: Tensor

    def __init__(self, layer: heads.AnchoredHead) -> None:
        super().__init__(layer, softmax=isinstance(layer, heads.Region) and layer.softmax)
        self.classes = layer.classes
        self.boxes_per_cell = len(layer.used_anchors)
        self.anchors_in_cells = isinstance(layer, heads.Region)
        self.scale_xy = layer.scale_xy if isinstance(layer, heads.Yolo) else 1.0
        self.new_coords = isinstance(layer, heads.Yolo) and layer.new_coords
        self.register_buffer("anchors", torch.tensor(layer.used_anchors, dtype=torch.float32), persistent=False)

    @override
    def rows(self, features: Tensor) -> Tensor:
        # No copy where channels come last, as they do in CPU engines.
        return features.permute(0, 2, 3, 1).reshape(features.shape[0], -1, 5 + self.classes)

    @override
    def grid(self, features: Tensor) -> tuple[int, int, int]:
        return features.shape[2], features.shape[3], self.boxes_per_cell

    @override
    def priors(self, features: Tensor, pictures: Tensor) -> Tensor:
        cells, cell_size = _cells(*self.grid(features), pictures)
        anchors = self.anchors * (cell_size if self.anchors_in_cells else torch.ones_like(cell_size))
        origin = (cells - (self.scale_xy - 1) / 2) * cell_size
        return torch.cat((origin, cell_size * self.scale_xy, anchors), dim=-1).reshape(-1, 6)

    @override
    def probability(self, values: Tensor) -> Tensor:
        # With new_coords the convolution before the head is already logistic.
        return values if self.new_coords else values.sigmoid()

    @override
    def size(self, wh: Tensor) -> Tensor:
        return 4 * wh * wh if self.new_coords else wh.clamp(max=_MAX_SIZE_LOGIT).exp()


class OffsetHead(AnchorHead):
    """Decodes [offsetregion] layers, where a centre can move any number of anchor sizes from its cell's."""

    @override
    def priors(self, features: Tensor, pictures: Tensor) -> Tensor:
        corner, cell_size, anchors = super().priors(features, pictures).split([2, 2, 2], dim=-1)
        return torch.cat((corner + cell_size / 2, anchors, anchors), dim=-1)

    @override
    def offset(self, xy: Tensor) -> Tensor:
        return xy


class GridHead(HeadModule):
    """Decodes YOLOv1's [detection] layer, where the boxes of a cell share their classes.

    It applies no sigmoid, so scores can lie outside 0 to 1.
    """

    def __init__(self, layer: heads.Detection) -> None:
        super().__init__(layer, layer.softmax)
        self.layer = layer

    @override
    def rows(self, features: Tensor) -> Tensor:
        cells = self.layer.side**2
        boxes = self.layer.boxes
        classes = self.layer.classes
        shared, confidence, xywh = features.flatten(1).split([cells * classes, cells * boxes, cells * boxes * 4], dim=1)
        shared = torch.cat([shared.reshape(-1, cells, 1, classes)] * boxes, dim=2)
        columns = (xywh.reshape(-1, cells, boxes, 4), confidence.reshape(-1, cells, boxes, 1), shared)
        return torch.cat(columns, dim=-1).reshape(-1, cells * boxes, 5 + classes)

    @override
    def grid(self, features: Tensor) -> tuple[int, int, int]:
        return self.layer.side, self.layer.side, self.layer.boxes

    @override
    def priors(self, features: Tensor, pictures: Tensor) -> Tensor:
        cells, cell_size = _cells(*self.grid(features), pictures)
        return torch.cat((cells * cell_size, cell_size, cell_size * self.layer.side), dim=-1).reshape(-1, 6)

    @override
    def size(self, wh: Tensor) -> Tensor:
        return wh * wh if self.layer.sqrt else wh


class ClassifierHead(GridHead):
    """Decodes a [softmax] layer as a grid of one cell, whose one box is the whole picture.

    Engines can then run a classifier like any detector.
    """

    whole_picture: Tensor

    def __init__(self, layer: heads.Softmax) -> None:
        super().__init__(heads.Detection(sources=(), classes=0, side=1, boxes=1, softmax=True, tree=layer.tree))
        self.temperature = layer.temperature
        self.register_buffer("whole_picture", torch.tensor([0.5, 0.5, 1, 1, 1]), persistent=False)

    @override
    def rows(self, features: Tensor) -> Tensor:
        logits = features.flatten(1) / self.temperature
        return torch.cat((self.whole_picture.expand(logits.shape[0], 5), logits), dim=1)[:, None]


HEADS: dict[type[heads.Head], Callable[[Any], HeadModule]] = {
    heads.Yolo: AnchorHead,
    heads.Region: AnchorHead,
    heads.OffsetRegion: OffsetHead,
    heads.Detection: GridHead,
    heads.Softmax: ClassifierHead,
}


def _cells(height: int, width: int, boxes: int, pictures: Tensor) -> tuple[Tensor, Tensor]:
    """Return each cell's x and y in the grid, and its size in pixels, both as (cells, boxes, 2)."""
    ones = pictures.new_ones(height, width, boxes)
    columns = torch.arange(width, device=ones.device)[:, None] * ones
    lines = torch.arange(height, device=ones.device)[:, None, None] * ones
    cell_size = torch.stack((ones * pictures.shape[3] / width, ones * pictures.shape[2] / height), dim=-1)
    return torch.stack((columns, lines), dim=-1).reshape(-1, boxes, 2), cell_size.reshape(-1, boxes, 2)
