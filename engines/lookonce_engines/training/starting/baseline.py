"""The model that a fine-tuning run starts from, in a form that can be scored and kept if training does not beat it."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import NamedTuple

import torch

from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.plots import SheetTile
from lookonce_engines.models.darknet.editing import has_heads_like, with_anchors_of, with_decoding_of
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import AnchoredHead, Detection, Region
from lookonce_engines.models.darknet.weights import Weights
from lookonce_engines.nn.network import Network
from lookonce_engines.training.feeding.run_data import RunData
from lookonce_engines.training.starting.transfer import Pretrained, same_named_classes, shared_classes, transfer_weights
from lookonce_engines.training.starting.weights import fresh_weights
from lookonce_engines.training.validation import validate_sets

log = logging.getLogger(__name__)

_NEVER = -20.0  # the logit of a class that was never learned


class ModelSnapshot(NamedTuple):
    """A whole model, as it is written to best.weights and its companions."""

    graph: Graph
    weights: Weights
    names: Sequence[str]

    def validate(
        self, sets: RunData, device: torch.device, pool: ThreadPoolExecutor
    ) -> tuple[dict[str, float], list[SheetTile]]:
        """Return its scores on the validation pictures, and some predictions to look at."""
        with torch.random.fork_rng(devices=[]):  # so that scoring does not change the run's dropout
            network = Network(self.graph)
        network.load(self.weights)
        sets = sets._replace(
            validation=self._in_own_classes(sets.validation),
            classified_validation=self._in_own_classes(sets.classified_validation),
        )
        return validate_sets(network.to(device).eval(), sets, self.graph.size, pool)

    def _in_own_classes(self, data: Dataset) -> Dataset:
        """Return the data with the model's class numbers. Classes that it lacks follow those, and score nothing."""
        if tuple(self.names) == data.names:
            return data
        shared = shared_classes(self.names, data.names)
        numbers = [shared.get(number, len(self.names) + number) for number in range(len(data.names))]
        return data.renumbered((*self.names, *data.names), numbers)


def baseline_for(donor: Pretrained, graph: Graph, names: Sequence[str]) -> ModelSnapshot | None:
    """Return the donor as a model for the run's classes and input, or None if it knows none of those classes.

    It has the donor's anchors and its way of decoding boxes, whatever the run goes on to use.
    """
    shared = shared_classes(donor.class_names, names)
    if not shared or donor.graph.is_classifier != graph.is_classifier:
        return None
    if tuple(names) != tuple(donor.class_names) and _must_stay_whole(donor.graph, graph, shared):
        whole = replace(donor.graph, size=graph.size, letterbox=graph.letterbox)
        return ModelSnapshot(whole, donor.weights, donor.class_names)
    if has_heads_like(graph, donor.graph):
        graph = with_decoding_of(with_anchors_of(graph, donor.graph), donor.graph)
    weights, _ = transfer_weights(donor, graph, names, fresh_weights(graph, seed=0), quiet=True)
    if graph.tree is None:
        _silence(graph, weights, [number for number in range(len(names)) if number not in shared])
    return ModelSnapshot(graph, weights, names)


def report_class_changes(donor: Pretrained, graph: Graph, names: Sequence[str]) -> None:
    """Say which of the donor's classes the new model will no longer have."""
    if donor.graph.is_classifier != graph.is_classifier or all(map(str.isdecimal, donor.names)):
        return
    shared = same_named_classes(donor.names, names)
    kept = set(shared.values())
    if dropped := [name for number, name in enumerate(donor.names) if number not in kept]:
        log.warning(
            f"The data lacks {len(dropped)} of the {len(donor.names)} classes of {donor.path}, "
            f"so they are dropped: {listed(dropped)}.",
        )


def listed(names: Sequence[str], most: int = 80) -> str:
    """Return the names for a message: all of COCO's, but not all of ImageNet's."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _must_stay_whole(donor: Graph, graph: Graph, shared: dict[int, int]) -> bool:
    """Say whether the donor is the run's network, with a head whose answers would change with its classes.

    YOLOv2's softmax gives a dropped class's objects to the others, and YOLOv1's head is not taken apart at all.
    """
    head = donor.layers[-1]
    if donor.tree or graph.tree or not isinstance(head, Region | Detection):
        return False
    if isinstance(head, Region) and len(shared) == donor.classes:
        return False
    if list(map(type, donor.layers)) != list(map(type, graph.layers)):
        return False
    body = (index for index in range(len(graph.layers)) if index not in graph.feeders.values())
    return all(donor.arrays[index] == graph.arrays[index] for index in body)


def _silence(graph: Graph, weights: Weights, classes: list[int]) -> None:
    """Keep these classes from being reported. Their outputs are still random."""
    for index, head in graph.heads.items():
        bias = weights[graph.feeders[index]]["bias"]
        if isinstance(head, AnchoredHead):
            bias.reshape(-1, 5 + head.classes)[:, 5:][:, classes] = _NEVER
        elif graph.is_classifier:
            bias[classes] = _NEVER
