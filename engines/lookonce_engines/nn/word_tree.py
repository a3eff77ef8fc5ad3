"""Computes the probabilities of classes that form a tree, for detectors and classifiers."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookonce_engines.core.tree import NO_PARENT, Tree

_NEVER = -1e4  # a logit with no probability, finite in every precision


class WordTree(nn.Module):
    """Computes conditional and absolute probabilities over a tree of classes.

    With `softmax`, siblings compete, and a node's absolute probability is the product along its path. Without it, as in
    YOLOv3, each node has its own probability, which is capped by those of its ancestors.

    All values are (nodes, boxes), so that every step copies whole rows. No step scatters, since TensorRT would need a
    plugin for that. A family is the children of one node, and a level is the nodes of one depth.
    """

    def __init__(self, tree: Tree, softmax: bool) -> None:
        super().__init__()
        self.tree = tree
        self.softmax = softmax
        self._index_families()
        self._index_levels()

    def _index_families(self) -> None:
        """Make the tables that group the nodes by family, and that put them back in order."""
        tree = self.tree
        # Families of similar size are padded to the same power of two, so that one operation handles them all.
        by_width: dict[int, list[range]] = defaultdict(list)
        for family in tree.children.values():
            by_width[1 << (len(family) - 1).bit_length()].append(family)
        padding_row = len(tree)  # `_by_family` appends it
        tables = [
            [list(family) + [padding_row] * (width - len(family)) for family in families]
            for width, families in by_width.items()
        ]
        self.families = _Indices(tables)

        in_order = [family for table in tables for family in table]
        self.from_families = _Indices([_places([node for family in in_order for node in family], len(tree))])

        family_below = {tree.parents[family[0]]: number for number, family in enumerate(in_order)}
        no_family = len(in_order)  # `descent` appends a row of zeros for the leaves
        self.own_family = _Indices([[family_below[parent] for parent in tree.parents]])
        self.child_family = _Indices([[family_below.get(node, no_family) for node in range(len(tree))]])

    def _index_levels(self) -> None:
        """Make the tables that group the nodes by level, find their parents one level up, and put them back."""
        tree = self.tree
        levels = [(tree.depths == depth).nonzero()[0].tolist() for depth in range(tree.ancestors.shape[1])]
        place_in_level = {node: number for level in levels for number, node in enumerate(level)}
        place_in_level[NO_PARENT] = 0  # never read, since the roots have no level above them
        self.levels = _Indices(levels)
        self.level_parents = _Indices([[place_in_level[tree.parents[node]] for node in level] for level in levels])
        self.from_levels = _Indices([_places([node for level in levels for node in level], len(tree))])

    def log_conditionals(self, logits: Tensor) -> Tensor:
        """Return the logarithm of each node's probability, given its parent."""
        if not self.softmax:
            return functional.logsigmoid(logits)
        return self._among_siblings(logits, lambda values: values.log_softmax(dim=1))

    def conditionals(self, logits: Tensor) -> Tensor:
        """Return each node's probability given its parent, by a softmax among siblings."""
        return self._among_siblings(logits, lambda values: values.softmax(dim=1))

    def absolute(self, own: Tensor) -> Tensor:
        """Return absolute probabilities. `own` is the result of `conditionals` or, without softmax, of a sigmoid."""
        return self._along_paths(own, torch.mul if self.softmax else torch.minimum)

    def descent(self, absolute: Tensor) -> tuple[Tensor, Tensor]:
        """Return the two tables with which NMS descends the tree to choose a label.

        The first has a node's absolute probability if always taking the likeliest child leads to that node, and
        otherwise 0. The second has the absolute probability of the node's likeliest child.
        """
        best = torch.cat([values.amax(dim=1) for values in self._by_family(absolute)])
        is_best = (absolute >= best.index_select(0, self.own_family[0])).float()
        best_child = torch.cat((best, torch.zeros_like(best[:1]))).index_select(0, self.child_family[0])
        return absolute * self._along_paths(is_best, torch.mul), best_child

    def _among_siblings(self, logits: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        results = [function(values).flatten(0, 1) for values in self._by_family(logits)]
        return torch.cat(results).index_select(0, self.from_families[0])

    def _by_family(self, values: Tensor) -> list[Tensor]:
        """Return the values grouped by family: one (families, siblings, boxes) tensor for each padded width."""
        padded = torch.cat((values, torch.full_like(values[:1], _NEVER)))
        return [padded[self.families[number]] for number in range(len(self.families))]

    def _along_paths(self, values: Tensor, combine: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """Combine each node's value with those of all its ancestors, level by level."""
        levels = [values.index_select(0, self.levels[0])]
        for depth in range(1, len(self.levels)):
            above = levels[-1].index_select(0, self.level_parents[depth])
            levels.append(combine(above, values.index_select(0, self.levels[depth])))
        return torch.cat(levels).index_select(0, self.from_levels[0])


class _Indices(nn.Module):
    """Holds tables of row numbers as buffers, so that they move with their module from device to device."""

    def __init__(self, tables: Sequence[Sequence[object]]) -> None:
        super().__init__()
        self._count = len(tables)
        for number, table in enumerate(tables):
            self.register_buffer(f"table{number}", torch.tensor(table), persistent=False)

    def __getitem__(self, number: int) -> Tensor:
        return cast(Tensor, getattr(self, f"table{number}"))

    def __len__(self) -> int:
        return self._count


def _places(order: Sequence[int], count: int) -> list[int]:
    """Return where each of the nodes 0 to `count` - 1 stands in `order`."""
    place = {node: number for number, node in enumerate(order)}
    return [place[node] for node in range(count)]
