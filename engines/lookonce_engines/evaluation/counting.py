"""Counts hits, false alarms and misses at a threshold, from which precision, recall and F1 follow."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Floats, iou, pairwise_iou
from lookonce_engines.datasets.dataset import Truth, corners_of
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture

THRESHOLDS = tuple(step / 20 for step in range(1, 20))  # those that are tried in a search for the best F1
_LEAST_OVERLAP = 0.5


@dataclass(frozen=True)
class Counts:
    """Holds how many objects were found, how many detections were wrong, and how many objects were missed."""

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.hits + other.hits, self.false_alarms + other.false_alarms, self.misses + other.misses)

    @property
    def mistakes(self) -> int:
        """Return the number of false alarms and misses together."""
        return self.false_alarms + self.misses

    @property
    def precision(self) -> float:
        """Return the share of the detections that are right, or 0 if there are none."""
        return self.hits / max(1, self.hits + self.false_alarms)

    @property
    def recall(self) -> float:
        """Return the share of the objects that were found, or 0 if there are none."""
        return self.hits / max(1, self.hits + self.misses)

    @property
    def f1(self) -> float:
        """Return the harmonic mean of precision and recall."""
        return 2 * self.hits / max(1, 2 * self.hits + self.mistakes)


class Verdicts(NamedTuple):
    """Sorts one picture's detections into right and wrong ones, and lists the objects that none of them found."""

    hits: Detections
    false_alarms: Detections
    misses: list[Truth]

    @property
    def counts(self) -> Counts:
        """Return how many there are of each."""
        return Counts(len(self.hits), len(self.false_alarms), len(self.misses))


def judge(picture: EvaluatedPicture, conf: float) -> Verdicts:
    """Match the detections that score more than `conf` with the picture's objects, by COCO's rule at IoU 0.5.

    Each detection, surest first, takes the free object of its class that it overlaps most. One that finds none is a
    false alarm, unless it lies on a crowd or a difficult object.
    """
    found = picture.detections[picture.detections.scores > conf]
    objects = [truth for truth in picture.truths if truth.counts]
    overlaps = _overlaps(found, objects)
    is_hit = np.zeros(len(found), bool)
    is_found = np.zeros(len(objects), bool)
    for row in np.flatnonzero((overlaps >= _LEAST_OVERLAP).any(axis=1)):
        free_overlaps = np.where(is_found, 0, overlaps[row])
        if free_overlaps.max() >= _LEAST_OVERLAP:
            is_hit[row] = True
            is_found[free_overlaps.argmax()] = True
    ignored = [truth for truth in picture.truths if not truth.counts]
    is_excused = (_overlaps(found, ignored) >= _LEAST_OVERLAP).any(axis=1)
    misses = [objects[index] for index in np.flatnonzero(~is_found)]
    return Verdicts(found[is_hit], found[~is_hit & ~is_excused], misses)


def _overlaps(found: Detections, truths: Sequence[Truth]) -> Floats:
    """Return the (detections, truths) IoUs, and 0 where the classes differ.

    For a crowd, it is the share of the detection that lies inside.
    """
    overlaps = pairwise_iou(found.boxes, corners_of(truths))
    for column, truth in enumerate(truths):
        if truth.crowd:
            inside = found.boxes.clip(truth.xyxy[:2] * 2, truth.xyxy[2:] * 2)
            overlaps[:, column] = iou(inside, found.boxes)
    overlaps[found.classes[:, None] != [truth.class_index for truth in truths]] = 0
    return overlaps


def count(pictures: Iterable[EvaluatedPicture], conf: float) -> Counts:
    """Return the counts over all pictures and classes, for the detections that score more than `conf`."""
    return sum((judge(picture, conf).counts for picture in pictures), Counts())


def count_by_class(pictures: Iterable[EvaluatedPicture], conf: float, classes: int) -> list[Counts]:
    """Return the counts for each class number below `classes`, for the detections that score more than `conf`."""
    table = np.zeros((classes, 3), int)
    for picture in pictures:
        hits, false_alarms, misses = judge(picture, conf)
        np.add.at(table[:, 0], hits.classes, 1)
        np.add.at(table[:, 1], false_alarms.classes, 1)
        for truth in misses:
            table[truth.class_index, 2] += 1
    return [Counts(*row) for row in table.tolist()]


def count_by_threshold(pictures: Iterable[EvaluatedPicture], thresholds: Sequence[float]) -> dict[float, Counts]:
    """Return the counts at each of the thresholds.

    Matching once is enough, since a detection's verdict does not depend on those that score less.
    """
    judged = [judge(picture, min(thresholds)) for picture in pictures]
    objects = sum(len(verdicts.hits) + len(verdicts.misses) for verdicts in judged)
    hit_scores = _all_scores(verdicts.hits for verdicts in judged)
    false_scores = _all_scores(verdicts.false_alarms for verdicts in judged)
    counts = {}
    for conf in thresholds:
        hits = int((hit_scores > conf).sum())
        counts[conf] = Counts(hits, int((false_scores > conf).sum()), objects - hits)
    return counts


def _all_scores(groups: Iterable[Detections]) -> NDArray[np.float32]:
    return np.array([score for found in groups for score in found.scores], np.float32)
