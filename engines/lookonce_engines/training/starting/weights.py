"""The weights that a run starts from, and how far each layer may move from them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookonce_engines.core.geometry import Floats
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import AnchoredHead, Detection, Head
from lookonce_engines.models.darknet.layers import Connected, Local
from lookonce_engines.models.darknet.weights import Weights
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.starting.transfer import Pretrained, transfer_weights

_HEAD_GAIN = 0.05  # a head starts out at its biases, whatever it is shown
_OBJECTNESS_BIAS = -4.5  # an object in about one row in a hundred
# Adam moves each weight by about the rate, whatever its size. Darknet's trained kernels are a tenth the size of timm's
# and would be wiped out, so a pretrained kernel's rate is scaled by its size over this.
_FULL_RATE_KERNEL_SIZE = 0.25
_FULL_RATE_INPUTS = 256  # without batch norm, those moves add up over a connected layer's inputs


class InitialWeights(NamedTuple):
    weights: Weights
    rate_factors: list[float]  # for each layer's kernel; 0 freezes the whole layer


def initial_weights(graph: Graph, names: Sequence[str], donor: Pretrained | None, recipe: Recipe) -> InitialWeights:
    weights, pretrained = fresh_weights(graph, recipe.seed), set[int]()
    if donor:
        weights, pretrained = transfer_weights(donor, graph, names, weights)
    factors, frozen = [], True
    for index, (layer, arrays) in enumerate(zip(graph.layers, weights, strict=True)):
        frozen = frozen and (index in pretrained or not arrays) and graph.strides[index] <= recipe.freeze
        if frozen or not arrays:
            factors.append(0.0)
        elif recipe.optimizer == "sgd":
            factors.append(1.0)
        elif index in pretrained:
            factors.append(min(1.0, float(arrays["kernel"].std()) / _FULL_RATE_KERNEL_SIZE))
        else:
            is_wide = isinstance(layer, Connected | Local) or (
                "scale" not in arrays and index not in graph.feeders.values()
            )
            factors.append(min(1.0, _FULL_RATE_INPUTS / _inputs(graph, index)) if is_wide else 1.0)
    return InitialWeights(weights, factors)


def _inputs(graph: Graph, index: int) -> int:
    """Of one output value."""
    shape = graph.arrays[index]["kernel"]
    return shape[-1] if isinstance(graph.layers[index], Local) else math.prod(shape[1:])


def fresh_weights(graph: Graph, seed: int) -> Weights:
    """Return random weights, with heads that see few objects."""
    chance = np.random.default_rng(seed)
    weights = [
        {name: np.full(shape, name in ("scale", "variance"), np.float32) for name, shape in shapes.items()}
        for shapes in graph.arrays
    ]
    for index, arrays in enumerate(weights):
        if arrays:  # He's scale, as in Darknet
            chance.standard_normal(dtype=np.float32, out=arrays["kernel"])
            arrays["kernel"] *= math.sqrt(2 / _inputs(graph, index))
    for index, head in graph.heads.items():
        feeder = weights[graph.feeders[index]]
        feeder["kernel"] *= _HEAD_GAIN
        _set_priors(head, feeder["bias"])
    return weights


def _set_priors(head: Head, bias: Floats) -> None:
    if isinstance(head, AnchoredHead):
        rows = bias.reshape(-1, 5 + head.classes)
        rows[:, 4], rows[:, 5:] = _OBJECTNESS_BIAS, -math.log(head.classes)
    elif isinstance(head, Detection):
        cells = head.side**2
        bias[: cells * head.classes] = 1 / head.classes
        # Boxes start in the middle of their cell, each at another size, so that they divide the objects among them.
        boxes = bias[cells * (head.classes + head.boxes) :].reshape(cells, head.boxes, 4)
        boxes[..., :2], boxes[..., 2:] = 0.5, (np.arange(head.boxes)[:, None] + 1) / (head.boxes + 1)
