"""Scores by Pascal VOC 2007's rule: precision at eleven recalls, at an IoU of one half."""

from collections.abc import Sequence

import numpy as np

from lookonce_engines.core.geometry import pairwise_iou
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture, count_objects

# The verdicts on a detection. Their values make a sum over hits and misses the number of hits.
_HIT = 1
_MISS = 0
_IGNORED = -1


def voc07_by_class(pictures: Sequence[EvaluatedPicture]) -> dict[int, float]:
    """Return VOC 2007's average precision for each class that has objects to find, by class number."""
    order = np.argsort(-np.concatenate([picture.detections.scores for picture in pictures]), kind="stable")
    classes = np.concatenate([picture.detections.classes for picture in pictures])[order]
    verdicts = np.array([verdict for picture in pictures for verdict in _verdicts(picture)])[order]
    scores = {}
    for index, count in count_objects(pictures).items():
        hits = np.cumsum(verdicts[(classes == index) & (verdicts != _IGNORED)])
        precision = hits / np.arange(1, len(hits) + 1)
        at_each_recall = [precision[hits * 10 >= tenths * count].max(initial=0) for tenths in range(11)]
        scores[index] = float(np.mean(at_each_recall))
    return scores


def _verdicts(picture: EvaluatedPicture) -> list[int]:
    """Return `_HIT`, `_MISS` or `_IGNORED` for each of a picture's detections.

    A detection is compared only with the labelled object that it overlaps most, and misses if an earlier detection has
    matched that object. COCO's rule would try the next object.
    """
    truths, detections, _ = picture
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
