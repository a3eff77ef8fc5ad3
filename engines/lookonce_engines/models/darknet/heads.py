"""Defines the heads: the layers that end a network and say what its last values mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from typing_extensions import override

from lookonce_engines.core.tree import Tree
from lookonce_engines.models.darknet.layers import Layer, Shape, ShapeError

Anchors = tuple[tuple[float, float], ...]  # width, height


@dataclass(frozen=True, kw_only=True)
class Head(Layer):
    """Is the base of all heads. With a `tree`, the classes are that tree's nodes."""

    tree: Tree | None = None

    def class_count(self, inputs: Sequence[Shape]) -> int:
        """Return the number of classes, given the shapes of the head's inputs."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Softmax(Head):
    """Describes a classifier's head, which has one class for each value of its input."""

    temperature: float = 1.0

    @override
    def class_count(self, inputs: Sequence[Shape]) -> int:
        return math.prod(inputs[0])

    @override
    def needs_fixed_size(self, inputs: Sequence[Shape]) -> bool:
        return not inputs[0].is_vector


@dataclass(frozen=True, kw_only=True)
class BoxHead(Head):
    """Is the base of the heads that find boxes."""

    classes: int

    @override
    def class_count(self, inputs: Sequence[Shape]) -> int:
        return self.classes

    def values_for(self, classes: int) -> int:
        """Return how many channels the layer before the head must have for this many classes."""
        raise NotImplementedError

    def setting_for(self, classes: int) -> str:
        """Return the cfg line, such as `filters=255`, that the layer before the head needs for this many classes."""
        return f"filters={self.values_for(classes)}"

    @property
    def values_per_class(self) -> int:
        """Return how many channels each further class adds to the layer before the head."""
        return self.values_for(1) - self.values_for(0)

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        self._require(inputs[0].channels)
        return inputs[0]

    def _require(self, given: int) -> None:
        """Raise `ShapeError` unless `given`, the number of values from the layer before the head, suits the classes."""
        if given == self.values_for(self.classes):
            return
        fitting, spare = divmod(given - self.values_for(0), self.values_per_class)
        hint = f" (that fits classes={fitting})" if fitting > 0 and not spare else ""
        needed = self.setting_for(self.classes)
        raise ShapeError(f"classes={self.classes} needs {needed} in the layer before it, which gives {given}{hint}")


@dataclass(frozen=True, kw_only=True)
class Detection(BoxHead):
    """Describes YOLOv1's [detection] head. Its input has all cells' classes, then confidences, then boxes."""

    side: int = 7  # of the square grid, in cells
    boxes: int = 2  # in each cell
    sqrt: bool = True  # sizes are given as square roots
    softmax: bool = False

    @override
    def values_for(self, classes: int) -> int:
        return self.side**2 * (classes + 5 * self.boxes)

    @override
    def setting_for(self, classes: int) -> str:
        return f"output={self.values_for(classes)}"

    @override
    def output(self, inputs: Sequence[Shape]) -> Shape:
        self._require(math.prod(inputs[0]))
        return inputs[0]

    @override
    def needs_fixed_size(self, inputs: Sequence[Shape]) -> bool:
        return not inputs[0].is_vector


@dataclass(frozen=True, kw_only=True)
class AnchoredHead(BoxHead):
    """Is the base of the heads with anchors. Each anchor has channels for x, y, w, h, objectness and classes."""

    anchors: Anchors

    @property
    def used_anchors(self) -> Anchors:
        """Return the anchors that this head predicts boxes for."""
        return self.anchors

    @override
    def values_for(self, classes: int) -> int:
        return len(self.used_anchors) * (5 + classes)


@dataclass(frozen=True, kw_only=True)
class Region(AnchoredHead):
    """Describes YOLOv2's [region] head, whose anchors are measured in grid cells."""

    softmax: bool = True


@dataclass(frozen=True, kw_only=True)
class OffsetRegion(Region):
    """Describes YOLOv2's head without direct location: as in Faster R-CNN, a box's centre may leave its grid cell."""


@dataclass(frozen=True, kw_only=True)
class Yolo(AnchoredHead):
    """Describes YOLOv3's [yolo] head, whose anchors are measured in input pixels."""

    mask: tuple[int, ...]  # the numbers of the anchors that this head uses
    scale_xy: float = 1.0  # the width, in cells, of the range that a centre can lie in
    new_coords: bool = False  # the input has passed a sigmoid already, and sizes are squares instead of exponentials

    @property
    @override
    def used_anchors(self) -> Anchors:
        return tuple(self.anchors[index] for index in self.mask)
