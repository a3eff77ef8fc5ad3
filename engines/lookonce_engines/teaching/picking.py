"""Picks the frames that are most worth the teacher's time."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.dataset import Truth
from lookonce_engines.teaching.glimpses import Glimpse, count_new

_THUMBNAIL = (64, 48)
_CHANGED_LEVELS = 10  # of grey; a thumbnail's pixel that differs by more has changed
_TIME_WEIGHT = 0.1  # being the whole footage apart counts as much as a hundredth of the picture changing
_MOST_COUNTED = 3  # objects or mistakes in a frame, so that one crowded moment does not get all the frames


class FramePicker:
    """Picks frames one by one, each as unlike the earlier ones as can be.

    So frames come from all times of day, and few from a spell in which nothing happens. A frame counts for more if the
    starting model sees passing objects in it, or is unsure. Once the teacher has labelled a frame, those that look like
    it count for more if the two models disagree on it.
    """

    def __init__(self, glimpses: Sequence[Glimpse]) -> None:
        self._glimpses = glimpses
        self._thumbnails = np.array([_thumbnail(glimpse) for glimpse in glimpses])
        self._places = np.linspace(0, 1, len(glimpses))  # in the footage
        self._interest = np.array([self._interest_of(index) for index in range(len(glimpses))])
        self._distances = np.full(len(glimpses), 2.0)  # to the most similar frame that was picked
        self._disagreement = np.zeros(len(glimpses))  # on that frame

    def _interest_of(self, index: int) -> int:
        found = self._glimpses[index].found
        much_later = self._glimpses[(index + len(self._glimpses) // 2) % len(self._glimpses)]
        return 1 + min(_MOST_COUNTED, count_new(found, much_later.found))

    def pick(self, among: slice, favour_disagreement: bool) -> int | None:
        """Return the number of the best frame `among` these, or None if all of them have been noted."""
        merits = self._distances * (self._interest + favour_disagreement * self._disagreement)
        numbers = np.arange(len(merits))[among]
        return int(numbers[merits[among].argmax()]) if merits[among].any() else None

    def note(self, index: int, labels: Sequence[Truth]) -> None:
        """Take note that the teacher has given a frame these labels."""
        changed_shares = (np.abs(self._thumbnails - self._thumbnails[index]) > _CHANGED_LEVELS).mean(axis=1)
        # The root keeps a change of light, which touches every pixel, from drowning a small object.
        distances = np.sqrt(changed_shares) + _TIME_WEIGHT * np.abs(self._places - self._places[index])
        is_nearer = distances < self._distances
        self._distances[is_nearer] = distances[is_nearer]
        self._disagreement[is_nearer] = min(_MOST_COUNTED, _mistakes(self._glimpses[index].found, labels))


def _thumbnail(glimpse: Glimpse) -> NDArray[np.int16]:
    grey = cv2.cvtColor(read_picture(glimpse.file).bgr(), cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.int16).ravel()


def _mistakes(found: Sequence[Truth], labels: Sequence[Truth]) -> int:
    """Count the teacher's objects that the starting model misses, and its detections where the teacher has nothing."""
    detections = [truth for truth in found if truth.counts]
    objects = [truth for truth in labels if truth.counts]
    return count_new(objects, detections) + count_new(detections, labels)
