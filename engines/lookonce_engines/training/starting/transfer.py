"""Finds the pretrained model of a run, and copies those of its layers that fit the new network."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import sibling_file
from lookonce_engines.core.geometry import Floats
from lookonce_engines.models.darknet import weights as weights_file
from lookonce_engines.models.darknet.editing import with_classes
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import AnchoredHead, Softmax
from lookonce_engines.models.darknet.layers import NETWORK_INPUT, ArrayShapes, Route
from lookonce_engines.models.darknet.weights import Weights
from lookonce_engines.models.model import Model, open_model, zoo_entry
from lookonce_engines.training.classes import shared_classes

log = logging.getLogger(__name__)

Arrays = dict[str, Floats]
_OBJECTNESS = 4  # its place among a box's values


class Pretrained(NamedTuple):
    """Holds the model whose weights a run starts from. A backbone has weights for its first layers only."""

    path: Path
    graph: Graph
    weights: Weights
    names: Sequence[str] = ()
    files: Sequence[Path] = ()

    @property
    def class_names(self) -> Sequence[str]:
        """Return the class names, or numbers for a file that has a head but no names. A backbone has no classes."""
        if self.names:
            return self.names
        has_heads = all(self.weights[feeder] for feeder in self.graph.feeders.values())
        return [str(number) for number in range(self.graph.classes)] if has_heads else ()


def find_pretrained(model: Model, init: Path | None) -> Pretrained | None:
    """Read the weights that `init` names, or else the model's own. Return None to start from random ones."""
    assert model.graph is not None
    if init is None and (entry := zoo_entry(model.path)):
        init = Path(entry.start or model.path)
    if (init is None and model.is_untrained) or (init is not None and str(init).lower() == "none"):
        log.info("Starting from random weights, which takes far more pictures and epochs than pretrained ones.")
        return None
    if init and init.is_file() and init.suffix.lower() not in (".onnx", ".engine") and not sibling_file(init, ".cfg"):
        return _without_cfg(init, model.graph)
    pretrained = open_model(init) if init else model
    if pretrained.graph is None or pretrained.weights is None:
        raise InputError(f"{init} has no Darknet weights to start from. Give a .weights file, or --init none.")
    weights = weights_file.read_weights(pretrained.weights, pretrained.graph)
    return Pretrained(pretrained.path, pretrained.graph, weights, pretrained.info.names, pretrained.files)


def _without_cfg(path: Path, graph: Graph) -> Pretrained:
    """Read a weights file that has no cfg beside it, taking `graph` as its network.

    The file may hold that whole network with any number of classes, or only its first layers.
    """
    if classes := weights_file.class_count_that_fits(graph, weights_file.floats_in_file(path)):
        graph = with_classes(graph, classes)
    return Pretrained(path, graph, weights_file.read_backbone(path, graph), files=[path])


def transfer_weights(
    pretrained: Pretrained, graph: Graph, names: Sequence[str], fresh: Weights, quiet: bool = False
) -> tuple[Weights, set[int]]:
    """Return the random weights `fresh` with every pretrained layer that fits `graph` copied in.

    Also return the numbers of the layers whose arrays were all copied. A layer fits if it, and every layer on the way
    to it, has the same kind and settings in both networks. `names` are the classes of `graph`.
    """
    weights = list(fresh)
    taken_whole = set()
    matches = 0
    head_after = {feeder: head for head, feeder in graph.feeders.items()}
    for index, theirs in _counterparts(graph, pretrained).items():
        arrays = pretrained.weights[theirs]
        if index in head_after:
            outputs = _shared_outputs(pretrained, theirs, graph, head_after[index], names)
            weights[index] = _with_outputs_of(fresh[index], arrays, outputs)
        elif arrays["kernel"].shape == graph.arrays[index]["kernel"]:
            matches += 1
            arrays = _with_norm_as(graph.arrays[index], arrays)
            weights[index] = fresh[index] | arrays
            if arrays.keys() == fresh[index].keys():
                taken_whole.add(index)
    if not matches:
        raise InputError(f"No layer of {pretrained.path} fits {graph.origin}. Give other weights, or --init none.")
    if not quiet:
        with_weights = [arrays for arrays in fresh if arrays]
        log.info(f"{matches} of {len(with_weights)} layers start from {pretrained.path}.")
    return weights, taken_whole


def _with_outputs_of(fresh: Arrays, pretrained: Arrays, outputs: dict[int, int]) -> Arrays:
    """Return the arrays of the layer before a head: the `fresh` ones, with some output channels from `pretrained`.

    `outputs` maps the new layer's channels to the pretrained layer's. Nothing is copied if the layers' inputs differ.
    """
    if pretrained.keys() != fresh.keys() or pretrained["kernel"].shape[1:] != fresh["kernel"].shape[1:]:
        return fresh
    mixed = {name: array.copy() for name, array in fresh.items()}
    for name, array in mixed.items():
        array[list(outputs)] = pretrained[name][list(outputs.values())]
    return mixed


