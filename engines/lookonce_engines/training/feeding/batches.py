"""Makes each batch from the step's number alone, so that a resumed run gets the batches it would have had."""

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
_MOSAIC_PICTURES = 4

# Each use of random numbers has a stream of its own, seeded with the recipe's seed, one of these, and a counter.
_ORDER_STREAM = 0
_SCALE_STREAM = 1
_PICTURE_STREAM = 2


class Batch(NamedTuple):
    """Holds the augmented pictures of one training step, and their labels."""

    pixels: Pixels  # (pictures, height, width, channels)
    truths: Floats  # (n, 6): picture's index, class or `IGNORED`, corners in pixels (zeros for a picture without boxes)


class Batches:
    """Makes the batches of a run. Pictures are read as they are needed, so a large data set takes little memory."""

    def __init__(
        self,
        samples: Sequence[Sample],
        graph: Graph,
        recipe: Recipe,
        places: range,
        classified: Sequence[Sample] = (),
        night: float = 0,
    ) -> None:
        """Prepare to make training batches from the `samples`, for the network `graph`.

        This process makes the pictures whose indices in a batch are in `places`, and other processes make the rest. An
        epoch is one pass over the `samples`. `classified` are further pictures that have a class but no boxes; they are
        drawn at random and spread evenly among the others. `night` is the chance that a picture is made to look so.
        """
        self._samples = samples
        self._classified = classified
        self._graph = graph
        self._recipe = recipe
        self._places = places
        self._pictures_per_sample = 1 + recipe.ratio if classified else 1
        self._augmentation = Augmentation(
            recipe.zoom,
            recipe.shift,
            recipe.flip,
            recipe.hue,
            recipe.colour,
            graph.letterbox,
            graph.is_classifier,
            recipe.camera,
            night,
        )
        self.steps_per_epoch = math.ceil(len(samples) * self._pictures_per_sample / recipe.batch)
        self._ordered_epoch: int | None = None
        self._order = np.arange(0)  # of the samples in that epoch

    def make(self, step: int, size: Size, mosaic: bool, mapper: Callable[..., Iterable[Any]] = map) -> Batch:
        """Return the batch of a training step. `mosaic` allows pictures that are joined from four.

        To make the pictures in parallel, give a pool's `map` as `mapper`.
        """
        epoch = step // self.steps_per_epoch
        if epoch != self._ordered_epoch:
            self._order = self._rng(_ORDER_STREAM, epoch).permutation(len(self._samples))
            self._ordered_epoch = epoch
        if self._recipe.multi_scale:
            size = self._random_size(size, self._rng(_SCALE_STREAM, step // _STEPS_AT_A_SCALE))
        pictures, boxes = zip(*mapper(partial(self._picture_at, step, size, mosaic), self._places), strict=True)
        truths = [np.insert(rows, 0, number, axis=1) for number, rows in enumerate(boxes)]
        return Batch(np.stack(pictures), np.concatenate(truths))

    def _rng(self, stream: int, *counters: int) -> np.random.Generator:
        return np.random.default_rng((self._recipe.seed, stream, *counters))

    def _picture_at(self, step: int, size: Size, mosaic: bool, place: int) -> tuple[Pixels, Floats]:
        """Return the augmented pixels and the (n, 5) labels of the picture at index `place` in a step's batch."""
        rng = self._rng(_PICTURE_STREAM, step, place)
        position = step % self.steps_per_epoch * self._recipe.batch + place  # in the epoch
        samples_before = math.ceil(position / self._pictures_per_sample)
        samples_after = math.ceil((position + 1) / self._pictures_per_sample)
        if samples_after == samples_before:
            return self._classified_picture(size, rng)
        chosen = [self._order[samples_before % len(self._samples)]]
        if mosaic and not self._graph.is_classifier and rng.random() < self._recipe.mosaic:
            chosen += rng.integers(len(self._samples), size=_MOSAIC_PICTURES - 1).tolist()
        return self._augmented([self._samples[index] for index in rng.permutation(chosen)], size, rng)

    def _random_size(self, size: Size, rng: np.random.Generator) -> Size:
        """Return a size within `_SCALE_RANGE` of this one, with sides that are multiples of the network's stride."""
        stride = self._graph.stride
        longest = max(size)
        least, most = (max(1, round(longest * scale / stride)) for scale in _SCALE_RANGE)
        cells = rng.integers(least, most + 1)
        return Size(*(stride * max(1, round(cells * side / longest)) for side in size))

    def _augmented(self, samples: Sequence[Sample], size: Size, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        pixels, boxes = augment(samples, size, self._augmentation, rng)
        return in_channels(pixels, self._graph.channels), boxes

    def _classified_picture(self, size: Size, rng: np.random.Generator) -> tuple[Pixels, Floats]:
        sample = self._classified[int(rng.integers(len(self._classified)))]
        pixels, _ = self._augmented([sample], size, rng)
        return pixels, np.array([(sample.truths[0].class_index, 0, 0, 0, 0)], np.float32)
