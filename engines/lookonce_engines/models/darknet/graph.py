"""A network as a list of layers: the one definition that weights files, PyTorch and `info` all follow."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.tree import Tree
from lookonce_engines.models.darknet.heads import Head, Softmax
from lookonce_engines.models.darknet.layers import (
    NETWORK_INPUT,
    ArrayShapes,
    Convolutional,
    Layer,
    MaxPool,
    Reorg,
    Shape,
    ShapeError,
    Upsample,
)

MAX_WEIGHTS = 500_000_000  # an ONNX file holds 2 GB
MAX_VALUES = 3_000_000_000  # converting holds them all, in 12 GB. Full YOLOv3 on 4K stays within it.


@dataclass(frozen=True)
class Graph:
    """Creating one checks that every layer fits its inputs, and that the whole fits in memory."""

    size: Size
    channels: int
    layers: tuple[Layer, ...]
    letterbox: bool = False
    origin: str = field(default="network", compare=False)
    shapes: dict[int, Shape] = field(init=False, compare=False, repr=False, default_factory=dict)

    def __post_init__(self) -> None:
        self.shapes[NETWORK_INPUT] = Shape(self.channels, self.size.height, self.size.width)
        for index, layer in enumerate(self.layers):
            try:
                self.shapes[index] = layer.output(self.inputs_of(index))
            except ShapeError as error:
                raise InputError(f"{self.locate(index)}: {error}.") from None
        if self.floats > MAX_WEIGHTS:
            raise InputError(f"{self.origin} describes {self.floats:,} weights; the limit is {MAX_WEIGHTS:,}.")
        if (values := sum(map(math.prod, self.shapes.values()))) > MAX_VALUES:
            largest = max(range(len(self.layers)), key=lambda index: math.prod(self.shapes[index]))
            raise InputError(
                f"{self.locate(largest)} gives {self.shapes[largest]} at size {self.size}. "
                f"All layers together give {values:,} values; the limit is {MAX_VALUES:,}."
            )

    def locate(self, index: int) -> str:
        layer = self.layers[index]
        return f"{self.origin}, " + f"line {layer.line}, " * bool(layer.line) + f"layer {index} [{layer.kind}]"

    def inputs_of(self, index: int) -> list[Shape]:
        return [self.shapes[source] for source in self.layers[index].sources]

    @cached_property
    def heads(self) -> dict[int, Head]:
        return {index: layer for index, layer in enumerate(self.layers) if isinstance(layer, Head)}

    @property
    def classes(self) -> int:
        index, head = next(iter(self.heads.items()))
        return head.class_count(self.inputs_of(index))

    @property
    def tree(self) -> Tree | None:
        return next(iter(self.heads.values())).tree

    @cached_property
    def feeders(self) -> dict[int, int]:
        """For each head, the last layer with weights before it, whose width follows the class count."""
        return {head: max((n for n in range(head) if self.arrays[n]), default=NETWORK_INPUT) for head in self.heads}

    @property
    def is_classifier(self) -> bool:
        return any(isinstance(head, Softmax) for head in self.heads.values())

    @property
    def has_fixed_size(self) -> bool:
        return any(layer.needs_fixed_size(self.inputs_of(index)) for index, layer in enumerate(self.layers))

    @cached_property
    def arrays(self) -> list[ArrayShapes]:
        """For each layer, what a .weights file holds, in file order."""
        return [layer.arrays(self.inputs_of(index)) for index, layer in enumerate(self.layers)]

    def floats_in(self, index: int) -> int:
        return sum(map(math.prod, self.arrays[index].values()))

    @property
    def floats(self) -> int:
        return sum(map(self.floats_in, range(len(self.layers))))

    def bflops_in(self, index: int) -> float:
        return 2 * self.layers[index].multiply_adds(self.inputs_of(index)) / 1e9

    @property
    def bflops(self) -> float:
        return sum(map(self.bflops_in, range(len(self.layers))))

    @cached_property
    def strides(self) -> dict[int, int]:
        """How far each layer's output is downsampled."""
        strides = {NETWORK_INPUT: 1}
        for index, layer in enumerate(self.layers):
            stride = max(strides[source] for source in layer.sources)
            if isinstance(layer, Convolutional | MaxPool):
                stride *= math.lcm(*layer.stride)
            elif isinstance(layer, Reorg):
                stride *= layer.stride
            elif isinstance(layer, Upsample):
                stride = max(1, stride // layer.stride)
            strides[index] = stride
        return strides

    @property
    def stride(self) -> int:
        """The coarsest downsampling. Input sides that are multiples of it suit every layer."""
        return math.lcm(*self.strides.values())
