"""The deployed form of a detector: pixels in, its best candidates out. `contract` describes both."""

from typing import cast

import torch
from torch import Tensor, nn

from lookonce_engines.nn.heads import HeadModule
from lookonce_engines.nn.network import Network, as_pictures


class CandidateNetwork(nn.Module):
    capacity: Tensor

    def __init__(self, network: Network, capacity: int) -> None:
        super().__init__()
        self.network = network
        # A tensor, so that it stays a named constant in the ONNX file, which an engine can change without torch.
        self.register_buffer("capacity", torch.tensor(capacity))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        pictures = as_pictures(pixels)
        heads = list(zip(cast(list[HeadModule], self.network.heads), self.network(pictures), strict=True))
        rows = torch.cat([head.rows(features) for head, features in heads], dim=1)
        priors = torch.cat([head.priors(features, pictures) for head, features in heads])
        head = heads[0][0]  # all decode alike
        class_count = self.network.graph.classes

        # No score exceeds its row's objectness, so class arithmetic is needed on the most likely rows only.
        objectness, chosen = self._best(rows[:, :, 4])
        objectness = head.probability(objectness)
        xywh, _, class_values = _take_rows(rows, chosen).split([4, 1, class_count], dim=-1)
        boxes = head.boxes(xywh, priors[chosen])
        all_scores = (objectness[..., None] * head.class_probabilities(class_values)).flatten(1)

        scores, pairs = self._best(all_scores)
        row = pairs // class_count
        classes = (pairs - row * class_count).float()
        candidates = torch.cat((_take_rows(boxes, row), scores[..., None], classes[..., None]), dim=-1)
        cutoff = torch.maximum(self._cutoff(objectness, rows), self._cutoff(scores, all_scores))
        return candidates, cutoff

    def _best(self, values: Tensor) -> tuple[Tensor, Tensor]:
        return values.topk(cast(int, self.capacity.clamp(max=values.shape[1])), dim=1)

    def _cutoff(self, kept: Tensor, offered: Tensor) -> Tensor:
        """A bound on what `_best` left out: its last value, or zero when it kept everything."""
        return kept[:, -1] * (self.capacity < offered.shape[1]).float()


def _take_rows(table: Tensor, chosen: Tensor) -> Tensor:
    """(batch, rows, values) at (batch, k) row numbers. Copying whole rows is far quicker than `gather`."""
    starts = torch.arange(table.shape[0], device=table.device)[:, None] * table.shape[1]
    return table.flatten(0, 1)[chosen + starts]
