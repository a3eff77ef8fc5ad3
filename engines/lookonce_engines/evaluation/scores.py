"""Both rules' scores, overall and by class."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.errors import InputError
from lookonce_engines.evaluation.coco_rule import SIZES, coco_precision
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture
from lookonce_engines.evaluation.voc_rule import voc07_by_class


@dataclass(frozen=True)
class ClassScore:
    label: str
    objects: int
    ap50: float
    ap: float
    voc07: float
    precision: NDArray[np.float64]  # at IoU 0.5, for each of `coco_rule.RECALLS`


@dataclass(frozen=True)
class Scores:
    pictures: int
    classes: list[ClassScore]  # those with at least one object
    ap_by_size: dict[str, float]

    def overall(self) -> dict[str, float]:
        return {name: fmean(getattr(entry, name) for entry in self.classes) for name in ("ap50", "ap", "voc07")}


def score(outcomes: Sequence[EvaluatedPicture], names: Sequence[str]) -> Scores:
    voc07 = voc07_by_class(outcomes)
    if not voc07:
        raise InputError("The data has no labelled objects of the classes being scored.")
    precision = coco_precision(outcomes, len(names))
    counts = Counter(truth.class_index for outcome in outcomes for truth in outcome.truths if truth.counts)
    classes = [
        ClassScore(names[index], counts[index], float(curves[0].mean()), float(curves.mean()), voc07[index], curves[0])
        for index in sorted(voc07)
        for curves in [precision[:, :, index, 0]]
    ]
    by_size = {
        size: float(np.nanmean(precision[..., index]))
        for index, size in enumerate(SIZES)
        if index and not np.isnan(precision[..., index]).all()
    }
    return Scores(len(outcomes), classes, by_size)
