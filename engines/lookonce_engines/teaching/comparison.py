"""Compares an adapted model with the one that it started from, on the held-out frames and through real engines."""

from pathlib import Path

from pydantic import BaseModel

from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.evaluation.counting import Counts, count
from lookonce_engines.evaluation.evaluate import detect_in
from lookonce_engines.evaluation.sheets import Contender, write_differences
from lookonce_engines.evaluation.speed import engine_speeds
from lookonce_engines.inference.detector import PictureDetector


class Performance(BaseModel):
    """Holds how well and how fast one model does on the held-out frames."""

    size: Size  # of its input for these frames
    conf: float
    counts: Counts
    pictures_a_second: float


class Comparison(BaseModel):
    """Holds the performance of the starting model and of the adapted one."""

    before: Performance
    after: Performance

    @property
    def is_gain(self) -> bool:
        """Say whether the adapted model is more accurate, or as accurate with a smaller input."""
        before = self.before
        after = self.after
        is_smaller = after.size.width * after.size.height < before.size.width * before.size.height
        return after.counts.f1 > before.counts.f1 or (is_smaller and after.counts.f1 == before.counts.f1 > 0)


class HeldOutTrial:
    """Tries the starting model on the held-out frames at once, and an adapted model later."""

    def __init__(self, start: PictureDetector, held_out: Dataset) -> None:
        self._start = start
        self._held_out = held_out
        self._before = self._tried("before", start)
        self.f1_before = count(self._before.pictures, self._before.conf).f1

    def _tried(self, name: str, detector: PictureDetector) -> Contender:
        same_classes = range(len(self._held_out.names))
        pictures = detect_in(detector, self._held_out, class_map=same_classes).pictures
        return Contender(name, pictures, detector.selection.conf)

    def compare(self, adapted: PictureDetector, sheet: Path) -> Comparison:
        """Score and time both models, and draw the frames on which they differ most into `sheet`."""
        contenders = (self._before, self._tried("after", adapted))
        detectors = (self._start, adapted)
        example = read_picture(self._held_out.samples[0].picture)
        before, after = (
            Performance(
                size=detector.place(example).canvas,
                conf=contender.conf,
                counts=count(contender.pictures, contender.conf),
                pictures_a_second=speed,
            )
            for contender, detector, speed in zip(contenders, detectors, engine_speeds(detectors, example), strict=True)
        )
        write_differences(*contenders, sheet)
        return Comparison(before=before, after=after)
