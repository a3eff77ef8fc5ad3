"""Makes pictures of a detector's classes from its weights alone, since those that it was trained on are not at hand.

Pixels are changed by gradient descent until the network finds the wanted object in them, and until its layers' values
have the means and variances that batch norm recorded from real pictures. This is called model inversion (Yin et al.,
2020). The pictures are moved about at every step, so the object must really be there and no fragile pattern will do.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from lookonce_engines.models.class_matching import plain_name
from lookonce_engines.nn.blocks import ConvolutionalBlock
from lookonce_engines.nn.network import Network
from lookonce_engines.training.adapting.layers import SplitNetwork
from lookonce_engines.training.losses import loss_for
from lookonce_engines.training.losses.matching import Truths

_WATCHED_CLASSES = {"person": 9, "car": 6, "truck": 2, "dog": 2}  # how many times as often they are imagined
_USUAL_SHAPES = {"person": 0.42, "car": 1.4, "truck": 1.3, "bus": 1.3}  # width over height; others are about square
_SIDE = 96  # of a picture
_OBJECT_LENGTHS = (0.65, 0.85)  # as shares of that
_ZOOMS = (0.55, 1.1)
_SHIFT = 0.15  # as a share of half the side
_NOISE = 0.02
_STEPS = 80
_RATE = 0.07
_STATISTICS_WEIGHT = 20
# A picture is a sum of layers at halving resolutions, with these weights, and in brightness and two colour differences.
# Descent then changes coarse shapes and brightness most, as they vary most in photographs.
_LAYER_WEIGHTS = (0.35, 0.7, 1, 1, 1)
_TO_RGB = ((1, 0.35, 0.2), (1, 0, -0.3), (1, -0.45, 0.15))


def classes_to_imagine(names: Sequence[str], count: int) -> NDArray[np.intp]:
    """Return so many class numbers, in a mixed order. What cameras are there for comes more often."""
    repeats = [_WATCHED_CLASSES.get(plain_name(name), 1) for name in names]
    classes = np.random.default_rng(0).permutation(np.repeat(np.arange(len(names)), repeats))
    return np.resize(classes, count)


def imagine(
    start: SplitNetwork, classes: Sequence[int], names: Sequence[str], rng: np.random.Generator, deadline: float
) -> Tensor:
    """Return (n, side, side, 3) bytes: an RGB picture for each of the `classes`, with such an object in its middle.

    At the `deadline`, by `time.monotonic`, they are returned as they are by then.
    """
    graph = start.network.graph
    side = graph.stride * max(1, min(_SIDE, *graph.size) // graph.stride)
    count = len(classes)
    object_sides = _tensor(_random_shapes([names[index] for index in classes], rng), start)
    numbers = torch.arange(count, device=start.device)
    shapes = [(count, 3, *[max(1, side >> level)] * 2) for level in range(len(_LAYER_WEIGHTS))]
    layers = [_tensor(rng.normal(0, 0.05, shape), start).requires_grad_() for shape in shapes]
    optimizer = torch.optim.Adam(layers, betas=(0.8, 0.95))
    for step in range(_STEPS):
        if time.monotonic() > deadline:
            break
        pictures, corners = _moved(_rendered(layers), object_sides, rng)
        if graph.channels == 1:
            pictures = pictures.mean(dim=1, keepdim=True)
        with _statistics_errors(start.network) as errors:
            found = start.predict(start.features(pictures.contiguous(memory_format=torch.channels_last)))
        terms = loss_for(graph)(found, Truths(numbers, numbers.new_tensor(classes), side * corners)).values()
        torch.autograd.backward([*terms, *(_STATISTICS_WEIGHT * error / len(errors) for error in errors)])
        optimizer.param_groups[0]["lr"] = _RATE * min(1, 2 * (1 - step / _STEPS))
        optimizer.step()
        optimizer.zero_grad()
    return (255 * _rendered(layers)).byte().permute(0, 2, 3, 1).contiguous().cpu()


def _tensor(values: Any, network: SplitNetwork) -> Tensor:
    return torch.tensor(values, dtype=torch.float32, device=network.device)


def _random_shapes(names: Sequence[str], rng: np.random.Generator) -> np.ndarray:
    """Return the (n, 2) width and height of an object of each class, as shares of its picture's side."""
    aspects = np.array([_USUAL_SHAPES.get(plain_name(name), 1.1) for name in names]) * rng.lognormal(0, 0.2, len(names))
    lengths = rng.uniform(*_OBJECT_LENGTHS, (len(names), 1))
    return np.asarray(lengths * np.column_stack((aspects, 1 / aspects)).clip(max=1))


def _rendered(layers: Sequence[Tensor]) -> Tensor:
    """Return the (n, 3, side, side) pictures, from 0 to 1, that the layers add up to."""
    size = layers[0].shape[2:]
    total = sum(
        weight * functional.interpolate(layer, size, mode="bilinear")
        for weight, layer in zip(_LAYER_WEIGHTS, layers, strict=True)
    )
    return torch.einsum("dc,nchw->ndhw", layers[0].new_tensor(_TO_RGB), total).sigmoid()


def _moved(pictures: Tensor, object_sides: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Zoom, mirror and shift each picture at random, and add noise. Also return its object's corners, from 0 to 1."""
    count = len(pictures)
    zooms = rng.uniform(*_ZOOMS, (count, 1)) * rng.lognormal(0, 0.08, (count, 2))
    zooms[:, 0] *= rng.choice((-1, 1), count)
    scales = pictures.new_tensor(zooms)
    centres = pictures.new_tensor(rng.uniform(-_SHIFT, _SHIFT, (count, 2)))  # a picture spans -1 to 1
    inverse = torch.cat((torch.diag_embed(1 / scales), (-centres / scales)[..., None]), dim=2)
    grid = functional.affine_grid(inverse, list(pictures.shape), align_corners=False)
    moved = functional.grid_sample(pictures, grid, padding_mode="border", align_corners=False)
    reach = object_sides * scales.abs()
    corners = (torch.cat((centres - reach, centres + reach), dim=1) + 1) / 2
    return moved + _NOISE * torch.randn_like(moved), corners.clamp(0, 1)


@contextmanager
def _statistics_errors(network: Network) -> Iterator[list[Tensor]]:
    """Yield a list that collects, while the network runs, how far batch norms' inputs are from their records."""
    errors: list[Tensor] = []

    def measure(norm: Any, inputs: tuple[Tensor, ...]) -> None:
        values = inputs[0].float()
        mean = values.mean((0, 2, 3))
        variance = (values.square().mean((0, 2, 3)) - mean.square()).clamp(min=0)
        recorded = norm.running_var + 1e-3 * norm.running_var.mean()  # a dead channel has none
        spread_errors = (variance / recorded + 0.01).sqrt() - 1
        errors.append(((mean - norm.running_mean).square() / recorded + spread_errors.square()).mean())

    with ExitStack() as hooks:
        for norm in _compared_norms(network):
            hooks.enter_context(norm.register_forward_pre_hook(measure))
        yield errors


def _compared_norms(network: Network) -> list[nn.Module]:
    """Return the first batch norm and those of the linear bottlenecks, which are quick to measure, or else all."""
    convolutions = [block for block in network.blocks if isinstance(block, ConvolutionalBlock)]
    blocks = [block for block in convolutions if isinstance(block.norm, nn.BatchNorm2d)]
    bottlenecks = [block for block in blocks[1:] if isinstance(block.activation, nn.Identity)]
    return [block.norm for block in (blocks[:1] + bottlenecks if bottlenecks else blocks)]
