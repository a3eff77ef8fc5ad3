"""Box decoding, written once. Export carries it into the ONNX file."""

import torch
from torch import Tensor, nn

from lookonce_engines.darknet import layers

# exp() of this makes any anchor larger than any picture, and stays finite in every precision.
_MAX_SIZE_LOGIT = 10.0


class AnchorHead(nn.Module):
    """A [yolo] or [region] layer.

    A row is one anchor in one cell: x, y, w, h, objectness, then the class values. Its prior holds all else that
    decoding needs, so rows of several heads can be joined, thinned out and only then decoded.
    """

    anchors: Tensor

    def __init__(self, layer: layers.Head) -> None:
        super().__init__()
        self.classes = layer.classes
        self.anchors_in_cells = isinstance(layer, layers.Region)
        self.softmax = isinstance(layer, layers.Region) and layer.softmax
        self.scale_xy = layer.scale_xy if isinstance(layer, layers.Yolo) else 1.0
        self.new_coords = isinstance(layer, layers.Yolo) and layer.new_coords
        self.register_buffer("anchors", torch.tensor(layer.used_anchors), persistent=False)

    def rows(self, features: Tensor) -> Tensor:
        """(batch, anchors * values, h, w) to (batch, h * w * anchors, values): no copy where channels come last."""
        return features.permute(0, 2, 3, 1).reshape(features.shape[0], -1, 5 + self.classes)

    def priors(self, features: Tensor, pictures: Tensor) -> Tensor:
        """(rows, 6) in input pixels: the least x and y of a centre, their ranges, and the anchor's width and height."""
        height, width = features.shape[2:]
        ones = self.anchors.new_ones(height, width)
        columns = torch.arange(width, device=ones.device) * ones
        lines = torch.arange(height, device=ones.device)[:, None] * ones
        cells = torch.stack((columns, lines), dim=-1).reshape(-1, 1, 2)
        cell_size = torch.stack((ones * pictures.shape[3] / width, ones * pictures.shape[2] / height), dim=-1)
        cell_size = cell_size.reshape(-1, 1, 2) * torch.ones_like(self.anchors)
        anchors = self.anchors * (cell_size if self.anchors_in_cells else torch.ones_like(cell_size))
        origin = (cells - (self.scale_xy - 1) / 2) * cell_size
        return torch.cat((origin, cell_size * self.scale_xy, anchors), dim=-1).reshape(-1, 6)

    def probability(self, values: Tensor) -> Tensor:
        # With new_coords the convolution before the head is already logistic.
        return values if self.new_coords else values.sigmoid()

    def boxes(self, xywh: Tensor, priors: Tensor) -> Tensor:
        """(..., 4) raw values to (..., 4) corners in input pixels."""
        xy, wh = xywh.split([2, 2], dim=-1)
        origin, reach, anchor = priors.split([2, 2, 2], dim=-1)
        centre = origin + self.probability(xy) * reach
        half = anchor * (2 * wh * wh if self.new_coords else wh.clamp(max=_MAX_SIZE_LOGIT).exp() / 2)
        return torch.cat((centre - half, centre + half), dim=-1)

    def class_probabilities(self, values: Tensor) -> Tensor:
        return values.softmax(dim=-1) if self.softmax else self.probability(values)
