"""The hierarchical head, for detectors and classifiers. Export carries it into the ONNX file."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookonce_engines.core.tree import NO_PARENT, Tree

_NEVER = -1e4  # a logit with no probability, finite in every precision


class WordTree(nn.Module):
    """Values are (nodes, boxes), so that every step copies whole rows. None scatters: TensorRT would need a plugin.

    With `softmax`, siblings compete and a node's probability is the product along its path. Without, as in YOLOv3, each
    node has its own probability, which is capped by its ancestors'.
    """

    def __init__(self, tree: Tree, softmax: bool) -> None:
        super().__init__()
        self.tree, self.softmax = tree, softmax
        # Families of like size are padded to one width and handled at once.
        by_width: dict[int, list[range]] = defaultdict(list)
        for family in tree.children.values():
            by_width[1 << (len(family) - 1).bit_length()].append(family)
        padded = [[[*f, *[len(tree)] * (width - len(f))] for f in families] for width, families in by_width.items()]
        self.families = _Indices(padded)
        self.from_families = _Indices([_places([n for table in padded for family in table for n in family], len(tree))])
        family_of = {tree.parents[f[0]]: n for n, f in enumerate(f for each in by_width.values() for f in each)}
        self.own_family = _Indices([[family_of[parent] for parent in tree.parents]])
        self.child_family = _Indices([[family_of.get(node, len(family_of)) for node in range(len(tree))]])

        levels = [(tree.depths == depth).nonzero()[0].tolist() for depth in range(tree.ancestors.shape[1])]
        place = {node: number for level in levels for number, node in enumerate(level)} | {NO_PARENT: 0}
        self.levels = _Indices(levels)
        self.level_parents = _Indices([[place[tree.parents[node]] for node in level] for level in levels])
        self.from_levels = _Indices([_places([node for level in levels for node in level], len(tree))])

    def log_conditionals(self, logits: Tensor) -> Tensor:
        """Of each node, given its parent."""
        if not self.softmax:
            return functional.logsigmoid(logits)
        return self._among_siblings(logits, lambda values: values.log_softmax(dim=1))

    def conditionals(self, logits: Tensor) -> Tensor:
        return self._among_siblings(logits, lambda values: values.softmax(dim=1))

    def absolute(self, own: Tensor) -> Tensor:
        """From `conditionals` or, without softmax, from each node's own probability."""
        return self._along_paths(own, torch.mul if self.softmax else torch.minimum)

    def descent(self, absolute: Tensor) -> tuple[Tensor, Tensor]:
        """A node's probability if always taking the likeliest child leads to it, or 0; and its likeliest child's."""
        best = torch.cat([values.amax(dim=1) for values in self._by_family(absolute)])
        is_best = (absolute >= best.index_select(0, self.own_family[0])).float()
        best_child = torch.cat((best, torch.zeros_like(best[:1]))).index_select(0, self.child_family[0])
        return absolute * self._along_paths(is_best, torch.mul), best_child

    def _among_siblings(self, logits: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        results = [function(values).flatten(0, 1) for values in self._by_family(logits)]
        return torch.cat(results).index_select(0, self.from_families[0])

    def _by_family(self, values: Tensor) -> list[Tensor]:
        """Each (families, siblings, boxes)."""
        padded = torch.cat((values, torch.full_like(values[:1], _NEVER)))
        return [padded[self.families[number]] for number in range(len(self.families))]

    def _along_paths(self, values: Tensor, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        levels = [values.index_select(0, self.levels[0])]
        for depth in range(1, len(self.levels)):
            above = levels[-1].index_select(0, self.level_parents[depth])
            levels.append(combine(above, values.index_select(0, self.levels[depth])))
        return torch.cat(levels).index_select(0, self.from_levels[0])


class _Indices(nn.Module):
    """Tables of numbers that follow their module from device to device."""

    def __init__(self, tables: Sequence[Sequence[object]]) -> None:
        super().__init__()
        for number, table in enumerate(tables):
            self.register_buffer(f"table{number}", torch.tensor(table), persistent=False)

    def __getitem__(self, number: int) -> Tensor:
        return cast(Tensor, getattr(self, f"table{number}"))

    def __len__(self) -> int:
        return len(self._buffers)


def _places(order: Sequence[int], count: int) -> list[int]:
    place = {node: number for number, node in enumerate(order)}
    return [place[node] for node in range(count)]
