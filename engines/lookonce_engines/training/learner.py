"""A network in training, with its optimiser and the moving average of its weights."""

import copy
import math
from collections.abc import Collection
from contextlib import nullcontext
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import Yolo
from lookonce_engines.nn.heads import HeadModule
from lookonce_engines.nn.network import Network, as_pictures
from lookonce_engines.nn.winograd import use_winograd
from lookonce_engines.training.feeding.batches import Batch
from lookonce_engines.training.hardware import Hardware
from lookonce_engines.training.losses import loss_for
from lookonce_engines.training.losses.joint import JointLoss
from lookonce_engines.training.losses.matching import Predictions, Truths
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.starting.weights import InitialWeights

# The average reaches back over about this share of the steps so far, so it suits a run of any length.
_AVERAGE_SPAN = 0.05


class Learner:
    def __init__(
        self,
        graph: Graph,
        start: InitialWeights,
        recipe: Recipe,
        hardware: Hardware,
        boxed_classes: Collection[int] = (),
    ) -> None:
        self._recipe, self._hardware, self._loss = recipe, hardware, loss_for(graph)
        if recipe.classified:
            self._loss = JointLoss(self._loss, graph.tree, boxed_classes)
        network = Network(graph)
        network.load(start.weights)
        use_winograd(network)
        self._network = network.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average: Network = copy.deepcopy(self._network).eval().requires_grad_(False)
        for block, factor, arrays in zip(network.blocks, start.rate_factors, network.arrays(), strict=True):
            if arrays and not factor:
                block.eval().requires_grad_(False)
        self._norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d) and module.training]
        for index, head in graph.heads.items():
            if isinstance(head, Yolo) and head.new_coords:  # the loss needs logits to stay finite
                network.blocks[graph.feeders[index]].activation = nn.Identity()
        self._trained = {name: tensor for name, tensor in _named(network).items() if tensor.requires_grad}
        self._averaged_and_current = [*_named(self.average).values()], [*_named(network).values()]
        self._optimizer = self._make_optimizer(start.rate_factors)
        self._scaler = torch.GradScaler(hardware.device.type, enabled=hardware.precision == "fp16")
        self._forward: nn.Module = network
        if hardware.processes > 1:
            self._forward = DistributedDataParallel(network, broadcast_buffers=False)

    def _make_optimizer(self, rate_factors: list[float]) -> torch.optim.Optimizer:
        decay = self._recipe.decay
        groups = [
            {
                "params": [tensor],
                "factor": rate_factors[int(name.partition(".")[0])],
                "weight_decay": decay,
            }
            for name, tensor in self._trained.items()
            if name.endswith("kernel")
        ]
        vectors = [tensor for name, tensor in self._trained.items() if not name.endswith("kernel")]
        groups.append({"params": vectors, "factor": 1.0, "weight_decay": 0})
        if self._recipe.optimizer == "sgd":
            return torch.optim.SGD(groups, momentum=0.9, fused=True)
        return torch.optim.AdamW(groups, fused=True)

    def hold_statistics(self, held: bool) -> None:
        """Make batch norm use and keep its stored statistics, which a few small batches would only disturb."""
        for norm in self._norms:
            norm.train(not held)

    def learn(self, batch: Batch, rate: float, step: int) -> dict[str, float] | None:
        """One step. Returns the parts of the loss, or None if the gradient was not finite and the step was skipped."""
        losses = self._backward(batch, step * self._recipe.batch)
        self._scaler.unscale_(self._optimizer)
        norm = nn.utils.clip_grad_norm_(self._trained.values(), self._recipe.clip_norm or math.inf, foreach=True)
        if is_finite := bool(norm.isfinite()):
            for group in self._optimizer.param_groups:
                group["lr"] = rate * group["factor"]
            self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()
        if not is_finite:
            return None
        share = min(1, 1 / (_AVERAGE_SPAN * (step + 1))) if self._recipe.average else 1
        with torch.no_grad():
            torch._foreach_lerp_(*self._averaged_and_current, share)
        return {name: float(value) for name, value in losses.items()}

    def _backward(self, batch: Batch, seen: int) -> dict[str, Tensor]:
        pixels, truths = (torch.from_numpy(array).to(self._hardware.device) for array in batch)
        parts, totals = pixels.chunk(self._recipe.subdivisions), dict[str, Tensor]()
        for number, part in enumerate(parts):
            own = truths[truths[:, 0] // len(part) == number]
            own[:, 0] -= number * len(part)
            pictures, forward = as_pictures(part), self._forward
            waits = isinstance(forward, DistributedDataParallel) and number < len(parts) - 1
            with cast(DistributedDataParallel, forward).no_sync() if waits else nullcontext():
                with self._hardware.autocast():
                    features = forward(pictures)
                found = Predictions(cast(list[HeadModule], self._network.heads), features, pictures, seen)
                losses = {name: loss / len(parts) for name, loss in self._loss(found, Truths.from_rows(own)).items()}
                self._scaler.scale(torch.stack(list(losses.values())).sum()).backward()
            totals = {name: loss.detach() + totals.get(name, 0) for name, loss in losses.items()}
        return totals

    @torch.no_grad()
    def is_sound(self, batch: Batch) -> bool:
        """Weights can be finite and still so large that the outputs are not."""
        outputs = self.average(as_pictures(torch.from_numpy(batch.pixels[:1]).to(self._hardware.device)))
        return all(tensor.isfinite().all() for tensor in (*outputs, *self._weights().values()))

    def state(self) -> dict[str, Tensor]:
        """By layer number and array name, which outlast any change to the modules."""
        tensors = self._weights()
        for name, tensor in self._trained.items():
            tensors |= {f"optimizer.{name}.{key}": value for key, value in self._optimizer.state[tensor].items()}
        return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self._weights().items():
            tensor.copy_(state[name])
        for full_name, value in state.items():
            if full_name.startswith("optimizer."):
                name, _, key = full_name.removeprefix("optimizer.").rpartition(".")
                tensor = self._trained[name]
                # Fused optimisers take for granted that a moment lies in memory as its weights do.
                restored = torch.empty_like(tensor).copy_(value) if value.ndim else value.to(tensor.device, copy=True)
                self._optimizer.state[tensor][key] = restored

    def _weights(self) -> dict[str, Tensor]:
        networks = {"weights": self._network, "average": self.average}
        return {f"{role}.{name}": t for role, network in networks.items() for name, t in _named(network).items()}


def _named(network: Network) -> dict[str, Tensor]:
    return {
        f"{index}.{name}": tensor for index, arrays in enumerate(network.arrays()) for name, tensor in arrays.items()
    }
