"""Defines the input of the scoring rules: each picture's labels beside its detections."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.tree import Tree
from lookonce_engines.datasets.dataset import Truth


class EvaluatedPicture(NamedTuple):
    """Holds one picture's labels and detections, both numbered by the data set's classes."""

    truths: Sequence[Truth]
    detections: Detections
    file: Path | None = None

    def only(self, classes: Collection[int]) -> "EvaluatedPicture":
        """Return a copy with only the labels and detections of these classes."""
        truths = [truth for truth in self.truths if truth.class_index in classes]
        return EvaluatedPicture(truths, self.detections[np.isin(self.detections.classes, list(classes))], self.file)


def also_counted_as(tree: Tree | None, scored: Mapping[int, int]) -> dict[int, list[int]]:
    """Map each scored class of the data set to all the scored classes that its objects are examples of.

    `scored` maps the model's class numbers to the data's. Without a tree of classes, a class counts only as itself.
    With one, a labelled terrier also counts as a "dog".
    """
    counted_as = {}
    for node, data_class in scored.items():
        path = tree.paths[node] if tree else (node,)
        counted_as[data_class] = [scored[ancestor] for ancestor in path if ancestor in scored]
    return counted_as


def relabelled(truths: Sequence[Truth], classes: Mapping[int, Sequence[int]]) -> list[Truth]:
    """Return a copy of each labelled object for every class that it counts as.

    `classes` comes from `also_counted_as`. Objects whose class is not one of its keys are left out.
    """
    return [truth._replace(class_index=index) for truth in truths for index in classes.get(truth.class_index, ())]


def count_objects(pictures: Sequence[EvaluatedPicture]) -> Counter[int]:
    """Count, by class, the labelled objects that have to be found: all but crowds and difficult ones."""
    return Counter(truth.class_index for picture in pictures for truth in picture.truths if truth.counts)
