"""How far an engine's answers are from the fp32 engine's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookonce_engines.backends.engine import Candidates
from lookonce_engines.core.geometry import Floats, pairwise_iou
from lookonce_engines.models.contract import Precision

_COMPARED = 32  # the best candidates of each picture, however weak: generated pictures hold no real objects
_TIE = 0.02
_LEAST_SIDE = 2  # pixels; the least rounding would ruin the overlap of thinner boxes


class Disagreement(NamedTuple):
    """Means over the reference's candidates, from 0 (the same) to 1. The limits are explained in docs/models.md."""

    boxes: float  # 1 - IoU with the nearest candidate of the same class
    scores: float  # the difference from that candidate's score, over the larger of the two

    @property
    def is_small(self) -> bool:
        return self.boxes <= 0.07 and self.scores <= 0.33

    @property
    def is_tolerable(self) -> bool:
        return self.boxes <= 0.15 and self.scores <= 0.38

    def suits(self, precision: Precision) -> bool:
        """For an engine on a GPU, where more than rounding would be a fault of the build."""
        return self.is_small if precision == "int8" else self.boxes <= 0.03 and self.scores <= 0.1

    def __str__(self) -> str:
        return f"boxes differ by {self.boxes:.0%} and scores by {self.scores:.0%}"


def disagreement(reference: Sequence[Candidates], other: Sequence[Candidates]) -> Disagreement:
    errors = []
    for expected, found in zip(reference, other, strict=True):
        best, rows = expected.rows[:_COMPARED], np.nan_to_num(found.rows)
        overlap = pairwise_iou(_widened(best), _widened(rows)) * (best[:, 5, None] == rows[:, 5])
        scores = rows[overlap.argmax(axis=1), 4] * (overlap.max(axis=1) > 0.5)
        score_error = np.abs(scores - best[:, 4]) / np.maximum(scores, best[:, 4]).clip(1e-30)
        # Of many that score alike, another runtime may have kept others.
        lost_a_tie = (scores == 0) & np.isclose(best[:, 4], rows[-1, 4], rtol=_TIE, atol=0)
        errors.append(np.where(lost_a_tie, 0, (1 - overlap.max(axis=1), score_error)).mean(axis=1))
    return Disagreement(*np.mean(errors, axis=0).tolist())


def _widened(rows: Floats) -> Floats:
    lack = (_LEAST_SIDE - (rows[:, 2:4] - rows[:, :2])).clip(0) / 2
    return np.hstack((rows[:, :2] - lack, rows[:, 2:4] + lack))
