"""Keeps the frames that are looked at while footage is searched, with what the starting model sees in each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import Picture
from lookonce_engines.datasets.dataset import Truth
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.teaching.teacher import completed

UNSURE_SCORE = 0.5  # as a share of the starting model's threshold; from here up to that, it is unsure of a box
_LONGEST_SIDE = 1280  # of a kept frame, which is more than a teacher's input
_JPEG_QUALITY = 92


@dataclass(frozen=True)
class Glimpse:
    """Describes one frame that was looked at, and may be picked for the teacher."""

    file: Path
    size: Size
    footage: str  # the video, picture or camera that it comes from
    time: float  # seconds into that
    found: tuple[Truth, ...]  # by the starting model, in fractions of the picture; an unsure box is a crowd
    disputed: tuple[Truth, ...] | None = None  # in a correction: the objects that the user says are not there

    @property
    def is_correction(self) -> bool:
        """Say whether a user has marked this very frame as wrong."""
        return self.disputed is not None


class Glimpses:
    """Writes frames into a folder, and lists them in the order of time."""

    def __init__(self, folder: Path, conf: float, looks: int) -> None:
        """Start with no frames. `conf` is the starting model's threshold.

        The `looks` are to be spread evenly over the footage. As many again may go to moments when something moves.
        """
        self.all: list[Glimpse] = []
        self.looks = looks
        self._folder = folder
        self._conf = conf
        self.lowest_conf = UNSURE_SCORE * conf  # down to which the detections for `add` should go

    def with_unsure_boxes(self, start: PictureDetector) -> PictureDetector:
        """Return the starting model's detector with its threshold at `lowest_conf`."""
        return replace(start, selection=replace(start.selection, conf=self.lowest_conf))

    def add(
        self, picture: Picture, found: Detections, footage: str, time: float, disputed: tuple[Truth, ...] | None = None
    ) -> None:
        """Keep a frame, with square pixels and at a moderate size. `found` are the starting model's detections."""
        width = picture.size.width * picture.pixel_aspect
        scale = min(1, _LONGEST_SIDE / max(width, picture.size.height))
        size = Size(max(1, round(scale * width)), max(1, round(scale * picture.size.height)))
        bgr = picture.bgr() if size == picture.size else cv2.cvtColor(picture.resized_rgb(size), cv2.COLOR_RGB2BGR)
        file = self._folder / f"{len(self.all)}.jpg"
        file.write_bytes(cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY))[1].tobytes())
        self.all.append(Glimpse(file, size, footage, time, self._as_labels(found, picture.size), disputed))

    def has_news(self, found: Detections, size: Size) -> bool:
        """Say whether the model sees something, in a picture of this size, where it saw nothing in the last frame."""
        sure = [truth for truth in self._as_labels(found, size) if truth.counts]
        return count_new(sure, self.all[-1].found if self.all else ()) > 0

    def _as_labels(self, found: Detections, size: Size) -> tuple[Truth, ...]:
        rows = zip(found.classes.tolist(), found.boxes.tolist(), found.scores.tolist(), strict=True)
        truths = [Truth(index, tuple(box), crowd=score <= self._conf) for index, box, score in rows]
        return in_fractions(truths, size)


def in_fractions(truths: Sequence[Truth], size: Size) -> tuple[Truth, ...]:
    """Return the labels with their boxes in fractions of a picture of this size, instead of its pixels."""
    width, height = size
    return tuple(
        truth._replace(xyxy=(x1 / width, y1 / height, x2 / width, y2 / height))
        for truth in truths
        for x1, y1, x2, y2 in [truth.xyxy]
    )


def count_new(truths: Sequence[Truth], known: Sequence[Truth]) -> int:
    """Count the labels that mark other objects than the `known` ones do."""
    return len(completed(known, truths)) - len(known)