def _counterparts(graph: Graph, pretrained: Pretrained) -> dict[int, int]:
    """Map the number of each layer with weights to that of the pretrained layer of its kind, settings and inputs."""
    known: dict[object, int] = {}
    theirs = {key: index for index, key in _layer_keys(pretrained.graph, known).items() if pretrained.weights[index]}
    return {index: theirs[key] for index, key in _layer_keys(graph, known).items() if key in theirs}


def _layer_keys(graph: Graph, known: dict[object, int]) -> dict[int, tuple[int, int]]:
    """Return a key for each layer with weights, which is equal for its counterpart in another graph.

    A computation is a layer's kind and settings, with the computations that feed it. `known` numbers those seen so
    far, and both graphs must be given the same one.
    """
    computation_of = {NETWORK_INPUT: -1}
    occurrences: Counter[int] = Counter()
    keys = {}
    for index, layer in enumerate(graph.layers):
        if layer == Route(sources=layer.sources[:1]):  # it only passes one layer's output on
            computation_of[index] = computation_of[layer.sources[0]]
            continue
        may_differ = {"sources", "line", "batch_norm"}
        if index in graph.feeders.values():
            may_differ |= {"filters", "outputs", "activation"}
        settings = tuple(getattr(layer, field.name) for field in fields(layer) if field.name not in may_differ)
        inputs = tuple(computation_of[source] for source in layer.sources)
        computation = known.setdefault((layer.kind, settings, inputs), len(known))
        computation_of[index] = computation
        if graph.arrays[index]:
            keys[index] = (computation, occurrences[computation])  # two like branches off one layer pair up in order
            occurrences[computation] += 1
    return keys


def _shared_outputs(
    pretrained: Pretrained, feeder: int, graph: Graph, index: int, names: Sequence[str]
) -> dict[int, int]:
    """Map a head's input channels to the pretrained head's: for boxes, objectness, and the classes that both know.

    `index` is the head's layer number in `graph`, whose classes are `names`. `feeder` is the number of the pretrained
    layer that feeds the pretrained head.
    """
    ours = graph.heads[index]
    theirs = next(
        (pretrained.graph.heads[head] for head, fed_by in pretrained.graph.feeders.items() if fed_by == feeder), None
    )
    classes = shared_classes(pretrained.class_names, names)
    if type(ours) is not type(theirs):
        return {}
    if isinstance(ours, Softmax):
        return classes
    if isinstance(ours, AnchoredHead) and isinstance(theirs, AnchoredHead):
        values = {value: value for value in range(5)} | {5 + number: 5 + other for number, other in classes.items()}
        outputs = {}
        for anchor, (their_anchor, is_further) in enumerate(_anchor_counterparts(ours, theirs)):
            for value, other in values.items():
                # With a copied objectness, a further anchor would report each object again, at a wrong size.
                if not (is_further and value == _OBJECTNESS):
                    outputs[anchor * (5 + ours.classes) + value] = their_anchor * (5 + theirs.classes) + other
        return outputs
    # YOLOv1's head is taken whole or not at all.
    has_same_classes = all(classes.get(number) == number for number in range(len(names)))
    if theirs and has_same_classes and replace(theirs, sources=ours.sources) == ours:
        return {output: output for output in range(graph.shapes[index].channels)}
    return {}


def _anchor_counterparts(ours: AnchoredHead, theirs: AnchoredHead) -> list[tuple[int, bool]]:
    """Return, for each of our anchors, the pretrained anchor that it starts from, and whether it is a further one.

    Equal numbers of anchors pair up in order. Otherwise each takes the one that is nearest in size, and is a further
    one if another of ours is nearer to that.
    """
    if len(ours.used_anchors) == len(theirs.used_anchors):
        return [(anchor, False) for anchor in range(len(ours.used_anchors))]
    ratios = np.array(ours.used_anchors)[:, None] / np.array(theirs.used_anchors)
    distances = np.abs(np.log(ratios)).sum(axis=2)  # (ours, theirs)
    nearest = distances.argmin(axis=1).tolist()
    return [(other, int(distances[:, other].argmin()) != anchor) for anchor, other in enumerate(nearest)]


def _with_norm_as(wanted: ArrayShapes, arrays: Arrays) -> Arrays:
    """Adapt a pretrained layer's `arrays` to a new layer with the arrays `wanted`, if only one has batch norm.

    A batch norm that the new layer lacks is folded into the kernel and bias. If the new layer gains one, only the
    kernel is kept.
    """
    if ("scale" in wanted) == ("scale" in arrays):
        return arrays
    return {"kernel": arrays["kernel"]} if "scale" in wanted else weights_file.with_norm_folded(arrays)
