"""Defines the result of detecting objects in one picture."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.geometry import Floats
from lookonce_engines.core.tree import Tree

NO_TRACK = -1  # the track id of an object that the tracker has not confirmed

_HOW_TO_INDEX = 'Index detections by row numbers, a slice, or a mask of one value a row such as `found.labels == "car"`'


class Labels(list[str]):
    """Lists class names. Comparing it with one name gives a mask, as in `found[found.labels == "person"]`."""

    def __eq__(self, other: object) -> Any:
        if isinstance(other, str):
            return np.array([label == other for label in self], bool)
        return super().__eq__(other)

    def __ne__(self, other: object) -> Any:
        return ~(self == other) if isinstance(other, str) else super().__ne__(other)


@dataclass(frozen=True, eq=False, slots=True)
class Detections:
    """Holds the objects in one picture, one row each, with the highest score first.

    Indexing by a mask, a slice or row numbers selects those rows from every column.
    """

    boxes: Floats  # (n, 4): x1, y1, x2, y2 in pixels of the upright picture, clipped to it
    scores: Floats  # (n,)
    classes: NDArray[np.int32]  # (n,)
    names: tuple[str, ...] = field(repr=False)  # of all the model's classes
    tree: Tree | None = field(default=None, repr=False)
    tracks: NDArray[np.int64] | None = None  # (n,), with tracking: an id, or NO_TRACK
    speeds: Floats | None = None  # (n,), with ground points: km/h, or NaN where that is not known

    @property
    def labels(self) -> Labels:
        """Return the name of each object's class."""
        return Labels([self.names[index] for index in self.classes.tolist()])

    @property
    def paths(self) -> list[tuple[str, ...]]:
        """Return, for each object, the class names from the root of the model's class tree down to its label."""
        paths = (self.tree.paths[index] if self.tree else (index,) for index in self.classes.tolist())
        return [tuple(self.names[node] for node in path) for path in paths]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Any) -> "Detections":
        chosen = None if isinstance(rows, str) else np.atleast_1d(np.arange(len(self))[rows])
        if chosen is None or chosen.ndim > 1:  # NumPy takes a lone True, False or None for a new axis
            raise TypeError(f"{_HOW_TO_INDEX}; this is {rows!r:.60}.")
        tracks = None if self.tracks is None else self.tracks[chosen]
        speeds = None if self.speeds is None else self.speeds[chosen]
        columns = (self.boxes[chosen], self.scores[chosen], self.classes[chosen])
        return Detections(*columns, self.names, self.tree, tracks, speeds)
