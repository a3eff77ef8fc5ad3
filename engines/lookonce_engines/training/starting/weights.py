"""Makes the weights that a run starts from, and decides how fast each layer may move away from them."""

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

_FIRST_VALUES = {"scale": 1, "variance": 1}  # of batch norm, which then changes nothing; other arrays start at 0
_HEAD_GAIN = 0.05  # shrinks the last kernel, so that a head's first outputs are close to its biases
_OBJECTNESS_BIAS = -4.5  # a probability of about one in a hundred that a box holds an object
# Adam moves each weight by about the rate, whatever its size. Darknet's trained kernels are a tenth the size of timm's
# and would be wiped out, so a pretrained kernel's rate is scaled by its size over this.
_FULL_RATE_KERNEL_SIZE = 0.25
_FULL_RATE_INPUTS = 256  # without batch norm, those moves add up over a connected layer's inputs


class InitialWeights(NamedTuple):
    """Holds a network's first weights, and what its layers' learning rates are multiplied by."""

    weights: Weights
    rate_factors: list[float]  # for each layer's kernel; 0 freezes the whole layer


def initial_weights(
    graph: Graph, names: Sequence[str], pretrained: Pretrained | None, recipe: Recipe
) -> InitialWeights:
    """Return a run's first weights, pretrained where they fit and random elsewhere, and each layer's rate factor.

    The factor multiplies the layer's learning rate, and 0 freezes the layer.
    """
    weights = fresh_weights(graph, recipe.seed)
    pretrained_layers: set[int] = set()
    if pretrained:
        weights, pretrained_layers = transfer_weights(pretrained, graph, names, weights)
    factors = []
    is_frozen = True  # the frozen layers are the first ones, without a gap
    for index, arrays in enumerate(weights):
        is_pretrained = index in pretrained_layers
        if (arrays and not is_pretrained) or graph.strides[index] > recipe.freeze:
            is_frozen = False
        if is_frozen or not arrays:
            factors.append(0.0)
        elif recipe.optimizer == "sgd":
            factors.append(1.0)
        else:
            factors.append(adam_rate_factor(graph, index, arrays, is_pretrained))
    return InitialWeights(weights, factors)


def adam_rate_factor(graph: Graph, index: int, arrays: dict[str, Floats], is_pretrained: bool) -> float:
    """Return what AdamW's learning rate is multiplied by for the kernel among a layer's `arrays`."""
    if is_pretrained:
        return min(1.0, float(arrays["kernel"].std()) / _FULL_RATE_KERNEL_SIZE)
    is_hidden_without_norm = "scale" not in arrays and index not in graph.feeders.values()
    if is_hidden_without_norm or isinstance(graph.layers[index], Connected | Local):
        return min(1.0, _FULL_RATE_INPUTS / _fan_in(graph, index))
    return 1.0


def _fan_in(graph: Graph, index: int) -> int:
    """Return how many inputs go into one output value of a layer."""
    shape = graph.arrays[index]["kernel"]
    return shape[-1] if isinstance(graph.layers[index], Local) else math.prod(shape[1:])


def fresh_weights(graph: Graph, seed: int) -> Weights:
    """Return random weights for the graph, with biases that make its heads report few objects at first."""
    rng = np.random.default_rng(seed)
    weights = [
        {name: np.full(shape, _FIRST_VALUES.get(name, 0), np.float32) for name, shape in shapes.items()}
        for shapes in graph.arrays
    ]
    for index, arrays in enumerate(weights):
        if arrays:  # He's scale, as in Darknet
            rng.standard_normal(dtype=np.float32, out=arrays["kernel"])
            arrays["kernel"] *= math.sqrt(2 / _fan_in(graph, index))
    for index, head in graph.heads.items():
        feeder = weights[graph.feeders[index]]
        feeder["kernel"] *= _HEAD_GAIN
        _set_priors(head, feeder["bias"])
    return weights


def _set_priors(head: Head, bias: Floats) -> None:
    """Set `bias`, of the layer before the head, so that at first objects are rare and all classes equally likely."""
    if isinstance(head, AnchoredHead):
        rows = bias.reshape(-1, 5 + head.classes)
        rows[:, 4] = _OBJECTNESS_BIAS
        rows[:, 5:] = -math.log(head.classes)
    elif isinstance(head, Detection):
        cells = head.side**2
        bias[: cells * head.classes] = 1 / head.classes
        # Boxes start in the middle of their cell, each at another size, so that they divide the objects among them.
        boxes = bias[cells * (head.classes + head.boxes) :].reshape(cells, head.boxes, 4)
        boxes[..., :2] = 0.5
        boxes[..., 2:] = (np.arange(head.boxes)[:, None] + 1) / (head.boxes + 1)
