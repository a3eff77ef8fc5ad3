"""Takes the training steps that adapt a model: each learns from the camera's pictures, and from the replay."""

import copy

import numpy as np
import torch
from typing_extensions import override

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.weights import Weights
from lookonce_engines.nn.network import Network
from lookonce_engines.training.adapting.layers import SplitNetwork, upper_layers
from lookonce_engines.training.adapting.replay import Replay
from lookonce_engines.training.feeding.batches import Batch
from lookonce_engines.training.hardware import Hardware
from lookonce_engines.training.learner import Learner
from lookonce_engines.training.losses.aligned import aligned_loss
from lookonce_engines.training.losses.modern import modern_loss
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.starting.weights import InitialWeights, adam_rate_factor

_BACKBONE_RATE = 0.2  # as a share of the upper layers'; it knows most of what the footage does not show


class Adapter(Learner):
    """Trains a network's upper layers, and slowly its backbone too if `trains_backbone`."""

    def __init__(
        self, graph: Graph, weights: Weights, recipe: Recipe, hardware: Hardware, trains_backbone: bool
    ) -> None:
        self._upper = upper_layers(graph)
        trained = set(self._upper)
        if trains_backbone:
            trained |= {index for index, stride in graph.strides.items() if stride > recipe.freeze}
        rate_factors = [
            adam_rate_factor(graph, index, arrays, is_pretrained=True) if arrays and index in trained else 0
            for index, arrays in enumerate(weights)
        ]
        super().__init__(graph, InitialWeights(weights, rate_factors), recipe, hardware)
        if self._loss is modern_loss:
            self._loss = aligned_loss
        self._network.eval()  # batch norm keeps its statistics, or it would take this one camera for the whole world
        self._model = SplitNetwork(self._network, hardware)
        self.start = SplitNetwork(copy.deepcopy(self._network).requires_grad_(False), hardware)
        self.replay = Replay(self.start)

    @override
    def _freeze(self, network: Network, rate_factors: list[float]) -> None:
        """Also freeze the depthwise kernels, which hold few weights and are the slowest to train."""
        super()._freeze(network, rate_factors)
        for layer, arrays in zip(network.graph.layers, network.arrays(), strict=True):
            if arrays and getattr(layer, "groups", 1) > 1:
                arrays["kernel"].requires_grad_(False)

    @override
    def _rate_share(self, layer: int) -> float:
        return 1 if layer in self._upper else _BACKBONE_RATE

    def adapt(self, batch: Batch, rate: float, step: int, rng: np.random.Generator) -> None:
        """Take one optimiser step at the learning rate `rate`."""
        found = self._model.predict(self._model.features(self._model.as_input(batch.pixels)))
        terms = self._loss_terms(found, torch.from_numpy(batch.truths).to(self._hardware.device))
        self._scaler.scale(torch.stack([*terms.values(), self.replay.loss(self._model, rng)]).sum()).backward()
        self._step(rate, step)
