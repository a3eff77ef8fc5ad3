"""Preprocessing, inference and NMS: the steps of `PictureDetector`, each in its own threads."""

import itertools
from collections.abc import Callable, Sequence

from lookonce.media.frames import Frame, Item
from lookonce.media.source import Source
from lookonce.runtime.base.channel import Channel
from lookonce.runtime.base.health import Component, reason_for
from lookonce.runtime.base.machine import CORES
from lookonce.runtime.base.threads import Stage, ThreadGroup
from lookonce_engines.backends.engine import Engine
from lookonce_engines.core.errors import RunError
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import Selection

_MAX_PREPROCESS_THREADS = 8
# Frames of a file that need no network may wait behind one that does, while other threads look for the next.
_PASSING_FRAMES = 24


def fail_frames(frames: Sequence[Frame], error: RunError, stage: Stage, health: Component | None) -> None:
    """Mark frames on which a stage has failed, and count them as lost in `health`, so that the run can go on.

    If `health` is None, as in a run of files, raise `error` instead.
    """
    if health is None:
        raise error
    health.fail(f"the {stage.name} stage fails on {frames[0].origin.name}: {reason_for(error.__cause__ or error)}")
    health.lose("results", len(frames))
    for frame in frames:
        frame.has_failed = True


class DetectionStages:
    """Starts the preprocess, infer and NMS stages, which give frames their boxes.

    A run with cameras passes a `health`. A frame on which a stage fails is then counted there, and the run goes on.
    """

    def __init__(
        self, threads: ThreadGroup, detector: PictureDetector, engine: Engine, health: Component | None
    ) -> None:
        self._threads = threads
        self._detector = detector
        self._engine = engine
        self._health = health

    def start_preprocess(self, inbox: Channel[Item]) -> Channel[Item]:
        """Start the threads that resize pictures to the network's input."""
        # An engine that takes batches is on a GPU, and leaves more cores free.
        cores_per_thread = 3 if self._engine.max_batch > 1 else 4
        stage = Stage("preprocess", max(1, min(CORES // cores_per_thread, _MAX_PREPROCESS_THREADS)))

        def prepare(frames: Sequence[Frame]) -> None:
            for frame in frames:
                frame.pixels, frame.placement = self._detector.prepare(frame.picture)

        def work(items: Sequence[Item]) -> None:
            for frame in _for_the_network(items):
                self._attempt(stage, prepare, [frame])

        return self._threads.start_step(stage, inbox, work, self._engine.max_batch)

    def start_inference(self, inbox: Channel[Item], has_passing_frames: bool) -> Channel[Item]:
        """Start the threads that run the engine, and return the channel of frames with their candidates.

        A batch is whatever frames are ready: no thread waits for a batch to fill. `has_passing_frames` makes that
        channel longer, for frames that skip the model and queue behind one that does not.
        """
        stage = Stage("infer", self._engine.concurrency)

        def infer(batch: Sequence[Frame]) -> None:
            answers = self._detector.engines.run([frame.pixels for frame in batch])
            for frame, answer in zip(batch, answers, strict=True):
                frame.candidates = answer.rows
                del frame.pixels

        def work(items: Sequence[Item]) -> None:
            for _, same_size in itertools.groupby(_for_the_network(items), lambda frame: frame.placement.canvas):
                self._attempt(stage, infer, list(same_size))

        room = _PASSING_FRAMES if has_passing_frames else 0
        return self._threads.start_step(stage, inbox, work, self._engine.max_batch, room)

    def start_nms(
        self,
        inbox: Channel[Item],
        selection_for: Callable[[Source], Selection],
        send: Callable[[Sequence[Item]], None],
        finish: Callable[[], None],
    ) -> None:
        """Start the thread that turns each frame's candidates into detections, and passes the frames to `send`.

        `selection_for` gives a source's thresholds and classes. `finish` is called after the last `send`.
        """
        stage = Stage("nms")

        def select(frames: Sequence[Frame]) -> None:
            for frame in frames:
                frame.detections = selection_for(frame.source)(frame.candidates, frame.placement)
            if self._health:
                self._health.recover()

        def run() -> None:
            for items in inbox.groups(self._engine.max_batch):
                for frame in _for_the_network(items):
                    self._attempt(stage, select, [frame])
                send(items)
            finish()

        self._threads.start_stage(stage, run)

    def _attempt(self, stage: Stage, step: Callable[[Sequence[Frame]], None], frames: Sequence[Frame]) -> None:
        try:
            with stage.working(on=frames[0]):
                step(frames)
        except RunError as error:
            fail_frames(frames, error, stage, self._health)


def _for_the_network(items: Sequence[Item]) -> list[Frame]:
    return [item for item in items if isinstance(item, Frame) and item.measured and not item.has_failed]
