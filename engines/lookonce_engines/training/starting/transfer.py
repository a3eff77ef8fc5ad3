"""Starting weights: whichever layers of another model fit the new network."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import sibling_file
from lookonce_engines.core.geometry import Floats
from lookonce_engines.models.class_matching import plain_name
from lookonce_engines.models.darknet import weights as weights_file
from lookonce_engines.models.darknet.editing import with_classes
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import AnchoredHead, Softmax
from lookonce_engines.models.darknet.layers import NETWORK_INPUT, ArrayShapes, Route
from lookonce_engines.models.darknet.weights import Weights
from lookonce_engines.models.model import Model, open_model, zoo_entry

log = logging.getLogger(__name__)

Arrays = dict[str, Floats]


class Pretrained(NamedTuple):
    path: Path
    graph: Graph
    weights: Weights
    names: Sequence[str] = ()
    files: Sequence[Path] = ()

    @property
    def class_names(self) -> Sequence[str]:
        """Its names, or numbers for a file that has a head but no names. A backbone has no classes."""
        has_heads = all(self.weights[feeder] for feeder in self.graph.feeders.values())
        return self.names or ([str(number) for number in range(self.graph.classes)] if has_heads else ())


def find_pretrained(model: Model, init: Path | None) -> Pretrained | None:
    assert model.graph is not None
    if init is None and (entry := zoo_entry(model.path)):
        init = Path(entry.start or model.path)
    if (init is None and model.is_untrained) or (init is not None and str(init).lower() == "none"):
        log.info("Starting from random weights, which takes far more pictures and epochs than pretrained ones.")
        return None
    if init and init.is_file() and init.suffix.lower() not in (".onnx", ".engine") and not sibling_file(init, ".cfg"):
        return _without_cfg(init, model.graph)
    donor = open_model(init) if init else model
    if donor.graph is None or donor.weights is None:
        raise InputError(f"{init} has no Darknet weights to start from. Give a .weights file, or --init none.")
    weights = weights_file.read_weights(donor.weights, donor.graph)
    return Pretrained(donor.path, donor.graph, weights, donor.info.names, donor.files)


def _without_cfg(path: Path, graph: Graph) -> Pretrained:
    """Either the model's own network, for any class count, or its first layers."""
    if classes := weights_file.class_count_that_fits(graph, weights_file.floats_in_file(path)):
        graph = with_classes(graph, classes)
    return Pretrained(path, graph, weights_file.read_backbone(path, graph), files=[path])


def same_named_classes(known: Sequence[str], names: Sequence[str]) -> dict[int, int]:
    """Return, by its number, each class of `names` that is among the `known`, with its number there."""
    if tuple(known) == tuple(names):  # a tree may have a name twice
        return {number: number for number in range(len(names))}
    numbers = {plain_name(name): number for number, name in enumerate(known)}
    return {number: numbers[plain_name(name)] for number, name in enumerate(names) if plain_name(name) in numbers}


def shared_classes(known: Sequence[str], names: Sequence[str]) -> dict[int, int]:
    """Return `same_named_classes`. Lists of one length with no name in common are matched in order, as in `eval`."""
    by_name = same_named_classes(known, names)
    if by_name or len(known) != len(names):
        return by_name
    return {number: number for number in range(len(names))}


def transfer_weights(
    donor: Pretrained, graph: Graph, names: Sequence[str], fresh: Weights, quiet: bool = False
) -> tuple[Weights, set[int]]:
    """`fresh` with all that the donor can give, and which layers came from it whole.

    A layer fits if it, and every layer on the way to it, computes the same kind of thing in both networks.
    """
    lineage: dict[object, int] = {}
    theirs = {kin: index for index, kin in _kinship(donor.graph, lineage).items() if donor.weights[index]}
    weights, taken, matches = list(fresh), set(), 0
    heads = {feeder: head for head, feeder in graph.feeders.items()}
    for index, kin in _kinship(graph, lineage).items():
        if kin not in theirs:
            continue
        arrays = donor.weights[theirs[kin]]
        if index in heads:
            pairs = _shared_outputs(donor, theirs[kin], graph, heads[index], names)
            if arrays.keys() == fresh[index].keys() and arrays["kernel"].shape[1:] == fresh[index]["kernel"].shape[1:]:
                weights[index] = {name: array.copy() for name, array in fresh[index].items()}
                for name, array in weights[index].items():
                    array[list(pairs)] = arrays[name][list(pairs.values())]
        elif arrays["kernel"].shape == graph.arrays[index]["kernel"]:
            arrays, matches = _with_norm_as(graph.arrays[index], arrays), matches + 1
            weights[index] = fresh[index] | arrays
            if arrays.keys() == fresh[index].keys():
                taken.add(index)
    if not matches:
        raise InputError(f"No layer of {donor.path} fits {graph.origin}. Give other weights, or --init none.")
    if not quiet:
        log.info(f"{matches} of {sum(map(bool, fresh))} layers start from {donor.path}.")
    return weights, taken


def _kinship(graph: Graph, lineage: dict[object, int]) -> dict[int, tuple[int, int]]:
    """For each layer with weights, a key that is equal for its counterpart in another graph with this `lineage`."""
    numbers, seen, keys = {NETWORK_INPUT: -1}, Counter[int](), {}
    for index, layer in enumerate(graph.layers):
        if layer == Route(sources=layer.sources[:1]):
            numbers[index] = numbers[layer.sources[0]]
            continue
        free = {"sources", "line", "batch_norm"}
        if index in graph.feeders.values():
            free |= {"filters", "outputs", "activation"}
        form = tuple(getattr(layer, field.name) for field in fields(layer) if field.name not in free)
        ancestors = tuple(numbers[source] for source in layer.sources)
        numbers[index] = number = lineage.setdefault((layer.kind, form, ancestors), len(lineage))
        if graph.arrays[index]:
            keys[index] = number, seen[number]  # two like branches off one layer pair up in order
            seen[number] += 1
    return keys


def _shared_outputs(donor: Pretrained, feeder: int, graph: Graph, index: int, names: Sequence[str]) -> dict[int, int]:
    """From our outputs to the donor's: boxes, objectness, and the classes that both know by name."""
    ours = graph.heads[index]
    theirs = next((donor.graph.heads[head] for head, fed_by in donor.graph.feeders.items() if fed_by == feeder), None)
    classes = shared_classes(donor.class_names, names)
    if type(ours) is not type(theirs):
        return {}
    if isinstance(ours, Softmax):
        return classes
    if isinstance(ours, AnchoredHead) and isinstance(theirs, AnchoredHead):
        values = {value: value for value in range(5)} | {5 + number: 5 + other for number, other in classes.items()}
        return {
            anchor * (5 + ours.classes) + value: anchor * (5 + theirs.classes) + other
            for anchor in range(min(len(ours.used_anchors), len(theirs.used_anchors)))
            for value, other in values.items()
        }
    same = (
        theirs and replace(theirs, sources=ours.sources) == ours and all(classes.get(n) == n for n in range(len(names)))
    )
    return {output: output for output in range(graph.shapes[index].channels)} if same else {}


def _with_norm_as(wanted: ArrayShapes, arrays: Arrays) -> Arrays:
    """Batch norm that the new layer lacks is folded into its kernel. Where it gains one, only the kernel counts."""
    if ("scale" in wanted) == ("scale" in arrays):
        return arrays
    return {"kernel": arrays["kernel"]} if "scale" in wanted else weights_file.with_norm_folded(arrays)
