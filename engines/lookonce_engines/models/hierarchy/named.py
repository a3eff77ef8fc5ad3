"""A tree with its nodes' names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.tree import NO_PARENT, Tree, check_extent
from lookonce_engines.models.class_matching import match_nodes


class NamedTree(NamedTuple):
    tree: Tree
    names: tuple[str, ...]

    @classmethod
    def arranged(cls, parents: Mapping[str, str | None], names: Mapping[str, str]) -> Self:
        """Both are by id. The nodes are numbered level by level, which gives the order that Darknet needs."""
        children = defaultdict[str | None, list[str]](list)
        for node, parent in parents.items():
            children[parent].append(node)
        ids = list(children[None])
        for node in ids:
            ids += children[node]
        numbers: dict[str | None, int] = {None: NO_PARENT, **{node: number for number, node in enumerate(ids)}}
        if stranded := next((node for node in parents if node not in numbers), None):
            raise InputError(f"The tree has a cycle: {' > '.join(names[n] for n in _cycle_above(stranded, parents))}.")
        depths: dict[str | None, int] = {None: 0}
        for node in ids:
            depths[node] = depths[parents[node]] + 1
        check_extent(len(ids), max(depths.values()), "The tree")
        return cls(Tree(tuple(ids), tuple(numbers[parents[node]] for node in ids)), tuple(names[node] for node in ids))

    def nodes_of(self, labels: Sequence[str], origin: object, remedy: str = "Add it to the tree.") -> tuple[int, ...]:
        nodes = match_nodes(labels, self.tree, self.names)
        if missing := [label for label in labels if label not in nodes]:
            others = f", nor are {len(missing) - 1} more" if missing[1:] else ""
            hint = did_you_mean(missing[0], self.names)
            raise InputError(f"'{missing[0]}' of {origin} is not in the tree{others}.{hint} {remedy}")
        return tuple(nodes[label] for label in labels)


def _cycle_above(node: str, parents: Mapping[str, str | None]) -> list[str]:
    seen: dict[str, int] = {}
    while node not in seen:
        seen[node] = len(seen)
        node = str(parents[node])
    return [node, *reversed(list(seen)[seen[node] :])]
