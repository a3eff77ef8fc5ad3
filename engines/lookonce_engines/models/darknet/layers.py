"""Defines every kind of layer except the heads. Each knows its output shape, its stored arrays and its operations."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from typing_extensions import override

Activation = Literal[
    "linear", "leaky", "relu", "relu6", "logistic", "swish", "mish", "tanh", "hard_swish", "hard_sigmoid"
]  # Darknet lacks the last two, which MobileNetV3 needs
Pair = tuple[int, int]  # vertical, horizontal
ArrayShapes = dict[str, tuple[int, ...]]
NETWORK_INPUT = -1  # stands for the picture among a layer's sources
NORM_EPSILON = 1e-5  # added to the variance, as in Darknet's GPU training


class Shape(NamedTuple):
    """Gives the shape of a layer's input or output for one picture."""

    channels: int
    height: int
    width: int

    @property
    def is_vector(self) -> bool:
        """Say whether there is only one position, as after a global pool or a connected layer."""
        return self.height == self.width == 1

    def __str__(self) -> str:
        return f"{self.width}x{self.height}x{self.channels}"


class ShapeError(ValueError):
    """Reports that a layer cannot take the shapes that it is given."""


@dataclass(frozen=True, kw_only=True)
class Layer:
    """Is the base of all layers. `sources` are the layers that feed it, and the methods' `inputs` are their shapes."""

    sources: tuple[int, ...]  # absolute layer numbers, or NETWORK_INPUT
    line: int = field(default=0, compare=False)  # in the cfg, for messages

    @property
    def kind(self) -> str:
        """Return the layer's name, as in "convolutional"."""
        return type(self).__name__.lower()

    def output(self, inputs: Sequence[Shape]) -> Shape:
        """Return the shape of the output, or raise `ShapeError` if the inputs do not suit the layer."""
        return inputs[0]

    def arrays(self, inputs: Sequence[Shape]) -> ArrayShapes:
        """Return the name and shape of each array that the layer keeps in a .weights file, in file order."""
        return {}

    def multiply_adds(self, inputs: Sequence[Shape]) -> int:
        """Return the number of multiply-adds for one picture, as Darknet counts them."""
        return 0

    def needs_fixed_size(self, inputs: Sequence[Shape]) -> bool:
        """Say whether the layer ties the network to one input size."""
        return False


