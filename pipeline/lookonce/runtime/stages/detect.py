"""Runs the steps of `PictureDetector` as stages with their own threads: preprocessing, inference, tiles and NMS."""

import itertools
import threading
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from lookonce.media.frames import Frame, Item, SourceEnd
from lookonce.media.source import Source
from lookonce.runtime.base.channel import Channel
from lookonce.runtime.base.health import Component, reason_for
from lookonce.runtime.base.machine import CORES
from lookonce.runtime.base.threads import Stage, ThreadGroup
from lookonce.runtime.blur.finder import BlurFinder
from lookonce.runtime.stages.small_objects import SmallObjectFinder
from lookonce.settings.camera import CameraOptions
from lookonce_engines.core.errors import RunError
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import Selection

_MAX_PREPROCESS_THREADS = 8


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


@dataclass
class _SourceState:
    """Holds what the NMS stage keeps between one source's frames."""

    small_objects: SmallObjectFinder = field(default_factory=SmallObjectFinder)
    to_blur: BlurFinder | None = None
    newest_sent: threading.Event | None = None  # is set when its newest frame in the stage has been passed on


class DetectionStages:
    """Starts the preprocess, infer, tiles and NMS stages, which give frames their boxes.

    `detector_for` gives a source's model, thresholds and classes, and `concurrency` calls of up to `batch` frames run
    at once. A run with cameras passes a `health`. A frame on which a stage fails is then counted there, and the run
    goes on.
    """

    def __init__(
        self,
        threads: ThreadGroup,
        detector_for: Callable[[Source], PictureDetector],
        options_of: Callable[[Source], CameraOptions],
        concurrency: int,
        batch: int,
        health: Component | None,
    ) -> None:
        self._threads = threads
        self._detector_for = detector_for
        self._options_of = options_of
        self._batch = batch
        self._concurrency = concurrency
        self._health = health
        # One camera's result must not wait for another's slower model.
        self._lane_of = attrgetter("source") if health else None
        self._sources: weakref.WeakKeyDictionary[Source, _SourceState] = weakref.WeakKeyDictionary()

    def start_preprocess(self, inbox: Channel[Item]) -> Channel[Item]:
        """Start the threads that resize pictures to the network's input."""
        # Frames travel in groups when the engine is quick, as on a GPU, and that leaves more cores free.
        cores_per_thread = 3 if self._batch > 1 else 4
        stage = Stage("preprocess", max(1, min(CORES // cores_per_thread, _MAX_PREPROCESS_THREADS)))

        def work(items: Sequence[Item]) -> None:
            for frame in _for_the_network(items):
                self._attempt(stage, self._prepare, [frame])

        return self._threads.start_step(stage, inbox, work, self._batch)

    def start_inference(self, inbox: Channel[Item], room: int) -> Channel[Item]:
        """Start the threads that run the engines, and return the channel of frames with their candidates.

        A batch is whatever frames are ready: no thread waits for a batch to fill. `room` makes that channel longer,
        for items that skip the model and queue behind one that does not.
        """
        stage = Stage("infer", self._concurrency)

        def engine_key(frame: Frame) -> object:
            return self._detector_for(frame.source).engines, frame.placement.canvas

        def work(items: Sequence[Item]) -> None:
            for _, same_engine in itertools.groupby(_for_the_network(items), engine_key):
                self._attempt(stage, self._infer, list(same_engine))

        return self._threads.start_step(stage, inbox, work, self._batch, room, self._lane_of)

    def start_tiles(self, inbox: Channel[Item], room: int) -> Channel[Item]:
        """Start the threads that run the engines on the frames' tiles. `room` is as for `start_inference`."""
        # With a second frame under way, the engine has work while the first one's last tile is waited for.
        stage = Stage("tiles", max(2, self._concurrency))

        def work(items: Sequence[Item]) -> None:
            for frame in _for_the_network(items):
                self._attempt(stage, self._examine_tiles, [frame])

        return self._threads.start_step(stage, inbox, work, room=room, lane_of=self._lane_of)

    def start_nms(
        self,
        inbox: Channel[Item],
        sources: int | None,
        send: Callable[[Sequence[Item]], None],
        finish: Callable[[], None],
        loosen: Callable[[Selection], Selection] = lambda selection: selection,
    ) -> None:
        """Start the threads that turn each frame's candidates into detections, add small objects, and call `send`.

        One source's frames pass one after the other. There are several threads, up to the number of `sources` if that
        is known, so that others need not wait for its crops. `finish` is called after the last `send`. `loosen` changes
        a source's thresholds for a tracker.
        """
        stage = Stage("nms", min(self._concurrency, sources or self._concurrency))
        crops_stage = Stage("crops", stage.threads)
        self._threads.stages.append(crops_stage)
        taking = threading.Lock()
        sending = threading.Lock()
        still_working = itertools.count(stage.threads - 1, -1)

        def select(frames: Sequence[Frame]) -> None:
            for frame in frames:
                frame.detections = loosen(self._detector_for(frame.source).selection)(frame.candidates, frame.placement)

        def add_small_objects(frames: Sequence[Frame]) -> None:
            for frame in frames:
                detector = self._detector_for(frame.source)
                loosened = replace(detector, selection=loosen(detector.selection))
                finder = self._sources[frame.source].small_objects
                finder.add_to(frame, loosened, self._options_of(frame.source), detector.selection.conf)
            if self._health:
                self._health.recover()

        def work(frame: Frame) -> None:
            if not (frame.measured or self._sources[frame.source].small_objects.wants(frame)):
                return
            steps = [(stage, select), (crops_stage, add_small_objects)]
            if self._options_of(frame.source).blur:
                steps.append((stage, self._find_what_to_blur))
            if not frame.measured:
                frame.measured = True
                steps = [(crops_stage, self._prepare), (crops_stage, self._infer), *steps]
            for timed_as, step in steps:
                if not frame.has_failed:
                    self._attempt(timed_as, step, [frame])
            frame.tiles = ()  # a frame may be kept for long, as in a clip's pre-roll

        def run() -> None:
            while True:
                with taking:
                    items = inbox.take(self._batch)
                    earlier, sent = self._take_turn(items)
                if not items:
                    break
                try:
                    for event in earlier:
                        event.wait()
                    for item in items:
                        if isinstance(item, SourceEnd):
                            self._sources[item.source].small_objects = SmallObjectFinder()  # frees its snapshots
                            self._sources[item.source].to_blur = None
                        else:
                            for frame in (item, *item.followers):
                                work(frame)
                    with sending:
                        send(items)
                finally:
                    sent.set()
            if next(still_working) == 0:
                finish()

        self._threads.start_stage(stage, run)

    def _take_turn(self, items: Sequence[Item]) -> tuple[list[threading.Event], threading.Event]:
        """Keep each source's frames in order across the NMS threads.

        Return the `threading.Event`s to wait for before working on these items, and the one to set once they are sent.
        """
        sent = threading.Event()
        earlier = []
        for source in {item.source for item in items}:
            state = self._sources.get(source) or self._sources.setdefault(source, _SourceState())
            if state.newest_sent:
                earlier.append(state.newest_sent)
            state.newest_sent = sent
        return earlier, sent

    def _prepare(self, frames: Sequence[Frame]) -> None:
        for frame in frames:
            frame.pixels, frame.placement = self._detector_for(frame.source).prepare(frame.picture)

    def _infer(self, frames: Sequence[Frame]) -> None:
        answers = self._detector_for(frames[0].source).engines.run([frame.pixels for frame in frames])
        for frame, answer in zip(frames, answers, strict=True):
            frame.candidates = answer.rows
            frame.cutoff = answer.cutoff
            del frame.pixels

    def _examine_tiles(self, frames: Sequence[Frame]) -> None:
        for frame in frames:
            frame.tiles = self._detector_for(frame.source).examine_tiles(frame.picture)
            frame.crops = len(frame.tiles)
            frame.cutoff = max([frame.cutoff, *(tile.answer.cutoff for tile in frame.tiles)])

    def _find_what_to_blur(self, frames: Sequence[Frame]) -> None:
        for frame in frames:
            state = self._sources[frame.source]
            if state.to_blur is None:
                state.to_blur = BlurFinder(self._detector_for(frame.source), self._options_of(frame.source))
            state.to_blur.examine(frame)

    def _attempt(self, stage: Stage, step: Callable[[Sequence[Frame]], None], frames: Sequence[Frame]) -> None:
        try:
            with stage.working(on=frames[0]):
                step(frames)
        except RunError as error:
            fail_frames(frames, error, stage, self._health)


def _for_the_network(items: Sequence[Item]) -> list[Frame]:
    return [item for item in items if isinstance(item, Frame) and item.measured and not item.has_failed]
