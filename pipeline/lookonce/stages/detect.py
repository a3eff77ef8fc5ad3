"""Preprocessing, inference and NMS: the steps of `PictureDetector`, each in its own threads."""

import itertools
from collections.abc import Callable, Sequence

from lookonce.flow.channel import Channel
from lookonce.flow.crew import Crew, Stage
from lookonce.machine import CORES
from lookonce.video.frames import Frame, Item
from lookonce_engines.backends.base import Engine
from lookonce_engines.detector import PictureDetector

_PREPROCESS_THREADS = max(1, min(CORES // 4, 4))


def add_preprocess(crew: Crew, inbox: Channel[Item], detector: PictureDetector, engine: Engine) -> Channel[Item]:
    def preprocess(items: Sequence[Item]) -> None:
        for frame in _frames(items):
            frame.pixels, frame.placement = detector.prepare(frame.picture)

    return crew.relay(Stage("preprocess", _PREPROCESS_THREADS), inbox, preprocess, engine.max_batch)


def add_infer(crew: Crew, inbox: Channel[Item], detector: PictureDetector, engine: Engine) -> Channel[Item]:
    """A batch is whatever is ready: inference never waits for one to fill."""

    def infer(items: Sequence[Item]) -> None:
        for _, same_size in itertools.groupby(_frames(items), lambda frame: frame.placement.canvas):
            batch = list(same_size)
            for frame, answer in zip(batch, detector.engines.run([frame.pixels for frame in batch]), strict=True):
                frame.candidates = answer.rows
                del frame.pixels

    return crew.relay(Stage("infer", engine.concurrency), inbox, infer, engine.max_batch)


def add_nms(
    crew: Crew, inbox: Channel[Item], detector: PictureDetector, count: Callable[[Frame], None], readers: int
) -> list[Channel[Item]]:
    """Every reader gets every result, through a channel of its own."""
    stage = Stage("nms")
    outboxes = [crew.channel(1) for _ in range(readers)]  # a queued frame is megabytes, and a file can wait

    def run() -> None:
        for item in inbox:
            if isinstance(item, Frame):
                with stage.working(on=item):
                    item.detections = detector.selection(item.candidates, item.placement)
                    count(item)
            for outbox in outboxes:
                outbox.put(item)

    crew.add(stage, run, outboxes)
    return outboxes


def _frames(items: Sequence[Item]) -> list[Frame]:
    return [item for item in items if isinstance(item, Frame)]
