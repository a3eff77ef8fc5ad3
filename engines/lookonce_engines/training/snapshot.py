"""Holds a copy of a model, separate from the network in training, so that it can be scored and saved."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import torch

from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.datasets.plots import SheetTile
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.weights import Weights
from lookonce_engines.nn.network import Network
from lookonce_engines.training.classes import shared_classes
from lookonce_engines.training.feeding.run_data import RunData
from lookonce_engines.training.validation import validate_run


class ModelSnapshot(NamedTuple):
    """Holds a whole model, as it is written to best.weights, best.cfg and best.names."""

    graph: Graph
    weights: Weights
    names: Sequence[str]

    def validate(
        self, data: RunData, device: torch.device, pool: ThreadPoolExecutor
    ) -> tuple[dict[str, float], list[SheetTile]]:
        """Return the model's scores on the validation pictures, and some small pictures that show its predictions."""
        with torch.random.fork_rng(devices=[]):  # so that scoring does not change the run's dropout
            network = Network(self.graph)
        network.load(self.weights)
        data = data._replace(
            validation=self._in_own_classes(data.validation),
            classified_validation=self._in_own_classes(data.classified_validation),
        )
        return validate_run(network.to(device).eval(), data, self.graph.size, pool)

    def _in_own_classes(self, data: Dataset) -> Dataset:
        """Return the data set renumbered by this model's classes.

        Classes that the model lacks get numbers after its own, so they are never predicted and score zero.
        """
        if tuple(self.names) == data.names:
            return data
        shared = shared_classes(self.names, data.names)
        numbers = [shared.get(number, len(self.names) + number) for number in range(len(data.names))]
        return data.renumbered((*self.names, *data.names), numbers)
