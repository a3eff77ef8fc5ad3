"""Splits a network into its lower layers, which are the backbone, and the upper ones before its heads."""

from collections.abc import Iterable
from typing import NamedTuple, cast

import torch
from torch import Tensor

from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.layers import NETWORK_INPUT
from lookonce_engines.nn.heads import HeadModule
from lookonce_engines.nn.network import Network, as_pictures
from lookonce_engines.training.hardware import Hardware
from lookonce_engines.training.losses.matching import Predictions

_UPPER_DEPTH = 4  # layers with weights before a head; in the built-in model, that is all but the backbone
_LONG_TRAINED = 10**6  # pictures; YOLOv2's loss treats a network that has seen few of them differently


class Features(NamedTuple):
    """Holds what the lower layers give the upper ones, for a batch of pictures of one size."""

    maps: dict[int, Tensor]  # (batch, channels, height, width), by the number of the layer that gave it
    size: Size


def upper_layers(graph: Graph) -> list[int]:
    """Return the numbers of the last few layers with weights before each head, and of all that depend on them."""
    depths = dict.fromkeys(graph.heads, 0)  # the fewest layers with weights between a layer and a head
    upper = set(graph.heads)
    for index in reversed(range(len(graph.layers))):
        if index not in depths:
            continue
        has_weights = bool(graph.arrays[index])
        if has_weights and depths[index] < _UPPER_DEPTH and _follows_the_backbone(graph, index):
            upper.add(index)
        depth = depths[index] + has_weights
        for source in graph.layers[index].sources:
            depths[source] = min(depth, depths.get(source, depth))
    for index, layer in enumerate(graph.layers):
        if upper.intersection(layer.sources):
            upper.add(index)
    return sorted(upper)


def _follows_the_backbone(graph: Graph, index: int) -> bool:
    """Say whether a layer comes after the network has reached its coarsest grid.

    A head at a finer grid takes a short cut from the middle of the backbone, which is no upper layer for that.
    """
    return any(graph.strides[earlier] == graph.stride for earlier in range(index + 1))


class SplitNetwork:
    """Runs a network's lower and upper layers separately."""

    def __init__(self, network: Network, hardware: Hardware) -> None:
        self.network = network
        self.device = hardware.device
        self._hardware = hardware
        layers = network.graph.layers
        self._upper = upper_layers(network.graph)
        self._lower = [index for index in range(len(layers)) if index not in self._upper]
        self._handed_up = {source for index in self._upper for source in layers[index].sources} - set(self._upper)

    def as_input(self, pixels: Pixels) -> Tensor:
        """Turn (pictures, height, width, channels) bytes into what `features` takes."""
        return as_pictures(torch.from_numpy(pixels).to(self.device))

    def features(self, pictures: Tensor) -> Features:
        """Run the lower layers on (pictures, channels, height, width) values from 0 to 1."""
        outputs = self._run(self._lower, {NETWORK_INPUT: pictures})
        size = Size(pictures.shape[3], pictures.shape[2])
        return Features({layer: outputs[layer] for layer in self._handed_up}, size)

    def predict(self, features: Features) -> Predictions:
        """Run the upper layers."""
        outputs = self._run(self._upper, features.maps)
        width, height = features.size
        no_pictures = torch.empty((0, 0, height, width), device=self.device)  # only its size is read
        heads = cast(list[HeadModule], self.network.heads)
        return Predictions(heads, [outputs[index] for index in self.network.graph.heads], no_pictures, _LONG_TRAINED)

    def _run(self, indices: Iterable[int], known: dict[int, Tensor]) -> dict[int, Tensor]:
        outputs = dict(known)
        with self._hardware.autocast():
            for index in indices:
                inputs = [outputs[source] for source in self.network.graph.layers[index].sources]
                outputs[index] = self.network.blocks[index](*inputs)
        return outputs
