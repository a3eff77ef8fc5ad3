"""A layer graph as a PyTorch module."""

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
    """(batch, height, width, channels) bytes to a network's input."""
    # TensorRT cannot transpose bytes, so the cast comes first.
    return pixels.float().permute(0, 3, 1, 2) * (1 / 255)


class Network(nn.Module):
    def __init__(self, graph: Graph) -> None:
        super().__init__()
        self.graph = graph
        self.blocks = nn.ModuleList(
            nn.Identity() if isinstance(layer, Head) else BLOCKS[type(layer)](layer, graph.inputs_of(index))
            for index, layer in enumerate(graph.layers)
        )
        self.heads = nn.ModuleList(HEADS[type(head)](head) for head in graph.heads.values())
        for head in graph.heads.values():
            if isinstance(head, AnchoredHead) and isinstance(feeder := self.blocks[head.sources[0]], WeightedBlock):
                nn.init.constant_(feeder.arrays()["bias"][4 :: 5 + head.classes], _UNTRAINED_OBJECTNESS_BIAS)

    def forward(self, pictures: Tensor, without_last_kernel: bool = False) -> list[Tensor]:
        """(batch, channels, height, width) from 0 to 1, to the raw input of each head."""
        outputs = {NETWORK_INPUT: pictures}
        for index, (layer, block) in enumerate(zip(self.graph.layers, self.blocks, strict=True)):
            inputs = [outputs[source] for source in layer.sources]
            is_skipped = without_last_kernel and index in self.graph.feeders.values()
            outputs[index] = inputs[0] if is_skipped else block(*inputs)
        return [outputs[index] for index in self.graph.heads]

    @torch.no_grad()
    def load(self, weights: Weights) -> None:
        """Layers whose entry is empty stay as they are."""
        for tensors, arrays in zip(self.arrays(), weights, strict=True):
            for name, array in arrays.items():
                tensors[name].copy_(torch.from_numpy(array))

    def weights(self) -> Weights:
        return [{name: tensor.numpy(force=True) for name, tensor in tensors.items()} for tensors in self.arrays()]

    def arrays(self) -> list[dict[str, Tensor]]:
        return [block.arrays() if isinstance(block, WeightedBlock) else {} for block in self.blocks]


def loaded_network(graph: Graph, weights: Path | None) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)  # an untrained network is the same on every machine
        network = Network(graph)
    if weights is not None:
        network.load(read_weights(weights, graph))
    return network
