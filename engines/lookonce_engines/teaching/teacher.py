"""Turns a teacher model's detections into labels in the classes of the model that is to learn from them."""

from collections.abc import Sequence

import numpy as np

from lookonce_engines.backends.backend import Backend
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import pairwise_iou
from lookonce_engines.core.pictures import Picture
from lookonce_engines.datasets.dataset import Truth, corners_of
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import Selection
from lookonce_engines.inference.pool import EnginePool
from lookonce_engines.models.class_matching import plain_name

# These two are shares of the teacher's own threshold.
_DOUBTFUL_SCORE = 0.5  # from here up to that threshold, a box is neither an object nor background
_LOWEST_SCORE = 0.15  # of one class, which may add to another's score for the same box
_SAME_BOX_IOU = 0.9
_TWIN_IOU = 0.75  # DETR has no NMS, and now and then boxes one object twice
_SAME_OBJECT_IOU = 0.5


class Teacher:
    """Labels pictures with the model of `backend`, in the classes `names`. Close it to free its engines.

    A box that passes the model's own threshold becomes an object. A weaker one becomes a crowd region, as COCO calls
    the places where training neither asks for a detection nor penalises one. Classes are matched by name, and the
    teacher's other classes are left out.
    """

    def __init__(self, backend: Backend, names: Sequence[str]) -> None:
        info = backend.model.info
        number_of = {plain_name(name): number for number, name in enumerate(names)}
        plain_names = enumerate(map(plain_name, info.names))
        self.classes = {theirs: number_of[name] for theirs, name in plain_names if name in number_of}
        self._threshold = info.conf
        lowest = info.conf * _LOWEST_SCORE
        selection = Selection(info.names, lowest, info.iou, tuple(self.classes), info.tree)
        self._detector = PictureDetector(EnginePool(backend, lowest), selection)

    def detect(self, picture: Picture) -> Detections:
        """Return the teacher's detections, weak ones included, with its own class numbers. This is the slow step."""
        return self._detector.detect(picture)

    def label(self, picture: Picture) -> list[Truth]:
        """Return a picture's labels, with their boxes in its pixels."""
        return self.labels_for(self.detect(picture))

    def labels_for(self, found: Detections) -> list[Truth]:
        """Return the labels that follow from the result of `detect`."""
        overlaps = pairwise_iou(found.boxes, found.boxes)
        is_same_class = found.classes[:, None] == found.classes
        # A van that is half car and half truck is surely an object, and gets its likelier class.
        scores = found.scores + ((overlaps > _SAME_BOX_IOU) & ~is_same_class) @ found.scores
        repeats = (overlaps > _SAME_BOX_IOU) | ((overlaps > _TWIN_IOU) & is_same_class)
        is_repeat = np.tril(repeats, -1).any(axis=1)  # of a box with a higher score, which comes earlier

        sure: list[Truth] = []
        doubtful: list[Truth] = []
        for row in np.flatnonzero(~is_repeat):
            x1, y1, x2, y2 = found.boxes[row].tolist()
            truth = Truth(self.classes[int(found.classes[row])], (x1, y1, x2, y2))
            if scores[row] > self._threshold:
                sure.append(truth)
            elif scores[row] > self._threshold * _DOUBTFUL_SCORE:
                doubtful.append(truth._replace(crowd=True))
        return completed(sure, doubtful)

    def close(self) -> None:
        """Free the teacher's engines."""
        self._detector.engines.close()


def completed(trusted: Sequence[Truth], further: Sequence[Truth]) -> list[Truth]:
    """Return the `trusted` labels, and those of the `further` ones that mark other objects."""
    overlaps = pairwise_iou(corners_of(further), corners_of(trusted)).max(axis=1, initial=0)
    return [*trusted, *(truth for truth, overlap in zip(further, overlaps, strict=True) if overlap < _SAME_OBJECT_IOU)]
