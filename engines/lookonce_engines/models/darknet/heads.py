"""The layers that end a network, and say what its last values mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from lookonce_engines.core.tree import Tree
from lookonce_engines.models.darknet.layers import Layer, Shape, ShapeError

Anchors = tuple[tuple[float, float], ...]  # width, height


@dataclass(frozen=True, kw_only=True)
class Head(Layer):
    tree: Tree | None = None

    def class_count(self, inputs: Sequence[Shape]) -> int:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Softmax(Head):
    """A classifier's head: one class for each of its inputs."""

    temperature: float = 1.0

    def class_count(self, inputs: Sequence[Shape]) -> int:
        return math.prod(inputs[0])

    def needs_fixed_size(self, inputs: Sequence[Shape]) -> bool:
        return not inputs[0].is_vector


@dataclass(frozen=True, kw_only=True)
class BoxHead(Head):
    classes: int

    def class_count(self, inputs: Sequence[Shape]) -> int:
        return self.classes

    def values_for(self, classes: int) -> int:
        """How many channels the layer before must have."""
        raise NotImplementedError

    def setting_for(self, classes: int) -> str:
        """That layer's line in a cfg."""
        return f"filters={self.values_for(classes)}"

    @property
    def values_per_class(self) -> int:
        return self.values_for(1) - self.values_for(0)

    def output(self, inputs: Sequence[Shape]) -> Shape:
        self._require(inputs[0].channels)
        return inputs[0]

    def _require(self, given: int) -> None:
        if given != self.values_for(self.classes):
            fitting, spare = divmod(given - self.values_for(0), self.values_per_class)
            raise ShapeError(
                f"classes={self.classes} needs {self.setting_for(self.classes)} in the layer before it, which gives "
                + (f"{given} (that fits classes={fitting})" if fitting > 0 and not spare else str(given))
            )


@dataclass(frozen=True, kw_only=True)
class Detection(BoxHead):
    """YOLOv1's head. Three blocks follow each other: every cell's classes, then confidences, then boxes."""

    side: int = 7
    boxes: int = 2  # in each cell
    sqrt: bool = True  # sizes are given as square roots
    softmax: bool = False

    def values_for(self, classes: int) -> int:
        return self.side**2 * (classes + 5 * self.boxes)

    def setting_for(self, classes: int) -> str:
        return f"output={self.values_for(classes)}"

    def output(self, inputs: Sequence[Shape]) -> Shape:
        self._require(math.prod(inputs[0]))
        return inputs[0]

    def needs_fixed_size(self, inputs: Sequence[Shape]) -> bool:
        return not inputs[0].is_vector


@dataclass(frozen=True, kw_only=True)
class AnchoredHead(BoxHead):
    """Reads its channels as x, y, w, h, objectness and class values, anchor by anchor."""

    anchors: Anchors

    @property
    def used_anchors(self) -> Anchors:
        return self.anchors

    def values_for(self, classes: int) -> int:
        return len(self.used_anchors) * (5 + classes)


@dataclass(frozen=True, kw_only=True)
class Region(AnchoredHead):
    """YOLOv2's head. Anchors are in grid cells."""

    softmax: bool = True


@dataclass(frozen=True, kw_only=True)
class OffsetRegion(Region):
    """YOLOv2's head without direct location: as in Faster R-CNN, a centre moves any number of anchor sizes."""


@dataclass(frozen=True, kw_only=True)
class Yolo(AnchoredHead):
    """YOLOv3's head. Anchors are in input pixels."""

    mask: tuple[int, ...]
    scale_xy: float = 1.0
    new_coords: bool = False

    @property
    def used_anchors(self) -> Anchors:
        return tuple(self.anchors[index] for index in self.mask)
