"""Defines the result of detecting objects in one picture."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lookonce_engines.core.conversions import Names, as_boxes, as_classes, as_column, optional_library
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import AnyPixels, Floats, Pixels, Rectangle
from lookonce_engines.core.text.spelling import RESPELLED
from lookonce_engines.core.tree import Tree

NO_TRACK = -1  # the track id of an object that the tracker has not confirmed

_CLASS_NAME = "class_name"  # the key of the labels in supervision's `data`
_HOW_TO_INDEX = 'Index detections by row numbers, a slice, or a mask of one value a row such as `found.labels == "car"`'


class Labels(list[str]):
    """Lists class names. Comparing it with one name gives a mask, as in `found[found.labels == "person"]`.

    That and `in` take COCO's and VOC's spellings of a class for the same, such as motorcycle and motorbike.
    """

    def __eq__(self, other: object) -> Any:
        if isinstance(other, str):
            wanted = RESPELLED.get(other, other)
            return np.array([RESPELLED.get(label, label) == wanted for label in self], bool)
        return super().__eq__(other)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool((self == name).any())

    def __ne__(self, other: object) -> Any:
        return ~(self == other) if isinstance(other, str) else super().__ne__(other)


@dataclass(frozen=True, eq=False, slots=True, init=False)
class Detections:
    """Holds the objects in one picture, one row each. lookonce's detectors put the highest score first.

    Indexing by a mask, a slice or row numbers selects those rows from every column. Another detector's boxes become
    `Detections` like this:

        Detections([[10, 20, 110, 220]], scores=[0.9], classes=["person"])
    """

    boxes: Floats  # (n, 4): x1, y1, x2, y2 in pixels of the upright picture, clipped to it
    scores: Floats  # (n,)
    classes: NDArray[np.int32]  # (n,)
    names: tuple[str, ...] = field(repr=False)  # of all the model's classes
    tree: Tree | None = field(repr=False)
    tracks: NDArray[np.int64] | None  # (n,), with tracking: an id, or NO_TRACK
    speeds: Floats | None  # (n,), with ground points: km/h, or NaN where that is not known

    def __init__(
        self,
        boxes: ArrayLike,
        scores: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        names: Names | None = None,
        tree: Tree | None = None,
        tracks: ArrayLike | None = None,
        speeds: ArrayLike | None = None,
    ) -> None:
        """Take arrays or lists. `classes` are labels, or numbers whose `names` are a list or a dictionary.

        Without `scores` each is 1, and without `classes` each is 0.
        """
        store = object.__setattr__  # the class is frozen
        store(self, "boxes", as_boxes(boxes))
        rows = len(self.boxes)
        class_numbers, all_names = as_classes(0 if classes is None else classes, names, rows)
        store(self, "scores", as_column(1 if scores is None else scores, np.float32, rows, "scores"))
        store(self, "classes", class_numbers)
        store(self, "names", all_names)
        store(self, "tree", tree)
        store(self, "tracks", None if tracks is None else as_column(tracks, np.int64, rows, "tracks"))
        store(self, "speeds", None if speeds is None else as_column(speeds, np.float32, rows, "speeds"))

    @classmethod
    def from_supervision(cls, detections: Any, names: Names | None = None) -> Self:
        """Convert a `supervision.Detections`, without its masks. `names` are for one that has no `class_name`."""
        classes = detections.class_id
        labels = detections.data.get(_CLASS_NAME)
        if classes is None:
            classes = labels
        elif names is None and labels is not None:
            names = dict(zip(classes.tolist(), map(str, labels), strict=True))
        return cls(detections.xyxy, detections.confidence, classes, names, tracks=detections.tracker_id)

    @property
    def labels(self) -> Labels:
        """Return the name of each object's class."""
        return Labels([self.names[index] for index in self.classes.tolist()])

    @property
    def paths(self) -> list[tuple[str, ...]]:
        """Return, for each object, the class names from the root of the model's class tree down to its label."""
        in_tree = self.tree.paths if self.tree else ()  # a label from `with_labels` may be outside it
        paths = (in_tree[index] if index < len(in_tree) else (index,) for index in self.classes.tolist())
        return [tuple(self.names[node] for node in path) for path in paths]

    def with_labels(self, labels: str | Sequence[str]) -> "Detections":
        """Return these objects with other labels: one for each, or one for all. The names may be new."""
        return Detections(self.boxes, self.scores, labels, self.names, self.tree, self.tracks, self.speeds)

    def crops(self, image: AnyPixels) -> list[Pixels]:
        """Return a view of the image for each box. Each is at least one pixel, also where the box is outside."""
        if not isinstance(image, np.ndarray):
            raise InputError(f"`crops` takes the picture as an array, as from `cv2.imread`; this is {image!r:.60}.")
        height, width = image.shape[:2]
        starts = np.floor(self.boxes[:, :2]).clip(0, (width - 1, height - 1))
        ends = np.ceil(self.boxes[:, 2:]).clip(starts + 1, (width, height))
        return [Rectangle(*corners).region_of(image) for corners in np.hstack((starts, ends)).astype(int).tolist()]

    def to_supervision(self) -> Any:
        """Return a `supervision.Detections`, with the labels as its `class_name`."""
        return optional_library("supervision").Detections(
            xyxy=self.boxes.copy(),
            confidence=self.scores.copy(),
            class_id=self.classes.astype(int),
            tracker_id=None if self.tracks is None else self.tracks.copy(),
            data={_CLASS_NAME: np.array(self.labels, str)},
        )

    def to_pandas(self) -> Any:
        """Return a `pandas.DataFrame` with a row for each object. Its `track` is missing where there is no id."""
        pandas = optional_library("pandas")
        columns = {"label": np.array(self.labels, str), "class": self.classes, "score": self.scores}
        columns |= dict(zip(("left", "top", "right", "bottom"), self.boxes.T, strict=True))
        if self.tracks is not None:
            columns["track"] = pandas.arrays.IntegerArray(self.tracks, mask=self.tracks == NO_TRACK)
        if self.speeds is not None:
            columns["speed"] = self.speeds
        return pandas.DataFrame(columns)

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
