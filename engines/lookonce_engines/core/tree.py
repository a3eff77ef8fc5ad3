"""Classes in a hierarchy: YOLO9000's WordTree."""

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
MAX_DEPTH = 40  # and 20 levels


def check_extent(nodes: int, levels: int, subject: str) -> None:
    if nodes > MAX_NODES or levels > MAX_DEPTH:
        raise InputError(f"{subject} is past the limit of {MAX_NODES:,} nodes or {MAX_DEPTH} levels.")


@dataclass(frozen=True)
class Tree:
    """A node's number is its class number. Parents come before their children, and siblings stand together."""

    ids: tuple[str, ...]
    parents: tuple[int, ...]
    file: Path | None = field(default=None, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def children(self) -> dict[int, range]:
        """Of each node that has some. The roots are those of `NO_PARENT`."""
        runs = {parent: list(run) for parent, run in itertools.groupby(range(len(self)), self.parents.__getitem__)}
        return {parent: range(run[0], run[-1] + 1) for parent, run in runs.items()}

    @cached_property
    def paths(self) -> list[tuple[int, ...]]:
        """From each node's root down to the node."""
        paths: list[tuple[int, ...]] = []
        for node, parent in enumerate(self.parents):
            paths.append((node,) if parent == NO_PARENT else (*paths[parent], node))
        return paths

    @cached_property
    def depths(self) -> NDArray[np.intp]:
        """A root's is 0."""
        return np.array([len(path) - 1 for path in self.paths], np.intp)

    @cached_property
    def ancestors(self) -> NDArray[np.intp]:
        """(nodes, levels): `paths`, filled up with `NO_PARENT`."""
        levels = int(self.depths.max()) + 1
        return np.array([path + (NO_PARENT,) * (levels - len(path)) for path in self.paths], np.intp)

    def is_within(self, nodes: NDArray[np.intp] | int, tops: NDArray[np.intp] | int) -> NDArray[np.bool_]:
        """Whether each node is its top or lies below it. The two are broadcast against each other."""
        return np.asarray(self.ancestors[nodes, self.depths[tops]] == tops)

    def with_descendants(self, nodes: Iterable[int]) -> tuple[int, ...]:
        return tuple(np.flatnonzero(np.isin(self.ancestors, list(nodes)).any(axis=1)).tolist())
