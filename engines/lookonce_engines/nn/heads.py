"""Box decoding, written once. Export carries it into the ONNX file."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from lookonce_engines.models.darknet import heads
from lookonce_engines.nn.word_tree import WordTree

# exp() of this makes any anchor larger than any picture, and stays finite in every precision.
_MAX_SIZE_LOGIT = 10.0


class HeadModule(nn.Module):
    """Presents a head's input as rows, and decodes them.

    A row is one box of one cell: x, y, w, h, objectness, then the class values. Its prior holds all else that decoding
    needs, so rows of several heads can be joined, thinned out and only then decoded.
    """

    word_tree: WordTree | None

    def __init__(self, layer: heads.Head, softmax: bool) -> None:
        super().__init__()
        self.softmax, self.word_tree = softmax, WordTree(layer.tree, softmax) if layer.tree else None

    def rows(self, features: Tensor) -> Tensor:
        """(batch, rows, 5 + classes), cell by cell."""
        raise NotImplementedError

    def priors(self, features: Tensor, pictures: Tensor) -> Tensor:
        """(rows, 6) in input pixels: the least x and y of a centre, their ranges, and a unit of width and height."""
        raise NotImplementedError

    def grid(self, features: Tensor) -> tuple[int, int, int]:
        """Cells down, cells across, and boxes in each."""
        raise NotImplementedError

    def probability(self, values: Tensor) -> Tensor:
        return values

    def offset(self, xy: Tensor) -> Tensor:
        """In the prior's ranges."""
        return self.probability(xy)

    def size(self, wh: Tensor) -> Tensor:
        """In the prior's units."""
        return wh

    def boxes(self, xywh: Tensor, priors: Tensor) -> Tensor:
        """(..., 4) raw values to (..., 4) corners in input pixels."""
        xy, wh = xywh.split([2, 2], dim=-1)
        origin, reach, unit = priors.split([2, 2, 2], dim=-1)
        centre, half = origin + self.offset(xy) * reach, self.size(wh) * (unit / 2)
        return torch.cat((centre - half, centre + half), dim=-1)

    def class_probabilities(self, values: Tensor) -> Tensor:
        """With a tree they are absolute."""
        if not (tree := self.word_tree):
            return values.softmax(dim=-1) if self.softmax else self.probability(values)
        by_node = values.flatten(0, -2).T
        absolute = tree.absolute(tree.conditionals(by_node) if self.softmax else self.probability(by_node))
        return absolute.T.reshape(values.shape)

    def descent(self, probabilities: Tensor) -> list[Tensor]:
        """`WordTree.descent` of `class_probabilities`."""
        assert self.word_tree
        return [
            table.T.reshape(probabilities.shape) for table in self.word_tree.descent(probabilities.flatten(0, -2).T)
        ]


class AnchorHead(HeadModule):
    """[yolo] and [region]."""

    anchors: Tensor

    def __init__(self, layer: heads.AnchoredHead) -> None:
        super().__init__(layer, softmax=isinstance(layer, heads.Region) and layer.softmax)
        self.classes, self.boxes_per_cell = layer.classes, len(layer.used_anchors)
        self.anchors_in_cells = isinstance(layer, heads.Region)
        self.scale_xy = layer.scale_xy if isinstance(layer, heads.Yolo) else 1.0
        self.new_coords = isinstance(layer, heads.Yolo) and layer.new_coords
        self.register_buffer("anchors", torch.tensor(layer.used_anchors, dtype=torch.float32), persistent=False)

    def rows(self, features: Tensor) -> Tensor:
        # No copy where channels come last, as they do in CPU engines.
        return features.permute(0, 2, 3, 1).reshape(features.shape[0], -1, 5 + self.classes)

    def grid(self, features: Tensor) -> tuple[int, int, int]:
        return features.shape[2], features.shape[3], self.boxes_per_cell

    def priors(self, features: Tensor, pictures: Tensor) -> Tensor:
        cells, cell_size = _cells(*self.grid(features), pictures)
        anchors = self.anchors * (cell_size if self.anchors_in_cells else torch.ones_like(cell_size))
        origin = (cells - (self.scale_xy - 1) / 2) * cell_size
        return torch.cat((origin, cell_size * self.scale_xy, anchors), dim=-1).reshape(-1, 6)

    def probability(self, values: Tensor) -> Tensor:
        # With new_coords the convolution before the head is already logistic.
        return values if self.new_coords else values.sigmoid()

    def size(self, wh: Tensor) -> Tensor:
        return 4 * wh * wh if self.new_coords else wh.clamp(max=_MAX_SIZE_LOGIT).exp()


class OffsetHead(AnchorHead):
    """[offsetregion]."""

    def priors(self, features: Tensor, pictures: Tensor) -> Tensor:
        corner, cell_size, anchors = super().priors(features, pictures).split([2, 2, 2], dim=-1)
        return torch.cat((corner + cell_size / 2, anchors, anchors), dim=-1)

    def offset(self, xy: Tensor) -> Tensor:
        return xy


class GridHead(HeadModule):
    """[detection]. Nothing is squashed, so scores can leave 0..1. A cell's boxes share its classes."""

    def __init__(self, layer: heads.Detection) -> None:
        super().__init__(layer, layer.softmax)
        self.layer = layer

    def rows(self, features: Tensor) -> Tensor:
        cells, boxes, classes = self.layer.side**2, self.layer.boxes, self.layer.classes
        shared, confidence, xywh = features.flatten(1).split([cells * classes, cells * boxes, cells * boxes * 4], dim=1)
        shared = torch.cat([shared.reshape(-1, cells, 1, classes)] * boxes, dim=2)
        columns = (xywh.reshape(-1, cells, boxes, 4), confidence.reshape(-1, cells, boxes, 1), shared)
        return torch.cat(columns, dim=-1).reshape(-1, cells * boxes, 5 + classes)

    def grid(self, features: Tensor) -> tuple[int, int, int]:
        return self.layer.side, self.layer.side, self.layer.boxes

    def priors(self, features: Tensor, pictures: Tensor) -> Tensor:
        cells, cell_size = _cells(*self.grid(features), pictures)
        return torch.cat((cells * cell_size, cell_size, cell_size * self.layer.side), dim=-1).reshape(-1, 6)

    def size(self, wh: Tensor) -> Tensor:
        return wh * wh if self.layer.sqrt else wh


class ClassifierHead(GridHead):
    """[softmax], as a grid of one cell whose one box is the whole picture. Engines then serve it like any detector."""

    whole_picture: Tensor

    def __init__(self, layer: heads.Softmax) -> None:
        super().__init__(heads.Detection(sources=(), classes=0, side=1, boxes=1, softmax=True, tree=layer.tree))
        self.temperature = layer.temperature
        self.register_buffer("whole_picture", torch.tensor([0.5, 0.5, 1, 1, 1]), persistent=False)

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
    """Each (cells, boxes, 2): the x and y of a cell in the grid, and its size in pixels."""
    ones = pictures.new_ones(height, width, boxes)
    columns = torch.arange(width, device=ones.device)[:, None] * ones
    lines = torch.arange(height, device=ones.device)[:, None, None] * ones
    cell_size = torch.stack((ones * pictures.shape[3] / width, ones * pictures.shape[2] / height), dim=-1)
    return torch.stack((columns, lines), dim=-1).reshape(-1, boxes, 2), cell_size.reshape(-1, boxes, 2)
