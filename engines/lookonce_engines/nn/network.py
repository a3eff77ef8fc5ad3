"""Builds a PyTorch module from a layer graph, and moves weights in and out of it."""

from pathlib import Path

import torch
from torch import Tensor, nn

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import AnchoredHead, Head
from lookonce_engines.models.darknet.layers import NETWORK_INPUT
from lookonce_engines.models.darknet.weights import Weights, read_weights
from lookonce_engines.nn.blocks import BLOCKS, WeightedBlock
from lookonce_engines.nn.heads import HEADS

# Without weights, a head starts out seeing an object in about one row in a hundred, not in every second one.
_UNTRAINED_OBJECTNESS_BIAS = -4.5


def as_pictures(pixels: Tensor) -> Tensor:
    """Turn (batch, height, width, channels) bytes into (batch, channels, height, width) floats from 0 to 1."""
    # TensorRT cannot transpose bytes, so the cast comes first.
    return pixels.float().permute(0, 3, 1, 2) * (1 / 255)


class Network(nn.Module):
    """Runs the layers of a graph up to its heads. The modules in `heads` decode what it returns."""

    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self.blocks = nn.ModuleList(
            nn.Identity() if isinstance(layer, Head) else BLOCKS[type(layer)](layer, graph.inputs_of(index))
            for index, layer in enumerate(graph.layers)
        )
        self.heads = nn.ModuleList(HEADS[type(head)](head) for head in graph.heads.values())
        for head in graph.heads.values():
            feeder = self.blocks[head.sources[0]]
            if isinstance(head, AnchoredHead) and isinstance(feeder, WeightedBlock):
                objectness_biases = feeder.arrays()["bias"][4 :: 5 + head.classes]
                nn.init.constant_(objectness_biases, _UNTRAINED_OBJECTNESS_BIAS)

    def forward(self, pictures: Tensor, without_last_kernel: bool = False) -> list[Tensor]:
        """Return the raw input of each head, for (batch, channels, height, width) pictures from 0 to 1.

        `without_last_kernel` skips the convolution before each head, for a caller that applies it itself.
        """
        outputs = {NETWORK_INPUT: pictures}
        for index, (layer, block) in enumerate(zip(self.graph.layers, self.blocks, strict=True)):
            inputs = [outputs[source] for source in layer.sources]
            is_skipped = without_last_kernel and index in self.graph.feeders.values()
            outputs[index] = inputs[0] if is_skipped else block(*inputs)
        return [outputs[index] for index in self.graph.heads]

    @torch.no_grad()
    def load(self, weights: Weights) -> None:
        """Copy weights into the blocks. A layer whose entry is empty keeps the weights that it has."""
        for tensors, arrays in zip(self.arrays(), weights, strict=True):
            for name, array in arrays.items():
                tensors[name].copy_(torch.from_numpy(array))

    def weights(self) -> Weights:
        """Return each layer's weights as NumPy arrays, which share memory with a network on the CPU."""
        return [{name: tensor.numpy(force=True) for name, tensor in tensors.items()} for tensors in self.arrays()]

    def arrays(self) -> list[dict[str, Tensor]]:
        """Return each layer's tensors, by the names that the graph gives its arrays."""
        return [block.arrays() if isinstance(block, WeightedBlock) else {} for block in self.blocks]


def loaded_network(graph: Graph, weights: Path | None) -> Network:
    """Return the graph's network with the weights of this file, or else with repeatable random ones."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # an untrained network is the same on every machine
        network = Network(graph)
    if weights is not None:
        network.load(read_weights(weights, graph))
    return network
