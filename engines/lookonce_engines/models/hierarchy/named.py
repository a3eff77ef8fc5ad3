"""Defines a tree whose nodes have names as well as ids."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from lookonce_engines.core.errors import InputError, did_you_mean
from lookonce_engines.core.tree import NO_PARENT, Tree, check_extent
from lookonce_engines.models.class_matching import match_nodes


class NamedTree(NamedTuple):
    """Holds a tree, and the name of each of its nodes."""

    tree: Tree
    names: tuple[str, ...]

    @classmethod
    def arranged(cls, parents: Mapping[str, str | None], names: Mapping[str, str]) -> Self:
        """Build a tree from each node's parent and name, both given by id. A root's parent is None.

        The nodes are numbered level by level, which gives the order that Darknet needs.
        """
        levels = _levels(parents)
        ids = [node for level in levels for node in level]
        numbers: dict[str | None, int] = {node: number for number, node in enumerate(ids)}
        numbers[None] = NO_PARENT
        if unreached := next((node for node in parents if node not in numbers), None):
            cycle = " > ".join(names[node] for node in _cycle_above(unreached, parents))
            raise InputError(f"The tree has a cycle: {cycle}.")
        check_extent(len(ids), len(levels), "The tree")
        tree = Tree(tuple(ids), tuple(numbers[parents[node]] for node in ids))
        return cls(tree, tuple(names[node] for node in ids))

    def nodes_of(self, labels: Sequence[str], origin: object, remedy: str = "Add it to the tree.") -> tuple[int, ...]:
        """Return the node number of each class name in `labels`.

        If one is not in the tree, raise an InputError that names `origin`, where the labels came from, and ends in
        `remedy`.
        """
        nodes = match_nodes(labels, self.tree, self.names)
        if missing := [label for label in labels if label not in nodes]:
            others = f", nor are {len(missing) - 1} more" if missing[1:] else ""
            hint = did_you_mean(missing[0], self.names)
            raise InputError(f"'{missing[0]}' of {origin} is not in the tree{others}.{hint} {remedy}")
        return tuple(nodes[label] for label in labels)


def _levels(parents: Mapping[str, str | None]) -> list[list[str]]:
    """Return the nodes that can be reached from a root, level by level and with siblings together."""
    children = defaultdict[str | None, list[str]](list)
    for node, parent in parents.items():
        children[parent].append(node)
    levels = []
    level = children[None]
    while level:
        levels.append(level)
        level = [child for node in level for child in children[node]]
    return levels


def _cycle_above(node: str, parents: Mapping[str, str | None]) -> list[str]:
    """Return the cycle that a node's ancestors run into, from parent to child and back to its start."""
    seen: dict[str, int] = {}
    while node not in seen:
        seen[node] = len(seen)
        node = str(parents[node])
    return [node, *reversed(list(seen)[seen[node] :])]
