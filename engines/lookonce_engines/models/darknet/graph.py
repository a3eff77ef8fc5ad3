"""Defines a network as a list of layers. Weights files, PyTorch modules and `lookonce info` all follow it."""

import math
from dataclasses import dataclass, field
from functools import cached_property

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import ResizeMode, Size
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
    """Holds a network's layers and the shape of each one's output.

    Creating one checks that every layer fits its inputs, and that the whole network fits in memory.
    """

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
        values = sum(map(math.prod, self.shapes.values()))
        if values > MAX_VALUES:
            largest = max(range(len(self.layers)), key=lambda index: math.prod(self.shapes[index]))
            raise InputError(
                f"{self.locate(largest)} gives {self.shapes[largest]} at size {self.size}. "
                f"All layers together give {values:,} values; the limit is {MAX_VALUES:,}."
            )

    def locate(self, index: int) -> str:
        """Return where a layer is, to begin an error message: its file, line, number and kind."""
        layer = self.layers[index]
        line = f"line {layer.line}, " if layer.line else ""
        return f"{self.origin}, {line}layer {index} [{layer.kind}]"

    def inputs_of(self, index: int) -> list[Shape]:
        """Return the shapes of a layer's inputs."""
        return [self.shapes[source] for source in self.layers[index].sources]

    @cached_property
    def heads(self) -> dict[int, Head]:
        """Return the heads by their layer numbers."""
        return {index: layer for index, layer in enumerate(self.layers) if isinstance(layer, Head)}

    @property
    def resize(self) -> ResizeMode:
        """Return how a picture is fitted to the network's input, unless the user chooses otherwise."""
        return "letterbox" if self.letterbox else "stretch"

    @property
    def classes(self) -> int:
        """Return the number of classes, on which all heads agree."""
        index, head = next(iter(self.heads.items()))
        return head.class_count(self.inputs_of(index))

    @property
    def tree(self) -> Tree | None:
        """Return the hierarchy of the classes, if they have one."""
        return next(iter(self.heads.values())).tree

    @cached_property
    def feeders(self) -> dict[int, int]:
        """Map each head's layer number to that of its feeder: the last layer with weights before it.

        The number of a feeder's outputs depends on the number of classes.
        """
        return {head: max((n for n in range(head) if self.arrays[n]), default=NETWORK_INPUT) for head in self.heads}

    @property
    def is_classifier(self) -> bool:
        """Say whether the network names a whole picture instead of finding boxes."""
        return any(isinstance(head, Softmax) for head in self.heads.values())

    @property
    def has_fixed_size(self) -> bool:
        """Say whether the network takes only one input size."""
        return any(layer.needs_fixed_size(self.inputs_of(index)) for index, layer in enumerate(self.layers))

    @cached_property
    def arrays(self) -> list[ArrayShapes]:
        """Return, for each layer, the name and shape of each array in a .weights file, in file order."""
        return [layer.arrays(self.inputs_of(index)) for index, layer in enumerate(self.layers)]

    def floats_in(self, index: int) -> int:
        """Return the number of floats that a layer keeps in a .weights file."""
        return sum(map(math.prod, self.arrays[index].values()))

    @property
    def floats(self) -> int:
        """Return the number of floats in the network's .weights file."""
        return sum(map(self.floats_in, range(len(self.layers))))

    def bflops_in(self, index: int) -> float:
        """Return the billions of operations that a layer takes for one picture."""
        return 2 * self.layers[index].multiply_adds(self.inputs_of(index)) / 1e9

    @property
    def bflops(self) -> float:
        """Return the billions of operations that the network takes for one picture."""
        return sum(map(self.bflops_in, range(len(self.layers))))

    @cached_property
    def strides(self) -> dict[int, int]:
        """Return, by layer number, how many input pixels one step in that layer's output spans."""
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
        """Return the coarsest stride. Input sides that are multiples of it suit every layer."""
        return math.lcm(*self.strides.values())
