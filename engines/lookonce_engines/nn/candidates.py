"""The deployed form of a detector: pixels in, its best candidates out. `contract` describes both."""

from collections.abc import Callable
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from lookonce_engines.nn.heads import HeadModule
from lookonce_engines.nn.late_classes import LateClasses
from lookonce_engines.nn.network import Network, as_pictures

# In a wide head a box costs much, and gives a candidate for each likely node of the tree.
_CANDIDATES_FOR_A_CELL, _LEAST_CELLS = 64, 32


class _Shortlist(NamedTuple):
    """No score exceeds its row's objectness, so class arithmetic is needed on the most likely rows only."""

    xywh: Tensor
    priors: Tensor
    objectness: Tensor
    class_values: Tensor
    cutoff: Tensor


class CandidateNetwork(nn.Module):
    capacity: Tensor

    def __init__(self, network: Network, capacity: int) -> None:
        super().__init__()
        self.network, self.late_classes = network, LateClasses.of(network)
        # A tensor, so that it stays a named constant in the ONNX file, which an engine can change without torch.
        self.register_buffer("capacity", torch.tensor(capacity))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        pictures, head = as_pictures(pixels), cast(HeadModule, self.network.heads[0])  # all heads decode alike
        rows = self._best_cells(pictures, self.late_classes) if self.late_classes else self._best_rows(pictures)
        class_count = self.network.graph.classes
        probabilities = head.class_probabilities(rows.class_values)
        all_scores = (rows.objectness[..., None] * probabilities).flatten(1)

        scores, pairs, cutoff = _best(all_scores, self.capacity)
        row = pairs // class_count
        classes = pairs - row * class_count
        columns = [_take_rows(head.boxes(rows.xywh, rows.priors), row), scores[..., None], classes.float()[..., None]]
        if head.word_tree:
            columns.append(_take_rows(rows.objectness[..., None], row))
            columns += [_take_rows(table.flatten(1)[..., None], pairs) for table in head.descent(probabilities)]
        return torch.cat(columns, dim=-1), torch.maximum(rows.cutoff, cutoff)

    def _best_rows(self, pictures: Tensor) -> _Shortlist:
        heads = list(zip(cast(list[HeadModule], self.network.heads), self.network(pictures), strict=True))
        rows = torch.cat([head.rows(features) for head, features in heads], dim=1)
        priors = torch.cat([head.priors(features, pictures) for head, features in heads])
        objectness, chosen, cutoff = _best(rows[:, :, 4], self.capacity, heads[0][0].probability)
        xywh, _, class_values = _take_rows(rows, chosen).split([4, 1, self.network.graph.classes], dim=-1)
        return _Shortlist(xywh, priors[chosen], objectness, class_values, cutoff)

    def _best_cells(self, pictures: Tensor, late: LateClasses) -> _Shortlist:
        """Each anchor has its own class weights, so each gets its own choice of cells."""
        head, (features,) = cast(HeadModule, self.network.heads[0]), self.network(pictures, without_last_kernel=True)
        boxes = late.boxes(features)
        count = (self.capacity // _CANDIDATES_FOR_A_CELL).clamp(min=_LEAST_CELLS)
        objectness, cells, cutoffs = _best(boxes[..., 4], count, head.probability)
        rows = (cells * late.anchors + torch.arange(late.anchors, device=cells.device)[:, None]).flatten(1)
        inputs = _take_rows(features.permute(0, 2, 3, 1).flatten(1, 2), cells)
        return _Shortlist(
            _take_rows(boxes.transpose(1, 2).flatten(1, 2), rows)[..., :4],
            head.priors(features, pictures)[rows],
            objectness.flatten(1),
            late.classes(inputs),
            cutoffs.amax(dim=1),
        )


def _best(
    values: Tensor, count: Tensor, as_score: Callable[[Tensor], Tensor] = lambda values: values
) -> tuple[Tensor, Tensor, Tensor]:
    """Along the last axis: the best scores, their places, and a bound on the rest, which is zero if there is none.

    Only those are turned into scores: OpenVINO would move that step ahead of a slice, and apply it to every column.
    """
    offered = values.shape[values.ndim - 1]
    kept, places = values.topk(cast(int, count.clamp(max=offered)), dim=values.ndim - 1)
    kept = as_score(kept)
    return kept, places, kept[..., -1] * (count < offered).float()


def _take_rows(table: Tensor, chosen: Tensor) -> Tensor:
    """(batch, rows, values) at (batch, ...) row numbers. Copying whole rows is far quicker than `gather`."""
    starts = torch.arange(table.shape[0], device=table.device) * table.shape[1]
    return table.flatten(0, 1)[chosen + starts.reshape(-1, *[1] * (chosen.ndim - 1))]
