"""Preprocessing, inference and NMS: the steps of `PictureDetector`, each in its own threads."""

import itertools
import os
from collections.abc import Sequence

from lookonce.flow.channel import Channel
from lookonce.flow.crew import Crew, Stage
from lookonce.video.frames import Frame, Item
from lookonce_engines.backends.base import Engine
from lookonce_engines.detector import PictureDetector

_PREPROCESS_THREADS = max(1, min((os.cpu_count() or 1) // 4, 4))


def add_detection(crew: Crew, captured: Channel[Item], detector: PictureDetector, engine: Engine) -> Channel[Item]:
    def preprocess(items: Sequence[Item]) -> None:
        for frame in _frames(items):
            frame.pixels, frame.placement = detector.prepare(frame.picture)

    def infer(items: Sequence[Item]) -> None:
        for _, same_size in itertools.groupby(_frames(items), lambda frame: frame.placement.canvas):
            batch = list(same_size)
            for frame, answer in zip(batch, detector.engines.run([frame.pixels for frame in batch]), strict=True):
                frame.candidates = answer.rows
                del frame.pixels

    def nms(items: Sequence[Item]) -> None:
        for frame in _frames(items):
            frame.detections = detector.selection(frame.candidates, frame.placement)

    prepared = crew.relay(Stage("preprocess", _PREPROCESS_THREADS), captured, preprocess, engine.max_batch)
    inferred = crew.relay(Stage("infer", engine.concurrency), prepared, infer, engine.max_batch)
    return crew.relay(Stage("nms"), inferred, nms)


def _frames(items: Sequence[Item]) -> list[Frame]:
    return [item for item in items if isinstance(item, Frame)]
