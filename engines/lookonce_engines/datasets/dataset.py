"""Defines `Dataset`, `Sample` and `Truth`, which every format of labels is read into."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookonce_engines.core.geometry import Floats, Size

MAX_LIST_MB = 200
SLACK = 0.01  # how far a box may pass the border, as a share of the side: labelling tools round past it

Corners = tuple[float, float, float, float]  # x1, y1, x2, y2


class Truth(NamedTuple):
    """Describes one labelled object: the ground truth that a detector should find."""

    class_index: int
    xyxy: Corners
    difficult: bool = False  # VOC: neither a hit nor a miss
    crowd: bool = False  # COCO: a region of many objects
    area: float | None = None  # COCO: of the outline, which decides small, medium or large
    line: int = 0  # in the label file; in a COCO file, its place among the annotations

    @property
    def counts(self) -> bool:
        """Say whether the object is trained on and has to be found. Crowds and difficult ones are not."""
        return not (self.difficult or self.crowd)


def corners_of(truths: Sequence[Truth]) -> Floats:
    """Return the objects' boxes as an (n, 4) array."""
    return np.array([truth.xyxy for truth in truths], np.float32).reshape(-1, 4)


@dataclass(frozen=True, slots=True)
class Sample:
    """Pairs one picture file with its labelled objects."""

    picture: Path
    truths: tuple[Truth, ...]
    relative: bool = False  # boxes are fractions of the picture
    labels: Path | None = None  # the file that the truths were read from
    stated_size: Size | None = None  # the picture's size as its labels give it, or its true size once it is inspected

    def locate(self, truth: Truth) -> str:
        """Return, for a message, the label file and the line or annotation that one of the objects was read from."""
        unit = "annotation" if self.labels and self.labels.suffix.lower() == ".json" else "line"
        return f"{self.labels}, {unit} {truth.line}"

    def truths_in(self, size: Size) -> Sequence[Truth]:
        """Return the labelled objects with their boxes in pixels, given the size of the upright picture."""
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
    """Holds labelled pictures, and the class names that their `class_index` refers to."""

    names: tuple[str, ...]
    samples: list[Sample]
    whole_pictures: bool = False  # each picture has one class and no boxes

    @property
    def labelled_classes(self) -> list[int]:
        """Return the numbers of the classes that have at least one object, in order."""
        return sorted({truth.class_index for sample in self.samples for truth in sample.truths})

    def real_paths(self) -> list[Path]:
        """Return the pictures' paths with links resolved, by which two data sets can be seen to share a picture."""
        resolved_folder = functools.cache(Path.resolve)  # much quicker than resolving every file
        pictures = (sample.picture for sample in self.samples)
        return [path.resolve() if path.is_symlink() else resolved_folder(path.parent) / path.name for path in pictures]

    @property
    def has_objects(self) -> bool:
        """Say whether any picture has a labelled object."""
        return any(sample.truths for sample in self.samples)

    def spread_samples(self, count: int) -> list[Sample]:
        """Return up to `count` samples, evenly spaced through the data set."""
        return self.samples[:: max(1, len(self.samples) // count)][:count]

    def with_none_difficult(self) -> "Dataset":
        """Return a copy in which the objects that VOC marks as difficult are trained on and scored like any others."""
        return self._with_each_truth(lambda truth: truth._replace(difficult=False))

    def renamed(self, names: tuple[str, ...]) -> "Dataset":
        """Return the data set with `names` as its list of classes, which must include all of its own.

        Each object keeps its class name, and gets that name's number in `names`.
        """
        number_of = {name: number for number, name in enumerate(names)}
        return self if names == self.names else self.renumbered(names, [number_of[name] for name in self.names])

    def renumbered(self, names: tuple[str, ...], numbers: Sequence[int]) -> "Dataset":
        """Return a copy with the classes `names`, in which the class `n` has become the class `numbers[n]`."""
        renumbered = self._with_each_truth(lambda truth: truth._replace(class_index=numbers[truth.class_index]))
        return replace(renumbered, names=names)

    def _with_each_truth(self, change: Callable[[Truth], Truth]) -> "Dataset":
        samples = [replace(sample, truths=tuple(map(change, sample.truths))) for sample in self.samples]
        return replace(self, samples=samples)
