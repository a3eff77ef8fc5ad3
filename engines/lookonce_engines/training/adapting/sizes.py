"""Chooses the input size and the threshold of a model that is adapted to one camera."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lookonce_engines.core.geometry import Size, place
from lookonce_engines.datasets.anchors import box_sizes
from lookonce_engines.datasets.checks.usage import counted_objects
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.evaluation.counting import count_by_threshold
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture

# These three are shares of the starting model's input area.
_LEAST_AREA = 0.4  # with less, the model would lose objects further away than those that the footage happens to show
_TRAINING_AREA = 0.55
_HARD_SCENE_AREA = 0.75
_HARD_SCENE_F1 = 0.9  # a scene is hard if the model stays below this at every size
_SMALL_OBJECT_SIDE = 16  # input pixels; if a quarter of the objects are smaller than this, the input is too small
_OBJECTS_FOR_A_SMALLER_INPUT = 100
# These three are differences in F1.
_NEGLIGIBLE = 0.005
_WORTH_A_SMALLER_INPUT = 0.01
_WORTH_A_LARGER_INPUT = 0.04
# Shares of the starting model's threshold, the preferred ones first. Objects that the footage does not show score a
# little less after training, and a threshold above the starting model's would lose them.
_THRESHOLD_SHARES = (0.85, 0.7, 1)


class OperatingPoint(NamedTuple):
    """Holds an input size and a threshold, with the F1 that they give on the held-out pictures."""

    size: Size
    conf: float
    f1: float


def input_sizes(picture: Size, start: Size, stride: int) -> list[Size]:
    """Return the input sizes that suit the picture's shape, from the smallest allowed up to what fits in `start`."""
    largest = place(picture, start, "fit", stride).canvas
    sizes = [largest]
    for short_side in range(min(largest) - stride, 0, -stride):
        scale = short_side / min(picture)
        size = Size(*(stride * round(side * scale / stride) for side in picture))
        if _LEAST_AREA <= math.prod(size) / math.prod(largest) < 1:
            sizes.append(size)
    return sorted(sizes, key=math.prod)


def training_size(sizes: Sequence[Size], data: Dataset) -> Size:
    """Return the one of the `input_sizes` to train at: a middling one, or a larger one if the objects are small."""
    for size in sizes:
        object_sides = np.sqrt(box_sizes(data, size, "letterbox").prod(axis=1))
        is_middling = math.prod(size) >= _TRAINING_AREA * math.prod(sizes[-1])
        if is_middling and np.quantile(object_sides, 0.25) >= _SMALL_OBJECT_SIDE:
            return size
    return sizes[-1]


def sizes_to_try(sizes: Sequence[Size], trained_at: Size, held_out: Dataset) -> list[Size]:
    """Return the sizes to choose from after training. A few held-out objects cannot show that a smaller one will do."""
    has_evidence = counted_objects(held_out).total() >= _OBJECTS_FOR_A_SMALLER_INPUT
    return [size for size in sizes if has_evidence or math.prod(size) >= math.prod(trained_at)]


def thresholds_near(conf: float) -> list[float]:
    """Return the thresholds that an adapted model may get, best first, given the starting model's `conf`."""
    return [round(share * conf, 2) for share in _THRESHOLD_SHARES]


def best_threshold(size: Size, pictures: Sequence[EvaluatedPicture], thresholds: Sequence[float]) -> OperatingPoint:
    """Return the first of the thresholds whose F1 on these pictures is as good as any."""
    f1s = {conf: counts.f1 for conf, counts in count_by_threshold(pictures, thresholds).items()}
    conf = next(conf for conf in thresholds if f1s[conf] >= max(f1s.values()) - _NEGLIGIBLE)
    return OperatingPoint(size, conf, f1s[conf])


def smallest_accurate(points: Mapping[Size, OperatingPoint], trained_at: Size, f1_before: float) -> OperatingPoint:
    """Return the point with the smallest input that keeps the accuracy.

    That is the accuracy at the size of training, and at least the starting model's. A few held-out pictures give noisy
    scores, so a larger input has to be clearly better. If no point is accurate enough, return the best.

    A hard scene has no accuracy to trade for speed, and gets the best of the large inputs. Its next crowd may need
    detail that the held-out pictures did not.
    """
    best = max(points.values(), key=lambda point: point.f1)
    if best.f1 < _HARD_SCENE_F1:
        least_area = _HARD_SCENE_AREA * max(map(math.prod, points))
        return max((point for size, point in points.items() if math.prod(size) >= least_area), key=lambda p: p.f1)
    needed = max(points[trained_at].f1 - _WORTH_A_SMALLER_INPUT, best.f1 - _WORTH_A_LARGER_INPUT, f1_before)
    accurate = [point for point in points.values() if point.f1 >= needed]
    return min(accurate, key=lambda point: math.prod(point.size), default=best)
