"""Takes the training steps that adapt a model: each learns from the camera's pictures, and from the replay."""

import copy
from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.weights import Weights
from lookonce_engines.training.adapting.layers import Features, SplitNetwork, joined, upper_layers
from lookonce_engines.training.adapting.replay import Replay, drift
from lookonce_engines.training.feeding.batches import Batch
from lookonce_engines.training.hardware import Hardware
from lookonce_engines.training.learner import Learner
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.starting.weights import InitialWeights, adam_rate_factor

_KEPT_PICTURES = 256  # with the built-in model, each takes about a megabyte
_DRIFT_WEIGHT = 0.1  # on the camera's own pictures, so that outputs change only where the labels ask for it


class _Example(NamedTuple):
    features: Features  # of one augmented picture
    truths: Tensor  # (n, 5): class, and corners in pixels
    rows_at_start: Tensor  # what the starting model predicts


class Adapter(Learner):
    """Trains a network's upper layers. The lower ones run only once for each picture, whose features are kept."""

    def __init__(self, graph: Graph, weights: Weights, recipe: Recipe, hardware: Hardware) -> None:
        upper = upper_layers(graph)
        rate_factors = [
            adam_rate_factor(graph, index, arrays, is_pretrained=True) if arrays and index in upper else 0
            for index, arrays in enumerate(weights)
        ]
        super().__init__(graph, InitialWeights(weights, rate_factors), recipe, hardware)
        self._network.eval()  # batch norm keeps its statistics, or it would take this one camera for the whole world
        self._model = SplitNetwork(self._network, hardware)
        self._start = SplitNetwork(copy.deepcopy(self._network).requires_grad_(False), hardware)
        self.replay = Replay(self._start, graph)
        self._examples: deque[_Example] = deque(maxlen=_KEPT_PICTURES)

    def remember(self, batch: Batch) -> None:
        """Keep the features of the batch's pictures for the coming steps, in place of the oldest."""
        truths = torch.from_numpy(batch.truths).to(self._hardware.device)
        features = self._model.features(batch.pixels)
        rows = self._start.predict(features).rows.half()
        for number, own_features in enumerate(features.split()):
            self._examples.append(_Example(own_features, truths[truths[:, 0] == number, 1:], rows[number]))

    def adapt(self, rate: float, step: int, rng: np.random.Generator) -> None:
        """Take one optimiser step at the learning rate `rate`, on some of the pictures that are kept."""
        chosen = [self._examples[index] for index in rng.integers(len(self._examples), size=self._recipe.batch)]
        found = self._model.predict(joined([example.features for example in chosen]))
        numbered = [torch.nn.functional.pad(own.truths, (1, 0), value=number) for number, own in enumerate(chosen)]
        terms = [
            *self._loss_terms(found, torch.cat(numbered)).values(),
            _DRIFT_WEIGHT * drift(found.rows, torch.stack([example.rows_at_start for example in chosen])).mean(),
            self.replay.loss(self._model, rng),
        ]
        self._scaler.scale(torch.stack(terms).sum()).backward()
        self._step(rate, step)
