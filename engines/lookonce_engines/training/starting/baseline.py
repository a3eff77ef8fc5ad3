"""Turns the pretrained model into a baseline, which is scored first and kept if training does not beat it."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from lookonce_engines.models.darknet.editing import has_heads_like, with_anchors_of, with_decoding_of
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import AnchoredHead, Detection, Region
from lookonce_engines.models.darknet.weights import Weights
from lookonce_engines.training.classes import list_classes, same_named_classes, shared_classes
from lookonce_engines.training.snapshot import ModelSnapshot
from lookonce_engines.training.starting.transfer import Pretrained, transfer_weights
from lookonce_engines.training.starting.weights import fresh_weights

log = logging.getLogger(__name__)

_NEVER = -20.0  # the logit of a class that was never learned


def baseline_for(pretrained: Pretrained, graph: Graph, names: Sequence[str]) -> ModelSnapshot | None:
    """Return the pretrained model, adapted to the classes `names` and the input size of `graph`, the run's network.

    Training has to beat this model. It keeps its anchors and its way of decoding boxes, whatever the run goes on to
    use. Return None if it knows none of the classes, or if only one of the two networks is a classifier.
    """
    shared = shared_classes(pretrained.class_names, names)
    if not shared or pretrained.graph.is_classifier != graph.is_classifier:
        return None
    if tuple(names) != tuple(pretrained.class_names) and _must_stay_whole(pretrained.graph, graph, shared):
        whole = replace(pretrained.graph, size=graph.size, letterbox=graph.letterbox)
        return ModelSnapshot(whole, pretrained.weights, pretrained.class_names)
    if has_heads_like(graph, pretrained.graph):
        graph = with_decoding_of(with_anchors_of(graph, pretrained.graph), pretrained.graph)
    weights, _ = transfer_weights(pretrained, graph, names, fresh_weights(graph, seed=0), quiet=True)
    if graph.tree is None:
        _silence_classes(graph, weights, [number for number in range(len(names)) if number not in shared])
    return ModelSnapshot(graph, weights, names)


def report_class_changes(pretrained: Pretrained, graph: Graph, names: Sequence[str]) -> None:
    """Warn of the pretrained model's classes that the new model will no longer have."""
    if pretrained.graph.is_classifier != graph.is_classifier or all(map(str.isdecimal, pretrained.names)):
        return
    shared = same_named_classes(pretrained.names, names)
    kept = set(shared.values())
    if dropped := [name for number, name in enumerate(pretrained.names) if number not in kept]:
        log.warning(
            f"The data lacks {len(dropped)} of the {len(pretrained.names)} classes of {pretrained.path}, "
            f"so they are dropped: {list_classes(dropped)}.",
        )


def _must_stay_whole(pretrained: Graph, graph: Graph, shared: dict[int, int]) -> bool:
    """Say whether the pretrained network must keep all its classes to give the same answers as before.

    That holds if it has the layers of `graph`, and a head whose answers depend on its set of classes: YOLOv2's softmax
    gives a dropped class's objects to the others, and YOLOv1's head cannot be split by class. `shared` has an entry for
    each class that both networks know.
    """
    head = pretrained.layers[-1]
    if pretrained.tree or graph.tree or not isinstance(head, Region | Detection):
        return False
    if isinstance(head, Region) and len(shared) == pretrained.classes:
        return False
    if list(map(type, pretrained.layers)) != list(map(type, graph.layers)):
        return False
    body = (index for index in range(len(graph.layers)) if index not in graph.feeders.values())
    return all(pretrained.arrays[index] == graph.arrays[index] for index in body)


def _silence_classes(graph: Graph, weights: Weights, classes: list[int]) -> None:
    """Lower the biases of these classes in `weights`, so that their untrained, random outputs are never reported."""
    for index, head in graph.heads.items():
        bias = weights[graph.feeders[index]]["bias"]
        if isinstance(head, AnchoredHead):
            bias.reshape(-1, 5 + head.classes)[:, 5:][:, classes] = _NEVER
        elif graph.is_classifier:
            bias[classes] = _NEVER
