"""Pascal VOC 2007: precision at eleven recalls, at an overlap of one half."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from lookonce_engines.core.geometry import pairwise_iou
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture

_HIT, _MISS, _IGNORED = 1, 0, -1


def voc07_by_class(outcomes: Sequence[EvaluatedPicture]) -> dict[int, float]:
    counts = Counter(t.class_index for outcome in outcomes for t in outcome.truths if t.counts)
    order = np.argsort(-np.concatenate([outcome.detections.scores for outcome in outcomes]), kind="stable")
    classes = np.concatenate([outcome.detections.classes for outcome in outcomes])[order]
    verdicts = np.array([verdict for outcome in outcomes for verdict in _verdicts(outcome)])[order]
    scores = {}
    for index, count in counts.items():
        hits = np.cumsum(verdicts[(classes == index) & (verdicts != _IGNORED)])
        precision = hits / np.arange(1, len(hits) + 1)
        scores[index] = float(np.mean([precision[hits * 10 >= tenths * count].max(initial=0) for tenths in range(11)]))
    return scores


def _verdicts(outcome: EvaluatedPicture) -> list[int]:
    """A detection is judged on its best-overlapping truth alone, even if that is taken. COCO would try the next."""
    truths, detections = outcome
    if not truths:
        return [_MISS] * len(detections)
    overlap = pairwise_iou(detections.boxes, np.array([truth.xyxy for truth in truths], np.float32))
    overlap[detections.classes[:, None] != [truth.class_index for truth in truths]] = 0
    taken: set[int] = set()
    verdicts = []
    for best, iou in zip(overlap.argmax(axis=1).tolist(), overlap.max(axis=1).tolist(), strict=True):
        if iou < 0.5 or best in taken:
            verdicts.append(_MISS)
        elif not truths[best].counts:
            verdicts.append(_IGNORED)
        else:
            verdicts.append(_HIT)
            taken.add(best)
    return verdicts
