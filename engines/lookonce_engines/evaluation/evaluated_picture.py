"""What the scoring rules work on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.tree import Tree
from lookonce_engines.datasets.dataset import Truth


class EvaluatedPicture(NamedTuple):
    """One picture's labels and detections, both in the data set's classes."""

    truths: Sequence[Truth]
    detections: Detections


def also_counted_as(tree: Tree | None, scored: Mapping[int, int]) -> dict[int, list[int]]:
    """`scored` is from nodes to the data's classes. A terrier is a truth for "dog" too, where both are scored."""
    return {
        own: [scored[above] for above in (tree.paths[node] if tree else (node,)) if above in scored]
        for node, own in scored.items()
    }


def relabelled(truths: Sequence[Truth], classes: Mapping[int, Sequence[int]]) -> list[Truth]:
    return [truth._replace(class_index=index) for truth in truths for index in classes.get(truth.class_index, ())]