@dataclass(frozen=True, kw_only=True)
class Convolutional(Layer):
    """Describes a convolution with optional batch normalisation and an activation."""

    filters: int
    size: int
    stride: Pair = (1, 1)
    padding: int = 0
    dilation: int = 1
    groups: int = 1
    batch_norm: bool = False
    activation: Activation = "linear"

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        if inputs[0].channels % self.groups or self.filters % self.groups:
            raise ShapeError(f"groups={self.groups} must divide {inputs[0].channels} inputs and {self.filters} filters")
        window = self.dilation * (self.size - 1) + 1
        return Shape(self.filters, *_window_positions(inputs[0], window, self.stride, 2 * self.padding))

    @override
    def arrays(self, inputs: Sequence[Shape]) -> ArrayShapes:
        vectors = ("bias", "scale", "mean", "variance") if self.batch_norm else ("bias",)
        kernel = (self.filters, inputs[0].channels // self.groups, self.size, self.size)
        return {**dict.fromkeys(vectors, (self.filters,)), "kernel": kernel}

    @override
    def multiply_adds(self, inputs: Sequence[Shape]) -> int:
        _, height, width = self.output(inputs)
        return math.prod(self.arrays(inputs)["kernel"]) * height * width


@dataclass(frozen=True, kw_only=True)
class MaxPool(Layer):
    """Describes a max-pooling layer, which takes the maximum of each window."""

    size: int
    stride: Pair
    padding: int  # of both sides together; if it is odd, the extra pixel goes right and below

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        if self.padding > 2 * (self.size - 1):
            raise ShapeError(f"padding={self.padding} puts whole windows outside the picture")
        return Shape(inputs[0].channels, *_window_positions(inputs[0], self.size, self.stride, self.padding))


@dataclass(frozen=True, kw_only=True)
class AvgPool(Layer):
    """Describes a global average pooling layer, which takes the mean of each whole channel."""

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        return Shape(inputs[0].channels, 1, 1)


@dataclass(frozen=True, kw_only=True)
class Route(Layer):
    """Describes a [route] layer, which concatenates the channels of its input layers.

    With `groups`, each input's channels are cut into that many equal blocks, and only block `group_id` is taken.
    """

    groups: int = 1
    group_id: int = 0

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        _require_equal_sides(inputs)
        if self.group_id >= self.groups or any(shape.channels % self.groups for shape in inputs):
            raise ShapeError(f"there is no block {self.group_id} of {self.groups} equal ones in {_listed(inputs)}")
        return inputs[0]._replace(channels=sum(shape.channels for shape in inputs) // self.groups)


@dataclass(frozen=True, kw_only=True)
class Shortcut(Layer):
    """Describes a [shortcut] layer, which adds its other inputs to the first, over the channels that they share."""

    activation: Activation = "linear"

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        _require_equal_sides(inputs)  # Darknet's forks disagree on what unequal sides mean
        return inputs[0]


@dataclass(frozen=True, kw_only=True)
class Gate(Layer):
    """Describes [scale_channels] and [sam], which multiply their second input by the first, broadcast to its shape."""

    activation: Activation = "linear"

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        gate, features = inputs
        if gate not in (features, features._replace(channels=1), Shape(features.channels, 1, 1)):
            raise ShapeError(f"{gate} cannot scale {features}")
        return features


@dataclass(frozen=True, kw_only=True)
class Upsample(Layer):
    """Describes enlarging the input `stride` times by repeating values, and multiplying them by `scale`."""

    stride: int = 2
    scale: float = 1.0

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        channels, height, width = inputs[0]
        return Shape(channels, height * self.stride, width * self.stride)


@dataclass(frozen=True, kw_only=True)
class Reorg(Layer):
    """Describes YOLOv2's passthrough, which moves positions into channels. Only [reorg3d] is true space-to-depth."""

    stride: int
    space_to_depth: bool = False

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        channels, height, width = inputs[0]
        sides_divide = height % self.stride == 0 and width % self.stride == 0
        channels_divide = self.space_to_depth or channels % self.stride**2 == 0
        if not (sides_divide and channels_divide):
            raise ShapeError(f"{inputs[0]} does not divide by stride={self.stride}")
        return Shape(channels * self.stride**2, height // self.stride, width // self.stride)


@dataclass(frozen=True, kw_only=True)
class Dropout(Layer):
    """Describes zeroing a random share of the values, in training only."""

    probability: float


@dataclass(frozen=True, kw_only=True)
class Connected(Layer):
    """Describes a fully connected layer."""

    outputs: int
    batch_norm: bool = False
    activation: Activation = "linear"

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        return Shape(self.outputs, 1, 1)

    @override
    def arrays(self, inputs: Sequence[Shape]) -> ArrayShapes:
        norm = dict.fromkeys(("scale", "mean", "variance") if self.batch_norm else (), (self.outputs,))
        return {"bias": (self.outputs,), "kernel": (self.outputs, math.prod(inputs[0])), **norm}

    @override
    def multiply_adds(self, inputs: Sequence[Shape]) -> int:
        return self.outputs * math.prod(inputs[0])

    @override
    def needs_fixed_size(self, inputs: Sequence[Shape]) -> bool:
        return not inputs[0].is_vector


@dataclass(frozen=True, kw_only=True)
class Local(Layer):
    """Describes a convolution that has separate weights at every position."""

    filters: int
    size: int
    stride: int = 1
    padding: int = 0
    activation: Activation = "linear"

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        return Shape(self.filters, *_window_positions(inputs[0], self.size, (self.stride,) * 2, 2 * self.padding))

    @override
    def arrays(self, inputs: Sequence[Shape]) -> ArrayShapes:
        output = self.output(inputs)
        kernel = (output.height * output.width, self.filters, inputs[0].channels * self.size**2)
        return {"bias": tuple(output), "kernel": kernel}

    @override
    def multiply_adds(self, inputs: Sequence[Shape]) -> int:
        return math.prod(self.arrays(inputs)["kernel"])

    @override
    def needs_fixed_size(self, inputs: Sequence[Shape]) -> bool:
        return True


@dataclass(frozen=True, kw_only=True)
class Crop(Layer):
    """Describes cutting out the centre of the input. `adjust` also maps its values from 0..1 to -1..1."""

    height: int
    width: int
    adjust: bool = True

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        if self.height > inputs[0].height or self.width > inputs[0].width:
            raise ShapeError(f"{self.width}x{self.height} cannot be cut from {inputs[0]}")
        return Shape(inputs[0].channels, self.height, self.width)

    @override
    def needs_fixed_size(self, inputs: Sequence[Shape]) -> bool:
        return True


def _window_positions(shape: Shape, window: int, stride: Pair, padding: int) -> Pair:
    """Return how many times a window fits down and across. `padding` is that of both sides together."""
    if min(shape.height, shape.width) + padding < window:
        raise ShapeError(f"a window of {window} does not fit in {shape}")
    down = (shape.height + padding - window) // stride[0] + 1
    across = (shape.width + padding - window) // stride[1] + 1
    return down, across


def _require_equal_sides(inputs: Sequence[Shape]) -> None:
    if len({shape[1:] for shape in inputs}) > 1:
        raise ShapeError(f"its inputs {_listed(inputs)} differ in width or height")


def _listed(shapes: Sequence[Shape]) -> str:
    return " and ".join(map(str, shapes))
