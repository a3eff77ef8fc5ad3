"""Draws the pictures on which a detector does worst, or two detectors differ most, with the mistakes marked."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.plots import SHEET_PICTURES, CaptionedBox, SheetTile, thumbnail, write_contact_sheet
from lookonce_engines.evaluation.counting import judge
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture

# Places in matplotlib's cycle of colours.
_ORANGE = 1
_GREEN = 2
_RED = 3


class Contender(NamedTuple):
    """Holds what one detector found in a data set, the threshold that it is judged at, and its name for the reader."""

    name: str
    pictures: Sequence[EvaluatedPicture]
    conf: float

    def mistakes(self) -> list[int]:
        """Return the number of false alarms and misses in each picture."""
        return [judge(picture, self.conf).counts.mistakes for picture in self.pictures]


def write_worst(contender: Contender, path: Path) -> None:
    """Draw the pictures with the most mistakes, worst first."""
    worst = np.argsort(np.negative(contender.mistakes()), kind="stable")[:SHEET_PICTURES]
    write_contact_sheet([_tile(contender, index) for index in worst], path)


def write_differences(first: Contender, second: Contender, path: Path) -> None:
    """Draw the pictures in which the two detectors' numbers of mistakes differ most, once for each, side by side."""
    differences = np.abs(np.subtract(first.mistakes(), second.mistakes()))
    chosen = np.argsort(-differences, kind="stable")[: SHEET_PICTURES // 2]
    tiles = [_tile(contender, index) for index in chosen for contender in (first, second)]
    write_contact_sheet(tiles, path, columns=4 if len(chosen) > 2 else 2)


def _tile(contender: Contender, index: int) -> SheetTile:
    """Return a small picture with its misses in orange, its false alarms in red and its hits in green."""
    evaluated = contender.pictures[index]
    assert evaluated.file
    picture = read_picture(evaluated.file)
    hits, false_alarms, misses = judge(evaluated, contender.conf)
    names = evaluated.detections.names

    def box(xyxy: Sequence[float], colour: int, caption: str) -> CaptionedBox:
        return CaptionedBox(np.divide(xyxy, picture.size * 2).tolist(), colour, caption)

    boxes = [box(truth.xyxy, _ORANGE, f"missed {names[truth.class_index]}") for truth in misses]
    for xyxy, label, score in zip(false_alarms.boxes, false_alarms.labels, false_alarms.scores, strict=True):
        boxes.append(box(xyxy, _RED, f"false {label} {score:.2f}"))
    boxes += [box(xyxy, _GREEN, "") for xyxy in hits.boxes]
    title = f"{contender.name:.14}: {len(misses)} missed, {len(false_alarms)} false in {evaluated.file.name}"
    return SheetTile(thumbnail(picture), boxes, title)
