"""The kinds of layer. Each knows its output shape, its stored arrays and its cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Activation = Literal["linear", "leaky", "relu", "relu6", "logistic", "swish", "mish", "tanh"]
Pair = tuple[int, int]  # vertical, horizontal
ArrayShapes = dict[str, tuple[int, ...]]
NETWORK_INPUT = -1


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.channels}"


class ShapeError(ValueError):
    """A layer cannot take the shapes that it is given."""


@dataclass(frozen=True, kw_only=True)
class Layer:
    sources: tuple[int, ...]  # absolute layer numbers, or NETWORK_INPUT
    line: int = field(default=0, compare=False)  # in the cfg, for messages

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()

    def output(self, inputs: Sequence[Shape]) -> Shape:
        return inputs[0]

    def arrays(self, inputs: Sequence[Shape]) -> ArrayShapes:
        """What the layer keeps in a .weights file, in file order."""
        return {}

    def multiply_adds(self, inputs: Sequence[Shape]) -> int:
        return 0


@dataclass(frozen=True, kw_only=True)
class Convolutional(Layer):
    filters: int
    size: int
    stride: Pair = (1, 1)
    padding: int = 0
    dilation: int = 1
    groups: int = 1
    batch_norm: bool = False
    activation: Activation = "linear"

    def output(self, inputs: Sequence[Shape]) -> Shape:
        if inputs[0].channels % self.groups or self.filters % self.groups:
            raise ShapeError(f"groups={self.groups} must divide {inputs[0].channels} inputs and {self.filters} filters")
        window = self.dilation * (self.size - 1) + 1
        return Shape(self.filters, *_window_positions(inputs[0], window, self.stride, 2 * self.padding))

    def arrays(self, inputs: Sequence[Shape]) -> ArrayShapes:
        vectors = ("bias", "scale", "mean", "variance") if self.batch_norm else ("bias",)
        kernel = (self.filters, inputs[0].channels // self.groups, self.size, self.size)
        return {**dict.fromkeys(vectors, (self.filters,)), "kernel": kernel}

    def multiply_adds(self, inputs: Sequence[Shape]) -> int:
        _, height, width = self.output(inputs)
        return math.prod(self.arrays(inputs)["kernel"]) * height * width


@dataclass(frozen=True, kw_only=True)
class MaxPool(Layer):
    size: int
    stride: Pair
    padding: int  # both sides together; the odd one goes right and below

    def output(self, inputs: Sequence[Shape]) -> Shape:
        if self.padding > 2 * (self.size - 1):
            raise ShapeError(f"padding={self.padding} puts whole windows outside the picture")
        return Shape(inputs[0].channels, *_window_positions(inputs[0], self.size, self.stride, self.padding))


@dataclass(frozen=True, kw_only=True)
class AvgPool(Layer):
    """The mean of each whole channel."""

    def output(self, inputs: Sequence[Shape]) -> Shape:
        return Shape(inputs[0].channels, 1, 1)


@dataclass(frozen=True, kw_only=True)
class Route(Layer):
    """Joins block `group_id` of each source's channels."""

    groups: int = 1
    group_id: int = 0

    def output(self, inputs: Sequence[Shape]) -> Shape:
        _require_equal_sides(inputs)
        if self.group_id >= self.groups or any(shape.channels % self.groups for shape in inputs):
            raise ShapeError(f"there is no block {self.group_id} of {self.groups} equal ones in {_listed(inputs)}")
        return inputs[0]._replace(channels=sum(shape.channels for shape in inputs) // self.groups)


@dataclass(frozen=True, kw_only=True)
class Shortcut(Layer):
    """Adds the other sources to the first, over the channels that they share with it."""

    activation: Activation = "linear"

    def output(self, inputs: Sequence[Shape]) -> Shape:
        _require_equal_sides(inputs)  # Darknet's forks disagree on what unequal sides mean
        return inputs[0]


@dataclass(frozen=True, kw_only=True)
class Gate(Layer):
    """[scale_channels] and [sam]: the second source times the first, which is broadcast."""

    activation: Activation = "linear"

    def output(self, inputs: Sequence[Shape]) -> Shape:
        gate, features = inputs
        if gate not in (features, features._replace(channels=1), Shape(features.channels, 1, 1)):
            raise ShapeError(f"{gate} cannot scale {features}")
        return features


@dataclass(frozen=True, kw_only=True)
class Upsample(Layer):
    stride: int = 2
    scale: float = 1.0

    def output(self, inputs: Sequence[Shape]) -> Shape:
        channels, height, width = inputs[0]
        return Shape(channels, height * self.stride, width * self.stride)


@dataclass(frozen=True, kw_only=True)
class Reorg(Layer):
    """YOLOv2's passthrough. Only [reorg3d] is true space-to-depth."""

    stride: int
    space_to_depth: bool = False

    def output(self, inputs: Sequence[Shape]) -> Shape:
        channels, height, width = inputs[0]
        if height % self.stride or width % self.stride or (channels % self.stride**2 and not self.space_to_depth):
            raise ShapeError(f"{inputs[0]} does not divide by stride={self.stride}")
        return Shape(channels * self.stride**2, height // self.stride, width // self.stride)


@dataclass(frozen=True, kw_only=True)
class Dropout(Layer):
    probability: float


@dataclass(frozen=True, kw_only=True)
class Head(Layer):
    """Reads its input as x, y, w, h, objectness and class values, anchor by anchor."""

    classes: int
    anchors: tuple[tuple[float, float], ...]  # width, height

    @property
    def used_anchors(self) -> tuple[tuple[float, float], ...]:
        return self.anchors

    def classes_in(self, channels: int) -> int | None:
        """The class count that would fit so many channels, if any does."""
        per_anchor, spare = divmod(channels, len(self.used_anchors))
        return per_anchor - 5 if per_anchor > 5 and not spare else None

    def channels_for(self, classes: int) -> int:
        return len(self.used_anchors) * (5 + classes)

    def output(self, inputs: Sequence[Shape]) -> Shape:
        given, needed = inputs[0].channels, self.channels_for(self.classes)
        if given != needed:
            fitting = self.classes_in(given)
            raise ShapeError(
                f"classes={self.classes} with {len(self.used_anchors)} anchors needs filters={needed} in the "
                f"convolution before it, which has filters={given}"
                + (f" (that fits classes={fitting})" if fitting else "")
            )
        return inputs[0]


@dataclass(frozen=True, kw_only=True)
class Yolo(Head):
    """YOLOv3's head. Anchors are in input pixels."""

    mask: tuple[int, ...]
    scale_xy: float = 1.0
    new_coords: bool = False

    @property
    def used_anchors(self) -> tuple[tuple[float, float], ...]:
        return tuple(self.anchors[index] for index in self.mask)


@dataclass(frozen=True, kw_only=True)
class Region(Head):
    """YOLOv2's head. Anchors are in grid cells."""

    softmax: bool = True


def _window_positions(shape: Shape, window: int, stride: Pair, padding: int) -> Pair:
    if min(shape.height, shape.width) + padding < window:
        raise ShapeError(f"a window of {window} does not fit in {shape}")
    return (shape.height + padding - window) // stride[0] + 1, (shape.width + padding - window) // stride[1] + 1


def _require_equal_sides(inputs: Sequence[Shape]) -> None:
    if len({shape[1:] for shape in inputs}) > 1:
        raise ShapeError(f"its inputs {_listed(inputs)} differ in width or height")


def _listed(shapes: Sequence[Shape]) -> str:
    return " and ".join(map(str, shapes))
