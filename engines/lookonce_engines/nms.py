"""From a network's candidates to detections. Every back end shares these thresholds."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce_engines.detections import Detections
from lookonce_engines.errors import InputError, did_you_mean
from lookonce_engines.geometry import Floats, Placement


@dataclass(frozen=True)
class Selection:
    """Which candidates count."""

    names: tuple[str, ...]
    conf: float
    iou: float
    classes: tuple[int, ...] | None = None

    def __call__(self, rows: Floats, placement: Placement) -> Detections:
        rows = rows[rows[:, 4] > self.conf]
        if self.classes is not None:
            rows = rows[np.isin(rows[:, 5], self.classes)]
        rows = rows[suppress(rows[:, :4], rows[:, 4], rows[:, 5], self.iou)]
        boxes = placement.to_picture(rows[:, :4])
        visible = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)
        return Detections(boxes[visible], rows[visible, 4], rows[visible, 5].astype(np.int32), self.names)


def suppress(xyxy: Floats, scores: Floats, classes: Floats, iou: float) -> NDArray[np.intp]:
    """Greedy NMS within each class. Returns the rows that stay, best first."""
    if len(xyxy) < 2:
        return np.arange(len(xyxy))
    xywh = xyxy.astype(np.float64)
    xywh[:, 2:] -= xywh[:, :2]
    # Classes are moved apart so that one call serves all. OpenCV's batched call overlooks negative coordinates.
    xywh[:, 0] += classes * np.float64(np.ptp(xyxy) + 1)
    return np.asarray(cv2.dnn.NMSBoxes(xywh, scores, 0, iou), np.intp)  # type: ignore[arg-type]


def class_numbers(wanted: Sequence[str], names: Sequence[str]) -> tuple[int, ...]:
    """Classes given by name, in any letter case, or by number."""
    folded = [name.casefold() for name in names]
    numbers: list[int] = []
    for word in wanted:
        matches = [index for index, name in enumerate(folded) if name == word.casefold()]
        if not matches and word.isdecimal() and int(word) < len(names):
            matches = [int(word)]
        if not matches:
            hint = did_you_mean(word, folded) or " `lookonce info` lists its classes."
            raise InputError(f"The model has no class '{word}'.{hint}")
        numbers += matches
    return tuple(numbers)
