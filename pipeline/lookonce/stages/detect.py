"""Preprocessing, inference and NMS: the steps of `PictureDetector`, each in its own threads."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from lookonce.flow.channel import Channel
from lookonce.flow.crew import Crew, Stage
from lookonce.machine import CORES
from lookonce.video.frames import Frame, Item
from lookonce_engines.backends.base import Engine
from lookonce_engines.detector import PictureDetector
from lookonce_engines.nms import Selection

_MAX_PREPROCESS_THREADS = 8
_PASSING_FRAMES = 24  # that need no network and wait behind one that does, while other threads look for the next


def add_preprocess(crew: Crew, inbox: Channel[Item], detector: PictureDetector, engine: Engine) -> Channel[Item]:
    def preprocess(items: Sequence[Item]) -> None:
        for frame in _frames(items):
            frame.pixels, frame.placement = detector.prepare(frame.picture)

    # An engine that takes batches is on a GPU, and leaves more cores free.
    threads = max(1, min(CORES // (3 if engine.max_batch > 1 else 4), _MAX_PREPROCESS_THREADS))
    return crew.relay(Stage("preprocess", threads), inbox, preprocess, engine.max_batch)


def add_infer(
    crew: Crew, inbox: Channel[Item], detector: PictureDetector, engine: Engine, adaptive: bool
) -> Channel[Item]:
    """A batch is whatever is ready: inference never waits for one to fill."""

    def infer(items: Sequence[Item]) -> None:
        for _, same_size in itertools.groupby(_frames(items), lambda frame: frame.placement.canvas):
            batch = list(same_size)
            for frame, answer in zip(batch, detector.engines.run([frame.pixels for frame in batch]), strict=True):
                frame.candidates = answer.rows
                del frame.pixels

    return crew.relay(Stage("infer", engine.concurrency), inbox, infer, engine.max_batch, _PASSING_FRAMES * adaptive)


def add_nms(
    crew: Crew,
    inbox: Channel[Item],
    selection_for: Callable[[Frame], Selection],
    send: Callable[[Sequence[Item]], None],
    feeds: Sequence[Channel[Any]],
    batch: int,
) -> None:
    stage = Stage("nms")

    def run() -> None:
        for items in inbox.groups(batch):
            with stage.working(on=items[0]):
                for frame in _frames(items):
                    frame.detections = selection_for(frame)(frame.candidates, frame.placement)
            send(items)

    crew.add(stage, run, feeds)


def _frames(items: Sequence[Item]) -> list[Frame]:
    return [item for item in items if isinstance(item, Frame) and item.measured]
