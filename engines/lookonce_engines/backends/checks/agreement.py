"""Measures how far an engine's answers are from the fp32 engine's. docs/models.md explains the limits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookonce_engines.backends.engine import Candidates
from lookonce_engines.core.geometry import Floats, pairwise_iou
from lookonce_engines.models.contract import Precision

_COMPARED = 32  # the best candidates of each picture, however weak: generated pictures hold no real objects
_TIE_TOLERANCE = 0.02  # scores within this share of each other count as equal
_LEAST_SIDE = 2  # pixels; the least rounding would ruin the overlap of thinner boxes
_SAME_BOX_IOU = 0.5


class Disagreement(NamedTuple):
    """Holds how far an engine's boxes and scores are from the fp32 network's, as means from 0 (the same) to 1."""

    boxes: float  # 1 - IoU with the nearest candidate of the same class
    scores: float  # the difference from that candidate's score, over the larger of the two

    @property
    def is_small(self) -> bool:
        """Say whether the difference from fp32 is small enough for `--precision auto` to choose this precision."""
        return self.boxes <= 0.07 and self.scores <= 0.33

    @property
    def is_tolerable(self) -> bool:
        """Say whether the difference from fp32 is small enough to run a precision that the user has asked for."""
        return self.boxes <= 0.15 and self.scores <= 0.38

    def suits(self, precision: Precision) -> bool:
        """Say whether the difference from the CPU's fp32 answers is acceptable for a GPU's engine of this precision.

        A float precision may differ only by rounding, since more would mean a faulty build.
        """
        if precision == "int8":
            return self.is_small
        return self.boxes <= 0.03 and self.scores <= 0.1

    def __str__(self) -> str:
        return f"boxes differ by {self.boxes:.0%} and scores by {self.scores:.0%}"


def disagreement(reference: Sequence[Candidates], other: Sequence[Candidates]) -> Disagreement:
    """Return how far the `other` engine's answers are from the `reference` engine's answers to the same pictures."""
    errors = [_mean_errors(expected.rows, found.rows) for expected, found in zip(reference, other, strict=True)]
    return Disagreement(*np.mean(errors, axis=0).tolist())


def _mean_errors(expected: Floats, found: Floats) -> Floats:
    """Return the mean box error and the mean score error of one picture's `found` candidates against the `expected`."""
    expected = expected[:_COMPARED]
    found = np.nan_to_num(found)
    is_same_class = expected[:, 5, None] == found[:, 5]
    overlaps = np.where(is_same_class, pairwise_iou(_widened(expected), _widened(found)), 0)
    best_overlaps = overlaps.max(axis=1)
    expected_scores = expected[:, 4]
    found_scores = np.where(best_overlaps > _SAME_BOX_IOU, found[overlaps.argmax(axis=1), 4], 0)
    score_errors = np.abs(found_scores - expected_scores) / np.maximum(found_scores, expected_scores).clip(1e-30)
    # Of many candidates that score like the last one kept, another runtime may have kept others.
    lost_a_tie = (found_scores == 0) & np.isclose(expected_scores, found[-1, 4], rtol=_TIE_TOLERANCE, atol=0)
    return np.asarray(np.where(lost_a_tie, 0, (1 - best_overlaps, score_errors)).mean(axis=1))


def _widened(rows: Floats) -> Floats:
    """Return the candidates' boxes, each grown about its centre until no side is under `_LEAST_SIDE`."""
    sides = rows[:, 2:4] - rows[:, :2]
    margins = (_LEAST_SIDE - sides).clip(0) / 2
    return np.hstack((rows[:, :2] - margins, rows[:, 2:4] + margins))
