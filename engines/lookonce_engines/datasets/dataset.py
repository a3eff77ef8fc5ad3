"""The one form that every data set is read into."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.core.geometry import Size

MAX_LIST_MB = 200
SLACK = 0.01  # of a side: labelling tools round past the border

Corners = tuple[float, float, float, float]  # x1, y1, x2, y2


class Truth(NamedTuple):
    """One labelled object."""

    class_index: int
    xyxy: Corners
    difficult: bool = False  # VOC: neither a hit nor a miss
    crowd: bool = False  # COCO: a region of many objects
    area: float | None = None  # COCO: of the outline, which decides small, medium or large
    line: int = 0  # in the label file; in a COCO file, its place among the annotations

    @property
    def counts(self) -> bool:
        """Whether it is trained on and has to be found."""
        return not (self.difficult or self.crowd)


@dataclass(frozen=True, slots=True)
class Sample:
    picture: Path
    truths: tuple[Truth, ...]
    relative: bool = False  # boxes are fractions of the picture
    labels: Path | None = None
    stated_size: Size | None = None  # of the picture, by its labels

    def locate(self, truth: Truth) -> str:
        unit = "annotation" if self.labels and self.labels.suffix.lower() == ".json" else "line"
        return f"{self.labels}, {unit} {truth.line}"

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
    whole_pictures: bool = False  # each picture has one class and no boxes

    @property
    def labelled_classes(self) -> list[int]:
        return sorted({truth.class_index for sample in self.samples for truth in sample.truths})

    def real_paths(self) -> list[Path]:
        """Of its pictures, to tell whether two sets share one. Each folder is resolved only once."""
        resolved = functools.cache(Path.resolve)
        pictures = (sample.picture for sample in self.samples)
        return [path.resolve() if path.is_symlink() else resolved(path.parent) / path.name for path in pictures]

    def with_none_difficult(self) -> "Dataset":
        samples = [
            replace(sample, truths=tuple(truth._replace(difficult=False) for truth in sample.truths))
            for sample in self.samples
        ]
        return replace(self, samples=samples)

    def renamed(self, names: tuple[str, ...]) -> "Dataset":
        """With its classes numbered by `names`, which holds all of its own."""
        number_of = {name: number for number, name in enumerate(names)}
        return self if names == self.names else self.renumbered(names, [number_of[name] for name in self.names])

    def renumbered(self, names: tuple[str, ...], numbers: Sequence[int]) -> "Dataset":
        """`numbers` has the place among `names` of each of its classes."""
        samples = [
            replace(sample, truths=tuple(t._replace(class_index=numbers[t.class_index]) for t in sample.truths))
            for sample in self.samples
        ]
        return replace(self, names=names, samples=samples)
