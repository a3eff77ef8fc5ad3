"""Chooses the input size and the threshold of a model that is adapted to one camera."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lookonce_engines.core.geometry import ResizeMode, Size, place
from lookonce_engines.datasets.anchors import box_sizes
from lookonce_engines.datasets.checks.usage import counted_objects
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.evaluation.counting import count_by_threshold
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture
from lookonce_engines.models.contract import ModelInfo

# These two are shares of the starting model's input area.
_LEAST_AREA = 0.4  # with less, the model would lose objects further away than those that the footage happens to show
_TRAINING_AREA = 0.55  # for an input in the picture's own shape
# An input may squeeze the picture's height by a factor between these. More would cost too many cars and animals.
_LEAST_SQUEEZE = 1.2
_MOST_SQUEEZE = 2
_UPRIGHT = 1.6  # objects are upright if their median height is this many times their width
_HARD_SCENE_F1 = 0.9  # a scene is hard if the model stays below this at every size
_HARD_SCENE_WIDTH = 0.85  # as a share of the widest input's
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


class InputChoices(NamedTuple):
    """Holds the input sizes that a camera's model may get, smallest first, and how its frames are resized to them."""

    sizes: list[Size]
    trained_at: Size
    resize: ResizeMode


def input_choices(start: ModelInfo, training: Dataset, held_out: Dataset, asked: Size | None) -> InputChoices:
    """Return the inputs that suit the camera's pictures and objects, or the one that the user has `asked` for.

    People are narrow and stand side by side, so telling them apart takes an input's width and not its height. Where
    most objects are upright, the input therefore keeps the starting model's width, and only its height is squeezed.
    """
    picture = Counter(sample.stated_size for sample in training.samples).most_common(1)[0][0]
    assert picture
    if asked:
        return InputChoices([asked], asked, "stretch" if _squeeze(picture, asked) > _LEAST_SQUEEZE else "fit")
    largest = place(picture, start.size, "fit", start.stride).canvas
    widths, heights = box_sizes(training, largest, "fit").T
    sizes = squeezed_sizes(largest, start.stride)
    resize: ResizeMode = "stretch"
    worth_training = sizes
    if np.median(heights / widths) < _UPRIGHT or len(sizes) == 1:
        sizes = scaled_sizes(picture, largest, start.stride)
        resize = "fit"
        worth_training = [size for size in sizes if math.prod(size) >= _TRAINING_AREA * math.prod(largest)]
    trained_at = next((size for size in worth_training if _shows_objects(training, size, resize)), largest)
    if counted_objects(held_out).total() < _OBJECTS_FOR_A_SMALLER_INPUT:  # too few to show that a smaller one will do
        sizes = sizes[sizes.index(trained_at) :]
    return InputChoices(sizes, trained_at, resize)


def squeezed_sizes(largest: Size, stride: int) -> list[Size]:
    """Return the sizes with the width of `largest` and up to its height, smallest first."""
    sizes = (Size(largest.width, height) for height in range(stride, largest.height + 1, stride))
    return [size for size in sizes if _squeeze(largest, size) <= _MOST_SQUEEZE]


def scaled_sizes(picture: Size, largest: Size, stride: int) -> list[Size]:
    """Return the sizes in the picture's shape, from the smallest allowed up to `largest`."""
    sizes = [largest]
    for short_side in range(min(largest) - stride, 0, -stride):
        scale = short_side / min(picture)
        size = Size(*(stride * round(side * scale / stride) for side in picture))
        if _LEAST_AREA <= math.prod(size) / math.prod(largest) < 1:
            sizes.append(size)
    return sorted(sizes, key=math.prod)


def _squeeze(picture: Size, size: Size) -> float:
    """Return how many times flatter a picture becomes if it is stretched to this size."""
    return (size.width * picture.height) / (size.height * picture.width)


def _shows_objects(data: Dataset, size: Size, resize: ResizeMode) -> bool:
    """Say whether most of the objects are large enough to be made out in an input of this size."""
    sides = np.sqrt(box_sizes(data, size, resize).prod(axis=1))
    return bool(np.quantile(sides, 0.25) >= _SMALL_OBJECT_SIDE)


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

    A hard scene keeps most of the input's width. Its next crowd may need detail that the held-out pictures did not.
    """
    best = max(points.values(), key=lambda point: point.f1)
    least_width = _HARD_SCENE_WIDTH * max(size.width for size in points) if best.f1 < _HARD_SCENE_F1 else 0
    allowed = [point for size, point in points.items() if size.width >= least_width]
    needed = max(points[trained_at].f1 - _WORTH_A_SMALLER_INPUT, best.f1 - _WORTH_A_LARGER_INPUT, f1_before)
    if accurate := [point for point in allowed if point.f1 >= needed]:
        return min(accurate, key=lambda point: math.prod(point.size))
    return max(allowed, key=lambda point: point.f1)
