"""PyTorch engines, straight from a model's weights."""

from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.checked_backend import CheckedBackend
from lookonce_engines.backends.engine import Engine
from lookonce_engines.backends.torch import engine
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.models.model import Model
from lookonce_engines.nn.devices import chosen_device


class TorchBackend(CheckedBackend):
    name = "torch"

    def __init__(self, model: Model, preferences: Preferences) -> None:
        self.device = chosen_device(preferences.device)
        super().__init__(model, preferences, ("fp32", "fp16") if self.device == "cpu" else ("fp16", "fp32"))

    def load(self, size: Size, capacity: int) -> Engine:
        is_the_definition = (self.device, self.plan.precision) == ("cpu", "fp32")
        return self.unchecked(size, capacity) if is_the_definition else super().load(size, capacity)

    def unchecked(self, size: Size, capacity: int) -> Engine:
        assert self.model.graph
        half = self.plan.precision == "fp16"
        network = engine.deployed(self.model.graph, self.model.weights, capacity, self.device, half)
        return engine.TorchEngine(network, self._shape(size), self.device)

    def new_input(self, size: Size) -> Pixels:
        return engine.pinned(self._shape(size)) if self.device.startswith("cuda") else super().new_input(size)
