"""Takes training steps: holds a network, its optimiser and the moving average of its weights."""

import copy
import math
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import Yolo
from lookonce_engines.nn.depthwise import keep_depthwise_in_fp32
from lookonce_engines.nn.heads import HeadModule
from lookonce_engines.nn.network import Network, as_pictures
from lookonce_engines.nn.winograd import use_winograd
from lookonce_engines.training.feeding.augmentation import IGNORED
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
    """Trains one network, a batch at a time.

    `average` is a copy of the network with the moving average of its weights. That copy is validated and saved.
    """

    def __init__(
        self,
        graph: Graph,
        start: InitialWeights,
        recipe: Recipe,
        hardware: Hardware,
        boxed_classes: Collection[int] = (),
    ) -> None:
        """Build the network with the first weights in `start`, and its loss and optimiser.

        `boxed_classes` are the classes that have labelled boxes. They matter only if pictures without boxes are trained
        on too (--classified).
        """
        self._recipe = recipe
        self._hardware = hardware
        self._loss = loss_for(graph)
        if recipe.classified:
            self._loss = JointLoss(self._loss, graph.tree, boxed_classes)

        network = Network(graph)
        network.load(start.weights)
        use_winograd(network)
        self._network = network.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.average: Network = copy.deepcopy(self._network).eval().requires_grad_(False)
        self._freeze(network, start.rate_factors)
        _output_logits(network)
        if hardware.device.type == "cpu" and hardware.precision == "bf16":
            keep_depthwise_in_fp32(network)

        self._norms = [module for module in network.modules() if isinstance(module, nn.BatchNorm2d) and module.training]
        self._trained = {name: tensor for name, tensor in _named_tensors(network).items() if tensor.requires_grad}
        self._current_tensors = list(_named_tensors(network).values())
        self._average_tensors = list(_named_tensors(self.average).values())
        self._optimizer = self._make_optimizer(start.rate_factors)
        self._scaler = torch.GradScaler(hardware.device.type, enabled=hardware.precision == "fp16")
        self._forward: nn.Module = network
        if hardware.processes > 1:
            self._forward = DistributedDataParallel(network, broadcast_buffers=False)

    def _freeze(self, network: Network, rate_factors: list[float]) -> None:
        """Keep the layers whose rate factor is 0 from being trained."""
        for block, factor, arrays in zip(network.blocks, rate_factors, network.arrays(), strict=True):
            if arrays and factor == 0:
                block.eval().requires_grad_(False)

    def _rate_share(self, layer: int) -> float:
        """Return the share of the learning rate that all of a layer's weights get. A subclass may slow some layers."""
        return 1

    def _make_optimizer(self, rate_factors: list[float]) -> torch.optim.Optimizer:
        """Return the optimiser. Each kernel's learning rate is scaled by its layer's factor, and only kernels decay."""
        groups = []
        vectors_by_share: dict[float, list[Tensor]] = {}
        for name, tensor in self._trained.items():
            layer, _, array = name.partition(".")
            share = self._rate_share(int(layer))
            if array == "kernel":
                factor = share * rate_factors[int(layer)]
                groups.append({"params": [tensor], "factor": factor, "weight_decay": self._recipe.decay})
            else:
                vectors_by_share.setdefault(share, []).append(tensor)
        groups += [{"params": each, "factor": share, "weight_decay": 0} for share, each in vectors_by_share.items()]
        if self._recipe.optimizer == "sgd":
            return torch.optim.SGD(groups, momentum=0.9, fused=True)
        return torch.optim.AdamW(groups, fused=True)

    def hold_statistics(self, held: bool) -> None:
        """Freeze or release the running statistics of batch norm, which a few small batches would only disturb.

        While they are `held`, batch norm uses them and does not update them.
        """
        for norm in self._norms:
            norm.train(not held)

    def learn(self, batch: Batch, rate: float, step: int) -> dict[str, float] | None:
        """Take one optimiser step at the learning rate `rate`, and return the loss's terms by name.

        If the gradient is not finite, skip the step and return None.
        """
        losses = self._backward(batch, step * self._recipe.batch)
        if not self._step(rate, step):
            return None
        return {name: float(value) for name, value in losses.items()}

    def _step(self, rate: float, step: int) -> bool:
        """Move the weights and their average by the gradients at hand, if those are finite. Say whether they were."""
        self._scaler.unscale_(self._optimizer)
        norm = nn.utils.clip_grad_norm_(self._trained.values(), self._recipe.clip_norm or math.inf, foreach=True)
        is_finite = bool(norm.isfinite())
        if is_finite:
            for group in self._optimizer.param_groups:
                group["lr"] = rate * group["factor"]
            self._scaler.step(self._optimizer)
        self._scaler.update()
        self._optimizer.zero_grad()
        if not is_finite:
            return False
        share = min(1, 1 / (_AVERAGE_SPAN * (step + 1))) if self._recipe.average else 1
        with torch.no_grad():
            torch._foreach_lerp_(self._average_tensors, self._current_tensors, share)
        return True

    def _backward(self, batch: Batch, seen: int) -> dict[str, Tensor]:
        """Add up the gradients of a batch, in --subdivisions pieces, and return the loss's terms by name.

        `seen` is the number of pictures trained on so far.
        """
        pixels = torch.from_numpy(batch.pixels).to(self._hardware.device)
        truths = torch.from_numpy(batch.truths).to(self._hardware.device)
        parts = pixels.chunk(self._recipe.subdivisions)
        totals: dict[str, Tensor] = {}
        for number, part in enumerate(parts):
            own = truths[truths[:, 0] // len(part) == number]
            own[:, 0] -= number * len(part)
            pictures = as_pictures(part)
            with self._sharing_gradients(number == len(parts) - 1):
                with self._hardware.autocast():
                    features = self._forward(pictures)
                found = Predictions(cast(list[HeadModule], self._network.heads), features, pictures, seen)
                losses = {name: loss / len(parts) for name, loss in self._loss_terms(found, own).items()}
                self._scaler.scale(torch.stack(list(losses.values())).sum()).backward()
            totals = {name: loss.detach() + totals.get(name, 0) for name, loss in losses.items()}
        return totals

    def _loss_terms(self, found: Predictions, rows: Tensor) -> dict[str, Tensor]:
        """Return the loss's terms by name, for labels in the form of `Batch.truths`."""
        labels = Truths.from_rows(rows)
        found.ignore(labels.take(labels.classes == IGNORED))
        return self._loss(found, labels.take(labels.classes != IGNORED))

    def _sharing_gradients(self, is_last_part: bool) -> AbstractContextManager[object]:
        """Return a context in which the processes exchange gradients only after a batch's last subdivision."""
        if isinstance(self._forward, DistributedDataParallel) and not is_last_part:
            return cast(AbstractContextManager[object], self._forward.no_sync())
        return nullcontext()

    @torch.no_grad()
    def is_finite_on(self, batch: Batch) -> bool:
        """Say whether all weights, and the averaged network's outputs for the batch's first picture, are finite.

        The outputs are checked because finite weights can still be large enough to overflow them.
        """
        outputs = self.average(as_pictures(torch.from_numpy(batch.pixels[:1]).to(self._hardware.device)))
        return all(tensor.isfinite().all() for tensor in (*outputs, *self._weights().values()))

    def state(self) -> dict[str, Tensor]:
        """Return the tensors for a checkpoint: the weights, their moving average and the optimiser's state.

        They are named by layer number and array, so that checkpoints stay readable when the PyTorch modules change.
        """
        tensors = self._weights()
        for name, tensor in self._trained.items():
            tensors |= {f"optimizer.{name}.{key}": value for key, value in self._optimizer.state[tensor].items()}
        return {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor]) -> None:
        """Load the weights, their moving average and the optimiser's state from what `state` returned."""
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
        return {
            f"{role}.{name}": t for role, network in networks.items() for name, t in _named_tensors(network).items()
        }


def _named_tensors(network: Network) -> dict[str, Tensor]:
    """Return the network's tensors under names such as "3.kernel"."""
    return {
        f"{index}.{name}": tensor for index, arrays in enumerate(network.arrays()) for name, tensor in arrays.items()
    }


def _output_logits(network: Network) -> None:
    """Remove the logistic activation before each head with `new_coords`, whose loss needs logits to stay finite."""
    for index, head in network.graph.heads.items():
        if isinstance(head, Yolo) and head.new_coords:
            network.blocks[network.graph.feeders[index]].activation = nn.Identity()
