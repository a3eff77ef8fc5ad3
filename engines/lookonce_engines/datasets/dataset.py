"""The one form that every data set is read into."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.geometry import Size


class Truth(NamedTuple):
    """One labelled object."""

    class_index: int
    xyxy: tuple[float, float, float, float]
    difficult: bool = False  # VOC: neither a hit nor a miss
    crowd: bool = False  # COCO: a region of many objects
    area: float | None = None  # COCO: of the outline, which decides small, medium or large


@dataclass(frozen=True, slots=True)
class Sample:
    picture: Path
    truths: tuple[Truth, ...]
    relative: bool = False  # boxes are fractions of the picture

    def truths_in(self, size: Size) -> Sequence[Truth]:
        """In pixels of the upright picture."""
        if not self.relative:
            return self.truths
        width, height = size
        return [
            truth._replace(xyxy=(x1 * width, y1 * height, x2 * width, y2 * height))
            for truth in self.truths
            for x1, y1, x2, y2 in [truth.xyxy]
        ]


@dataclass(frozen=True)
class Dataset:
    names: tuple[str, ...]
    samples: list[Sample]
