"""Returns changed copies of a layer graph: with other classes or anchors, or without parts that YOLOv2 added."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.tree import Tree
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import (
    AnchoredHead,
    Anchors,
    BoxHead,
    Detection,
    Head,
    OffsetRegion,
    Region,
    Yolo,
)
from lookonce_engines.models.darknet.layers import NETWORK_INPUT, Connected, Convolutional, Layer, Reorg, Route

_GRID_HEAD_CHANNELS = 128  # keeps the connected layer to some 30 million weights


def with_classes(graph: Graph, classes: int) -> Graph:
    """Return a copy of the graph with this many classes, and without any tree of classes."""

    def change(_: int, head: Head) -> Head:
        return replace(head, classes=classes, tree=None) if isinstance(head, BoxHead) else replace(head, tree=None)

    return _with_heads(graph, change, classes)


def with_tree(graph: Graph, tree: Tree) -> Graph:
    """Return the graph with the nodes of this tree as its classes."""

    def change(_: int, head: Head) -> Head:
        if isinstance(head, Detection):
            raise InputError(f"{graph.origin} has YOLOv1's head, which takes no tree. Use YOLOv2's or YOLOv3's.")
        return replace(head, tree=tree, softmax=True) if isinstance(head, Region) else replace(head, tree=tree)

    return _with_heads(with_classes(graph, len(tree)), change, len(tree))


def anchor_count(graph: Graph) -> int:
    """Return the number of anchors that all the heads use together."""
    return sum(len(head.used_anchors) for head in graph.heads.values() if isinstance(head, Region | Yolo))


def with_anchors(graph: Graph, sizes: Sequence[Sequence[float]]) -> Graph:
    """Return the graph with other anchors, given as widths and heights in input pixels, smallest first.

    The head with the finest grid gets the smallest. Each head keeps its number of anchors, but the coarsest takes all
    that remain, so a lone head takes any number.
    """
    finest_first = sorted(graph.heads, key=graph.strides.__getitem__)
    counts = [len(getattr(graph.heads[index], "used_anchors", ())) for index in finest_first]
    bounds = itertools.pairwise([0, *itertools.accumulate(counts[:-1]), len(sizes)])
    masks = {index: tuple(range(*bound)) for index, bound in zip(finest_first, bounds, strict=True)}

    def in_units(unit: int) -> Anchors:
        return tuple((round(float(width) / unit, 3), round(float(height) / unit, 3)) for width, height in sizes)

    def change(index: int, head: Head) -> Head:
        if isinstance(head, Yolo):
            return replace(head, anchors=in_units(1), mask=masks[index])
        assert isinstance(head, Region)
        return replace(head, anchors=tuple(in_units(graph.strides[index])[number] for number in masks[index]))

    return _with_heads(graph, change, graph.classes)


def with_new_coords(graph: Graph, wanted: bool) -> Graph:
    """Return the graph with the `new_coords` way of decoding boxes switched on or off in its [yolo] heads.

    With it, a centre reaches half a cell into the neighbouring cells, and a box is at most four times its anchor.
    """
    layers = list(graph.layers)
    for index, head in graph.heads.items():
        feeder = layers[graph.feeders[index]]
        if isinstance(head, Yolo) and isinstance(feeder, Convolutional) and (wanted or head.new_coords):
            layers[index] = replace(head, new_coords=wanted, scale_xy=2.0 if wanted else 1.0)
            layers[graph.feeders[index]] = replace(feeder, activation="logistic" if wanted else "linear")
    return replace(graph, layers=tuple(layers))


def has_heads_like(graph: Graph, other: Graph) -> bool:
    """Say whether the two graphs have heads with anchors, of the same kinds, strides and numbers of anchors."""

    def form(network: Graph) -> list[tuple[type, int, int]]:
        return [
            (type(head), network.strides[index], len(head.used_anchors))
            for index, head in network.heads.items()
            if isinstance(head, AnchoredHead)
        ]

    return bool(form(graph)) and form(graph) == form(other)


def with_anchors_of(graph: Graph, other: Graph) -> Graph:
    """Return `graph` with the anchors of `other`. The two must have matching heads, as `has_heads_like` checks."""
    counterparts = dict(zip(graph.heads, other.heads.values(), strict=True))

    def change(index: int, head: Head) -> Head:
        theirs = counterparts[index]
        if isinstance(head, Yolo) and isinstance(theirs, Yolo):
            return replace(head, anchors=theirs.anchors, mask=theirs.mask)
        assert isinstance(head, Region) and isinstance(theirs, Region)
        return replace(head, anchors=theirs.anchors)

    return _with_heads(graph, change, graph.classes)


def with_decoding_of(graph: Graph, other: Graph) -> Graph:
    """Return `graph` with the settings by which `other` decodes boxes: `scale_x_y`, `new_coords` and the activation.

    The two must have matching heads, as `has_heads_like` checks.
    """
    layers = list(graph.layers)
    for index, (their_index, theirs) in zip(graph.heads, other.heads.items(), strict=True):
        head = layers[index]
        feeder = layers[graph.feeders[index]]
        their_feeder = other.layers[other.feeders[their_index]]
        if isinstance(head, Yolo) and isinstance(theirs, Yolo):
            layers[index] = replace(head, scale_xy=theirs.scale_xy, new_coords=theirs.new_coords)
        if isinstance(feeder, Convolutional) and isinstance(their_feeder, Convolutional):
            layers[graph.feeders[index]] = replace(feeder, activation=their_feeder.activation)
    return replace(graph, layers=tuple(layers))


def anchor_sizes(graph: Graph) -> list[tuple[float, float]]:
    """Return the width and height of every anchor in use, in input pixels."""
    sizes: list[tuple[float, float]] = []
    for index, head in graph.heads.items():
        if isinstance(head, AnchoredHead):
            unit = 1 if isinstance(head, Yolo) else graph.strides[index]
            sizes += [(width * unit, height * unit) for width, height in head.used_anchors]
    return sizes


def with_batch_norm(graph: Graph, wanted: bool) -> Graph:
    """Return the graph with batch normalisation on or off in every convolution that does not feed a head."""
    layers = (
        replace(layer, batch_norm=wanted)
        if isinstance(layer, Convolutional) and index not in graph.feeders.values()
        else layer
        for index, layer in enumerate(graph.layers)
    )
    return replace(graph, layers=tuple(layers))


def without_direct_location(graph: Graph) -> Graph:
    """Return a YOLOv2 graph whose box centres are not confined to their cells."""
    head = _region(graph, "--no-direct-location")
    return replace(graph, layers=(*graph.layers[:-1], OffsetRegion(**vars(head))))


def without_anchors(graph: Graph) -> Graph:
    """Return a YOLOv2 graph with YOLOv1's connected layer and head in place of its own head."""
    last = len(graph.layers) - 1
    head = Detection(sources=(last,), classes=_region(graph, "--anchors none").classes)
    narrow = Convolutional(
        sources=(last - 2,), filters=_GRID_HEAD_CHANNELS, size=1, batch_norm=True, activation="leaky"
    )
    connected = Connected(sources=(last - 1,), outputs=head.values_for(head.classes))
    return replace(graph, layers=(*graph.layers[:-2], narrow, connected, head))


