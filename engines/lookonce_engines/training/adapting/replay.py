"""Keeps a model from forgetting, although the pictures that it was first trained on are not at hand.

The starting model itself knows what its classes look like. So features of generated pictures are changed, by gradient
descent, until it sees objects of every class and size in them. This is called model inversion. While the model is
adapted, its outputs for those features are held to the starting model's.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lookonce_engines.core.geometry import Size, pairwise_iou
from lookonce_engines.datasets.checks.usage import counted_objects
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.models.class_matching import plain_name
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.generated_pictures import generated_inputs
from lookonce_engines.training.adapting.layers import Features, SplitNetwork, joined
from lookonce_engines.training.losses import loss_for
from lookonce_engines.training.losses.matching import Truths

_LONGEST_SIDE = 256  # of the generated pictures
_PICTURES_AT_ONCE = 4
_OBJECTS_IN_A_PICTURE = 7
_PLACING_TRIES = 40
_OBJECT_SIDES = (0.06, 0.8)  # as shares of the picture's
_MOST_STRETCH = 1.6  # an object's width is multiplied by up to this, and its height divided, or the reverse
_WATCHED_CLASSES = {"person": 8, "car": 4, "truck": 2, "dog": 2}  # how many times as often they are imagined
_INVERSION_STEPS = 20
# These two are in standard deviations of each channel.
_INVERSION_RATE = 0.08
_NOISE = 0.3  # new at every step, so that the outputs are held near each example and not only at it

_PICTURES_A_STEP = 2
_EVERYWHERE_WEIGHT = 0.5
_AT_OBJECTS_WEIGHT = 1.0


def class_chances(footage: Dataset) -> NDArray[np.float64]:
    """Return how likely each class is to be imagined. What cameras are there for is likelier, unless it is common."""
    weights = np.array([_WATCHED_CLASSES.get(plain_name(name), 1) for name in footage.names], np.float64)
    weights[[index for index, count in counted_objects(footage).items() if count >= len(footage.samples)]] = 1
    weights /= weights.sum()
    return weights


class Replay:
    """Holds features in which the starting model sees objects, and measures how far another model strays on them."""

    def __init__(self, start: SplitNetwork, graph: Graph) -> None:
        self._start = start
        self._graph = graph
        side = graph.stride * max(1, min(_LONGEST_SIDE, *graph.size) // graph.stride)
        self._size = Size(side, side)
        self._examples: list[Features] = []

    def imagine(self, chances: NDArray[np.float64], rng: np.random.Generator) -> None:
        """Add a few examples, each with several objects of random sizes. `chances` has each class's probability."""
        seeds = range(len(self._examples), len(self._examples) + _PICTURES_AT_ONCE)
        blank = self._start.features(np.stack(generated_inputs(self._size, self._graph.channels, seeds)))
        spreads = {layer: _spread(values) for layer, values in blank.maps.items()}
        changes = {layer: torch.zeros_like(values).float().requires_grad_() for layer, values in blank.maps.items()}

        def changed() -> Features:
            maps = {layer: old + (changes[layer] * spreads[layer]).to(old.dtype) for layer, old in blank.maps.items()}
            return Features(maps, self._size)

        rows = [(number, *row) for number in range(len(seeds)) for row in self._random_objects(chances, rng)]
        objects = Truths.from_rows(next(iter(changes.values())).new_tensor(rows))
        loss = loss_for(self._graph)
        optimizer = torch.optim.Adam(changes.values(), _INVERSION_RATE)
        for _ in range(_INVERSION_STEPS):
            torch.autograd.backward(list(loss(self._start.predict(changed()), objects).values()))
            optimizer.step()
            optimizer.zero_grad()
        with torch.no_grad():
            self._examples += changed().split()

    def _random_objects(self, chances: NDArray[np.float64], rng: np.random.Generator) -> list[tuple[float, ...]]:
        """Return the class and corners of some objects that do not overlap."""
        side = self._size.width
        boxes = np.empty((0, 4), np.float32)
        for _ in range(_PLACING_TRIES):
            stretch = _MOST_STRETCH ** rng.uniform(-1, 1)
            sides = side * np.exp(rng.uniform(*np.log(_OBJECT_SIDES))) * np.array((stretch, 1 / stretch))
            sides = sides.clip(max=side)
            corner = rng.uniform(0, side - sides)
            box = np.array([[*corner, *(corner + sides)]], np.float32)
            if len(boxes) < _OBJECTS_IN_A_PICTURE and not pairwise_iou(box, boxes).any():
                boxes = np.vstack((boxes, box))
        return [(int(rng.choice(len(chances), p=chances)), *box) for box in boxes.tolist()]

    def loss(self, model: SplitNetwork, rng: np.random.Generator) -> Tensor:
        """Return the squared difference between the two models' raw outputs, on a few examples with added noise."""
        clean = joined([self._examples[index] for index in rng.integers(len(self._examples), size=_PICTURES_A_STEP)])
        maps = {layer: old + _NOISE * _spread(old) * torch.randn_like(old) for layer, old in clean.maps.items()}
        noisy = Features(maps, self._size)
        with torch.no_grad():
            expected = self._start.predict(noisy).rows
        errors = drift(model.predict(noisy).rows, expected)
        objectness = expected[..., 4].sigmoid()
        at_objects = (errors * objectness).sum() / objectness.sum().clamp(min=_OBJECTS_IN_A_PICTURE)
        return _EVERYWHERE_WEIGHT * errors.mean() + _AT_OBJECTS_WEIGHT * at_objects


def drift(rows: Tensor, expected: Tensor) -> Tensor:
    """Return the squared error of each of the raw rows. Its box, its objectness and its classes weigh the same."""
    squares = (rows - expected).square()
    return squares[..., :4].mean(-1) + squares[..., 4] + squares[..., 5:].mean(-1)


def _spread(values: Tensor) -> Tensor:
    """Return the standard deviation of each channel, in a shape that broadcasts against the values."""
    return values.std(dim=(0, 2, 3), keepdim=True)
