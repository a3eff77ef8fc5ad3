"""Defines a hierarchy of classes, which is YOLO9000's WordTree.

It is in `core` because `Detections` holds a tree. `models.hierarchy` builds trees, and `nn.word_tree` computes with
them.
"""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.errors import InputError

NO_PARENT = -1
MAX_NODES = 100_000  # WordNet has 82,115 nouns
MAX_DEPTH = 40  # WordNet has 20 levels


def check_extent(nodes: int, levels: int, subject: str) -> None:
    """Raise `InputError` if a class tree has too many nodes or levels. `subject` names the tree in the message."""
    if nodes > MAX_NODES or levels > MAX_DEPTH:
        raise InputError(f"{subject} is past the limit of {MAX_NODES:,} nodes or {MAX_DEPTH} levels.")


@dataclass(frozen=True)
class Tree:
    """Holds classes in a hierarchy, as each node's id and the number of its parent.

    A node's number is its class number. Parents come before their children, and siblings are consecutive.
    """

    ids: tuple[str, ...]
    parents: tuple[int, ...]
    file: Path | None = field(default=None, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def children(self) -> dict[int, range]:
        """Return the children of each node that has some. The roots are the children of `NO_PARENT`."""
        runs = {parent: list(run) for parent, run in itertools.groupby(range(len(self)), self.parents.__getitem__)}
        return {parent: range(run[0], run[-1] + 1) for parent, run in runs.items()}

    @cached_property
    def paths(self) -> list[tuple[int, ...]]:
        """Return, for each node, the nodes from its root down to itself."""
        paths: list[tuple[int, ...]] = []
        for node, parent in enumerate(self.parents):
            paths.append((node,) if parent == NO_PARENT else (*paths[parent], node))
        return paths

    @cached_property
    def depths(self) -> NDArray[np.intp]:
        """Return each node's number of ancestors, which is 0 for a root."""
        return np.array([len(path) - 1 for path in self.paths], np.intp)

    @cached_property
    def ancestors(self) -> NDArray[np.intp]:
        """Return a (nodes, levels) array of the nodes from each node's root down to itself, padded with `NO_PARENT`."""
        levels = int(self.depths.max()) + 1
        return np.array([path + (NO_PARENT,) * (levels - len(path)) for path in self.paths], np.intp)

    @cached_property
    def descendant_counts(self) -> NDArray[np.intp]:
        """Return the number of nodes below each node."""
        on_paths = self.ancestors[self.ancestors != NO_PARENT]
        return np.bincount(on_paths) - 1  # a node is on its own path too

    def is_within(self, nodes: NDArray[np.intp] | int, tops: NDArray[np.intp] | int) -> NDArray[np.bool_]:
        """Say whether each of `nodes` equals the corresponding node of `tops` or is a descendant of it.

        The two arguments are broadcast against each other.
        """
        return np.asarray(self.ancestors[nodes, self.depths[tops]] == tops)

    def with_descendants(self, nodes: Iterable[int]) -> tuple[int, ...]:
        """Return these nodes and all the nodes below them, in order."""
        return tuple(np.flatnonzero(np.isin(self.ancestors, list(nodes)).any(axis=1)).tolist())
