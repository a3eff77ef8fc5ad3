"""Makes PyTorch engines straight from a model's weights. Nothing is built, so nothing is cached."""

from typing_extensions import override

from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.checked_backend import CheckedBackend
from lookonce_engines.backends.engine import Engine
from lookonce_engines.backends.torch.engine import TorchEngine, inference_network, pinned_array
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.models.model import Model
from lookonce_engines.nn.devices import chosen_device


class TorchBackend(CheckedBackend):
    """Loads a model into PyTorch, by default in fp16 on a GPU and in fp32 on the CPU."""

    name = "torch"

    def __init__(self, model: Model, preferences: Preferences) -> None:
        self.device = chosen_device(preferences.device)
        super().__init__(model, preferences, ("fp32", "fp16") if self.device == "cpu" else ("fp16", "fp32"))

    @override
    def load(self, size: Size, capacity: int) -> Engine:
        if self.device == "cpu" and self.plan.precision == "fp32":  # the reference is exported from this very network
            return self.load_unchecked(size, capacity)
        return super().load(size, capacity)

    @override
    def load_unchecked(self, size: Size, capacity: int) -> Engine:
        assert self.model.graph
        half = self.plan.precision == "fp16"
        network = inference_network(self.model.graph, self.model.weights, capacity, self.device, half)
        return TorchEngine(network, self._shape(size), self.device)

    @override
    def new_input(self, size: Size) -> Pixels:
        if self.device.startswith("cuda"):
            return pinned_array(self._shape(size))
        return super().new_input(size)
