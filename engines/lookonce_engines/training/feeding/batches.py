"""Batches, made from the step's number alone: a resumed run gets those that it would have had."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.core.pixels import in_channels
from lookonce_engines.datasets.dataset import Sample
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.training.feeding.augmentation import Augmentation, augment
from lookonce_engines.training.recipe import Recipe

# YOLOv2 trains its 416 network at 320 to 608, with a new size every 10 batches.
_SCALE_RANGE = (320 / 416, 608 / 416)
_STEPS_AT_A_SCALE = 10


class Batch(NamedTuple):
    pixels: Pixels  # (pictures, height, width, channels)
    truths: Floats  # (n, 6): picture, class and corners in pixels, which are zeros for a classified picture


class Batches:
    """Pictures are read from disk as they are needed, so memory does not follow the size of the data set."""

    def __init__(
        self, samples: Sequence[Sample], graph: Graph, recipe: Recipe, places: range, classified: Sequence[Sample] = ()
    ) -> None:
        """This process takes these `places` of every batch.

        An epoch is a pass over the `samples`. The `classified` ones are drawn at random and spread evenly among them.
        """
        self._classified, self._spacing = classified, 1 + recipe.ratio if classified else 1
        self._samples, self._graph, self._recipe, self._places = samples, graph, recipe, places
        self._how = Augmentation(
            recipe.zoom, recipe.shift, recipe.flip, recipe.hue, recipe.colour, graph.letterbox, graph.is_classifier
        )
        self.steps_per_epoch = math.ceil(len(samples) * self._spacing / recipe.batch)
        self._order = (-1, np.arange(0))

    def make(self, step: int, size: Size, mosaic: bool, mapper: Callable[..., Iterable[Any]] = map) -> Batch:
        """`mapper` may be a pool's `map`."""
        recipe = self._recipe
        epoch = step // self.steps_per_epoch
        if self._order[0] != epoch:
            self._order = epoch, np.random.default_rng((recipe.seed, 0, epoch)).permutation(len(self._samples))
        if recipe.multi_scale:
            size = self._scaled(size, np.random.default_rng((recipe.seed, 1, step // _STEPS_AT_A_SCALE)))
        pictures, boxes = zip(*mapper(partial(self._at_place, step, size, mosaic), self._places), strict=True)
        truths = [np.insert(rows, 0, number, axis=1) for number, rows in enumerate(boxes)]
        return Batch(np.stack(pictures), np.concatenate(truths))

    def _at_place(self, step: int, size: Size, mosaic: bool, place: int) -> tuple[Pixels, Floats]:
        recipe = self._recipe
        chance = np.random.default_rng((recipe.seed, 2, step, place))
        position = step % self.steps_per_epoch * recipe.batch + place
        before, after = (math.ceil((position + n) / self._spacing) for n in (0, 1))
        if before == after:
            return self._classified_picture(self._classified[int(chance.integers(len(self._classified)))], size, chance)
        chosen = [self._order[1][before % len(self._samples)]]
        if mosaic and not self._graph.is_classifier and chance.random() < recipe.mosaic:
            chosen += chance.integers(len(self._samples), size=3).tolist()
        return self._picture([self._samples[index] for index in chance.permutation(chosen)], size, chance)

    def _scaled(self, size: Size, chance: np.random.Generator) -> Size:
        stride, longest = self._graph.stride, max(size)
        least, most = (max(1, round(longest * scale / stride)) for scale in _SCALE_RANGE)
        cells = chance.integers(least, most + 1)
        return Size(*(stride * max(1, round(cells * side / longest)) for side in size))

    def _picture(self, samples: Sequence[Sample], size: Size, chance: np.random.Generator) -> tuple[Pixels, Floats]:
        pixels, boxes = augment(samples, size, self._how, chance)
        return in_channels(pixels, self._graph.channels), boxes

    def _classified_picture(self, sample: Sample, size: Size, chance: np.random.Generator) -> tuple[Pixels, Floats]:
        pixels, _ = self._picture([sample], size, chance)
        return pixels, np.array([(sample.truths[0].class_index, 0, 0, 0, 0)], np.float32)
