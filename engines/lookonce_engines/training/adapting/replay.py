"""Keeps a model from forgetting, by holding it to the starting model on collages of imagined objects."""

from collections.abc import Iterator

import cv2
import numpy as np
import torch
from torch import Tensor

from lookonce_engines.core.geometry import Pixels, Rectangle, Size
from lookonce_engines.core.pixels import in_channels
from lookonce_engines.training.adapting.layers import SplitNetwork
from lookonce_engines.training.feeding.augmentation import Augmentation, recoloured
from lookonce_engines.training.feeding.camera_faults import at_night, with_camera_faults

_COLLAGE = Size(320, 256)
_SQUEEZED_SHARE = 0.6  # of the height; half of the collages are squeezed so, as an input may be
# A part of a collage is cut in two by the first of these chances whose length it exceeds.
_CUTTING_CHANCES = {150: 0.9, 80: 0.55}
_LONGEST_SHAPE = 1.7  # a part that is longer for its width is always cut, unless it is small
_SMALL_SIDE = 64
_COLOURS = Augmentation(zoom=1, shift=0, flip=0, hue=0.1, colour=1.5)
_CAMERA_CHANCE = 0.2
_NIGHT_CHANCE = 0.3

_EVERYWHERE_WEIGHT = 0.5
_AT_OBJECTS_WEIGHT = 1.0
_FEATURES_WEIGHT = 3.0
_USUAL_OBJECTNESS = 7  # summed over a collage; one with less must not count for more


class Replay:
    """Measures how far a model strays from the starting model, on collages of the RGB `pictures` that are added."""

    def __init__(self, start: SplitNetwork) -> None:
        self._start = start
        self.pictures: list[Pixels] = []

    def loss(self, model: SplitNetwork, rng: np.random.Generator) -> Tensor:
        """Return the squared difference of the two models' backbone features and raw outputs, on a new collage."""
        pictures = model.as_input(self.collage(rng)[None])
        with torch.no_grad():
            old_features = self._start.features(pictures)
            old_rows = self._start.predict(old_features).rows
        features = model.features(pictures)
        errors = _row_errors(model.predict(features).rows, old_rows)
        objectness = old_rows[..., 4].sigmoid()
        at_objects = (errors * objectness).sum() / objectness.sum().clamp(min=_USUAL_OBJECTNESS)
        in_features = sum(_relative_error(features.maps[layer], old) for layer, old in old_features.maps.items())
        return _EVERYWHERE_WEIGHT * errors.mean() + _AT_OBJECTS_WEIGHT * at_objects + _FEATURES_WEIGHT * in_features

    def collage(self, rng: np.random.Generator) -> Pixels:
        """Return a network input that is covered with some of the pictures, in many sizes, colours and lights."""
        graph = self._start.network.graph
        width, height = map(min, _COLLAGE, graph.size)
        rgb = np.empty((height, width, 3), np.uint8)
        for left, top, right, bottom in _parts(Rectangle(0, 0, width, height), rng):
            picture = self.pictures[rng.integers(len(self.pictures))]
            mirrored_or_not = picture[:, :: rng.choice((-1, 1))]
            bgr = cv2.resize(mirrored_or_not[..., ::-1], (right - left, bottom - top), interpolation=cv2.INTER_AREA)
            rgb[top:bottom, left:right] = recoloured(np.asarray(bgr, np.uint8), _COLOURS, rng)
        if rng.random() < _CAMERA_CHANCE:
            rgb = with_camera_faults(rgb, rng)
        if rng.random() < _NIGHT_CHANCE:
            rgb = at_night(rgb, rng)
        sides = (width, height * rng.choice((_SQUEEZED_SHARE, 1)))
        size = [graph.stride * max(1, round(side / graph.stride)) for side in sides]
        return in_channels(np.asarray(cv2.resize(rgb, size), np.uint8), graph.channels)


def _parts(whole: Rectangle, rng: np.random.Generator) -> Iterator[Rectangle]:
    """Cut a rectangle at random into parts of many sizes, none of which is very long."""
    width, height = whole.size
    length = max(width, height)
    chance = next((chance for least, chance in _CUTTING_CHANCES.items() if length > least), 0)
    is_long = length > max(_SMALL_SIDE, _LONGEST_SHAPE * min(width, height))
    if not (is_long or rng.random() < chance):
        yield whole
        return
    cut = round(length * rng.uniform(0.35, 0.65))
    if width > height:
        halves = whole._replace(right=whole.left + cut), whole._replace(left=whole.left + cut)
    else:
        halves = whole._replace(bottom=whole.top + cut), whole._replace(top=whole.top + cut)
    for half in halves:
        yield from _parts(half, rng)


def _row_errors(rows: Tensor, expected: Tensor) -> Tensor:
    """Return the squared error of each of the raw rows. Its box, its objectness and its classes weigh the same."""
    squares = (rows - expected).square()
    return squares[..., :4].mean(-1) + squares[..., 4] + squares[..., 5:].mean(-1)


def _relative_error(values: Tensor, expected: Tensor) -> Tensor:
    """Return the mean squared error as a share of the expected values' variance."""
    return (values.float() - expected.float()).square().mean() / expected.float().var().clamp(min=1e-6)
