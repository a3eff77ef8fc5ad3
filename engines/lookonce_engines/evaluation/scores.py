"""Gathers the scores by COCO's and VOC's rules, overall and by class."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.errors import InputError
from lookonce_engines.evaluation.coco_rule import SIZES, coco_precision
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture, count_objects
from lookonce_engines.evaluation.voc_rule import voc07_by_class


@dataclass(frozen=True)
class ClassAccuracy:
    """Holds the average precisions of one class, each from 0 to 1."""

    label: str
    objects: int
    ap50: float
    ap: float
    voc07: float
    precision: NDArray[np.float64]  # at IoU 0.5, for each of `coco_rule.RECALLS`


@dataclass(frozen=True)
class Scores:
    """Holds the scores of a detector on a data set."""

    pictures: int
    classes: list[ClassAccuracy]  # those with at least one object
    ap_by_size: dict[str, float]

    def overall(self) -> dict[str, float]:
        """Return `ap50`, `ap` and `voc07`, each as the mean over the classes."""
        return {name: fmean(getattr(entry, name) for entry in self.classes) for name in ("ap50", "ap", "voc07")}


def score(pictures: Sequence[EvaluatedPicture], names: Sequence[str]) -> Scores:
    """Score the pictures' detections against their labels, by COCO's and VOC's rules. `names` are the classes."""
    counts = count_objects(pictures)
    if not counts:
        raise InputError("The data has no labelled objects of the classes being scored.")
    voc07 = voc07_by_class(pictures)
    precision = coco_precision(pictures, len(names))
    classes = []
    for index in sorted(counts):
        curves = precision[:, :, index, SIZES.index("all")]  # one for each overlap, from IoU 0.5 up
        ap50 = float(curves[0].mean())
        classes.append(ClassAccuracy(names[index], counts[index], ap50, float(curves.mean()), voc07[index], curves[0]))
    by_size = {
        size: float(np.nanmean(precision[..., index]))
        for index, size in enumerate(SIZES)
        if size != "all" and not np.isnan(precision[..., index]).all()
    }
    return Scores(len(pictures), classes, by_size)
