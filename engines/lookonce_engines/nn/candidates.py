"""Wraps a network into its deployed form, which takes pixels and returns its best candidates.

`models.contract` describes both ends. Export traces this module into the ONNX file, and the torch back end runs it.
"""

from collections.abc import Callable
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from lookonce_engines.nn.heads import HeadModule
from lookonce_engines.nn.late_classes import LateClasses
from lookonce_engines.nn.network import Network, as_pictures

# With very many classes a box is costly, and gives a candidate for each likely node of the tree. So each anchor keeps
# only one cell for this many candidates of the capacity.
_CANDIDATES_PER_CELL = 64
_MIN_CELLS = 32


class _Shortlist(NamedTuple):
    """Holds the rows of the heads' output (one for each box) with the highest objectness, not yet decoded.

    No score exceeds its row's objectness, so class probabilities are needed for these rows only.
    """

    xywh: Tensor  # (batch, rows, 4)
    priors: Tensor  # (batch, rows, 6)
    objectness: Tensor  # (batch, rows)
    class_values: Tensor  # (batch, rows, classes)
    cutoff: Tensor  # (batch,): no other row has a higher objectness


class CandidateNetwork(nn.Module):
    """Runs a network on pixels, and returns the `capacity` pairs of a box and a class that score highest."""

    capacity: Tensor

    def __init__(self, network: Network, capacity: int) -> None:
        super().__init__()
        self.network = network
        self.late_classes = LateClasses.of(network)
        # A tensor, so that it stays a named constant in the ONNX file, which an engine can change without torch.
        self.register_buffer("capacity", torch.tensor(capacity))

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the contract's `candidates` and `cutoff` for (batch, height, width, channels) bytes."""
        pictures = as_pictures(pixels)
        head = cast(HeadModule, self.network.heads[0])  # all heads decode alike
        rows = self._best_cells(pictures, self.late_classes) if self.late_classes else self._best_rows(pictures)
        class_count = self.network.graph.classes
        probabilities = head.class_probabilities(rows.class_values)
        all_scores = (rows.objectness[..., None] * probabilities).flatten(1)

        scores, pairs, cutoff = top_scores(all_scores, self.capacity)
        row = pairs // class_count
        classes = pairs - row * class_count
        columns = [_take_rows(head.boxes(rows.xywh, rows.priors), row), scores[..., None], classes.float()[..., None]]
        if head.word_tree:
            columns.append(_take_rows(rows.objectness[..., None], row))
            columns += [_take_rows(table.flatten(1)[..., None], pairs) for table in head.descent(probabilities)]
        return torch.cat(columns, dim=-1), torch.maximum(rows.cutoff, cutoff)

    def _best_rows(self, pictures: Tensor) -> _Shortlist:
        """Return the rows with the highest objectness among all the heads."""
        heads = list(zip(cast(list[HeadModule], self.network.heads), self.network(pictures), strict=True))
        rows = torch.cat([head.rows(features) for head, features in heads], dim=1)
        priors = torch.cat([head.priors(features, pictures) for head, features in heads])
        first_head, _ = heads[0]
        objectness, chosen, cutoff = top_scores(rows[:, :, 4], self.capacity, first_head.probability)
        xywh, _, class_values = _take_rows(rows, chosen).split([4, 1, self.network.graph.classes], dim=-1)
        return _Shortlist(xywh, priors[chosen], objectness, class_values, cutoff)

    def _best_cells(self, pictures: Tensor, late: LateClasses) -> _Shortlist:
        """Return the rows with the highest objectness, computing class values for those rows only.

        Each anchor has its own class weights, so each gets its own choice of cells.
        """
        head = cast(HeadModule, self.network.heads[0])
        (features,) = self.network(pictures, without_last_kernel=True)
        boxes = late.boxes(features)
        count = (self.capacity // _CANDIDATES_PER_CELL).clamp(min=_MIN_CELLS)
        objectness, cells, cutoffs = top_scores(boxes[..., 4], count, head.probability)
        rows = (cells * late.anchors + torch.arange(late.anchors, device=cells.device)[:, None]).flatten(1)
        inputs = _take_rows(features.permute(0, 2, 3, 1).flatten(1, 2), cells)
        return _Shortlist(
            _take_rows(boxes.transpose(1, 2).flatten(1, 2), rows)[..., :4],
            head.priors(features, pictures)[rows],
            objectness.flatten(1),
            late.classes(inputs),
            cutoffs.amax(dim=1),
        )


def top_scores(
    values: Tensor, count: Tensor, as_score: Callable[[Tensor], Tensor] = lambda values: values
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the `count` best scores along the last axis, their indices, and a cutoff that bounds the others.

    The cutoff is zero if nothing was left out. `models.foreign.wrapping.TOP_SCORES` states this rule in ONNX, for
    models that must do without torch, and a test checks that the two agree.

    `as_score` is applied to the chosen values only. If the caller applied it beforehand, OpenVINO would move it ahead
    of a slice and compute it for every column.
    """
    offered = values.shape[values.ndim - 1]
    kept, places = values.topk(cast(int, count.clamp(max=offered)), dim=values.ndim - 1)
    kept = as_score(kept)
    lowest = kept[..., -1]
    # Not `torch.where`: `count` stays on the CPU, and only as a factor does it need no copy to a GPU.
    zero_if_all_kept = (count < offered).float()
    return kept, places, lowest * zero_if_all_kept


def _take_rows(table: Tensor, chosen: Tensor) -> Tensor:
    """Return the rows of a (batch, rows, values) table at (batch, ...) row numbers.

    Copying whole rows like this is far quicker than `gather`.
    """
    starts = torch.arange(table.shape[0], device=table.device) * table.shape[1]
    return table.flatten(0, 1)[chosen + starts.reshape(-1, *[1] * (chosen.ndim - 1))]
