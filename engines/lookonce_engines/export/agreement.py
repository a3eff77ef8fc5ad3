"""How far an engine's answers are from the fp32 engine's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookonce_engines.backends.base import Candidates
from lookonce_engines.geometry import pairwise_iou

_COMPARED = 32  # the best candidates of each picture, however weak: generated pictures hold no real objects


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

    def __str__(self) -> str:
        return f"boxes differ by {self.boxes:.0%} and scores by {self.scores:.0%}"


def disagreement(reference: Sequence[Candidates], other: Sequence[Candidates]) -> Disagreement:
    errors = []
    for expected, found in zip(reference, other, strict=True):
        best, rows = expected.rows[:_COMPARED], np.nan_to_num(found.rows)
        overlap = pairwise_iou(best[:, :4], rows[:, :4]) * (best[:, 5, None] == rows[:, 5])
        scores = rows[overlap.argmax(axis=1), 4] * (overlap.max(axis=1) > 0.5)
        score_error = np.abs(scores - best[:, 4]) / np.maximum(scores, best[:, 4]).clip(1e-30)
        errors.append((1 - overlap.max(axis=1).mean(), score_error.mean()))
    return Disagreement(*np.mean(errors, axis=0).tolist())