def without_passthrough(graph: Graph) -> Graph:
    """Return the graph without YOLOv2's passthrough: its [reorg] layers, and the layers that only fed those."""
    reorgs = {index for index, layer in enumerate(graph.layers) if isinstance(layer, Reorg)}
    layers = [
        replace(layer, sources=tuple(source for source in layer.sources if source not in reorgs) or layer.sources)
        if isinstance(layer, Route)
        else layer
        for layer in graph.layers
    ]
    return replace(graph, layers=_without_dead_ends(layers))


def _without_dead_ends(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    """Return the layers that some head depends on, with the layer numbers in their `sources` updated."""
    used: set[int] = set()
    for index, layer in reversed(list(enumerate(layers))):
        if isinstance(layer, Head) or index in used:
            used |= {index, *layer.sources}
    kept = sorted(used - {NETWORK_INPUT})
    renumbered = {NETWORK_INPUT: NETWORK_INPUT} | {old: new for new, old in enumerate(kept)}
    return tuple(replace(layers[old], sources=tuple(renumbered[n] for n in layers[old].sources)) for old in kept)


def _region(graph: Graph, switch: str) -> Region:
    """Return the graph's only head. If it is no [region], raise an InputError that names the option `switch`."""
    head = graph.layers[-1]
    if len(graph.heads) > 1 or not isinstance(head, Region):
        raise InputError(f"{switch} is a switch of YOLOv2's [region] head, which {graph.origin} does not have.")
    return head


def _with_heads(graph: Graph, change: Callable[[int, Head], Head], classes: int) -> Graph:
    """Return the graph with each head replaced by `change(layer number, head)`.

    The last layer with weights before each head is resized to suit the new head and the number of `classes`.
    """
    layers = list(graph.layers)
    for index, old in graph.heads.items():
        head = change(index, old)
        layers[index] = head
        width = head.values_for(classes) if isinstance(head, BoxHead) else classes
        match layers[graph.feeders[index]]:
            case Convolutional() as feeder:
                layers[graph.feeders[index]] = replace(feeder, filters=width)
            case Connected() as feeder:
                layers[graph.feeders[index]] = replace(feeder, outputs=width)
            case _:
                raise InputError(
                    f"{graph.locate(index)}: to be trained, it needs a [convolutional] or [connected] input."
                )
    return replace(graph, layers=tuple(layers))
