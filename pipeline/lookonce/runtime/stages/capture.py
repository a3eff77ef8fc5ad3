"""Reads videos and pictures, several at once."""

import functools
import itertools
import math
import queue
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing

from lookonce.analytics.motion_gate import MotionGate
from lookonce.media.frames import Frame, Item, SourceEnd
from lookonce.media.holding.policy import QuietPolicy
from lookonce.runtime.base.channel import Channel
from lookonce.runtime.base.health import Health
from lookonce.runtime.base.machine import CORES
from lookonce.runtime.base.threads import POLL_SECONDS, Stage, ThreadGroup
from lookonce.settings.schema import RunSettings
from lookonce.sources.files.base import FileSource
from lookonce_engines.core.errors import InputError, RunError
from lookonce_engines.core.pictures import USUAL_PICTURE, Picture

# Every open video holds tens of megabytes of frames, so a folder of a thousand takes turns.
_SOURCES_AT_ONCE = max(4, CORES // 2)
# Waking the next thread costs as much as decoding a small frame, so those read within this time travel together.
_GROUP_SECONDS = 0.01
_MAX_FOLLOWERS = 100
_MAX_PACKED_PIXELS = 3 * 1920 * 1080  # of the decoded frames in one item, since every channel holds whole items

_Reading = tuple[FileSource, Generator[Item]]


class Capture:
    """Reads a run's files. Creating it reads the first frame, to prove that there is one before an engine is built."""

    def __init__(self, sources: Sequence[FileSource], settings: RunSettings, stopping: threading.Event) -> None:
        self._settings = settings
        self._stopping = stopping
        self._stage = Stage("capture", min(len(sources), _SOURCES_AT_ONCE))
        self._health: Health | None = None
        self._early_problems: list[str] = []  # from before the run started
        self._readings = [(source, self._read(source)) for source in sources]
        self._read_ahead: dict[FileSource, Frame] = {}
        self._read_first_frame()

    @property
    def first_picture(self) -> Picture:
        """Return the picture of the first frame, or a usual one if that has not come. It is available until `start`."""
        return next((frame.picture for frame in self._read_ahead.values()), USUAL_PICTURE)

    def start(self, threads: ThreadGroup, health: Health, batch: int, is_live: bool) -> Channel[Item]:
        """Start the threads that read the files, and return the channel of their frames.

        Up to `batch` frames are passed on together. In a run that also has cameras (`is_live`), an unexpected error in
        a file is reported to `health` and does not end the run.
        """
        self._health = health
        for problem in self._early_problems:
            health.note_problem(problem)
        waiting: queue.SimpleQueue[_Reading | None] = queue.SimpleQueue()
        for reading in self._readings:
            waiting.put(reading)
        for _ in range(self._stage.threads):
            waiting.put(None)
        outbox = threads.channel(1)
        threads.start_stage(self._stage, functools.partial(self._run, waiting, outbox, batch, is_live), outbox)
        return outbox

    def close(self) -> None:
        """Close the files that are still open."""
        for _, items in self._readings:
            items.close()

    def _read(self, source: FileSource) -> Generator[Item]:
        """Yield all that the source has. Under --adaptive, a motion gate marks the frames that skip the network."""
        settings = self._settings
        gate = MotionGate(settings) if settings.adaptive and source.is_video else None
        is_recorded = settings.record is not None
        needs_all_pixels = is_recorded or settings.show
        policy = QuietPolicy(gate, delay=math.inf) if gate and not needs_all_pixels else None
        with closing(source.read(self._report, is_recorded, 1 / self._stage.threads, policy)) as items:
            for item in items:
                if gate is None or not isinstance(item, Frame):
                    yield item
                    continue
                gate.decide(item)
                yield item
                if item.analysed:
                    while not (item.analysed.wait(POLL_SECONDS) or self._stopping.is_set()):
                        pass
                    gate.note_result(item)

    def _report(self, problem: str) -> None:
        if self._health:
            self._health.note_problem(problem)
        else:
            self._early_problems.append(problem)

    def _read_first_frame(self) -> None:
        while self._readings:
            source, items = self._readings[0]
            if not source.is_ready:
                return
            try:
                item = next(items)
            except InputError as error:
                self._report(str(error))
            else:
                if isinstance(item, Frame):
                    self._read_ahead[source] = item
                    return
            del self._readings[0]
        raise InputError(self._early_problems[0])

    def _run(
        self, waiting: queue.SimpleQueue[_Reading | None], outbox: Channel[Item], batch: int, is_live: bool
    ) -> None:
        while not self._stopping.is_set() and (reading := waiting.get()):
            source, items = reading
            try:
                with closing(items):
                    wanted = self._wanted_items(source, items)
                    # Beside cameras, each frame takes a turn of its own at the scheduler.
                    if source.is_video_file and not is_live:
                        wanted = _with_followers(wanted)
                    self._send_in_groups(source, wanted, outbox, batch)
            except RunError as error:
                is_a_bad_file = isinstance(error.__cause__, InputError)
                if not (is_a_bad_file or is_live):
                    raise
                self._report(str(error.__cause__ if is_a_bad_file else error))
                outbox.put(SourceEnd(source))

    def _send_in_groups(self, source: FileSource, items: Iterator[Item], outbox: Channel[Item], batch: int) -> None:
        while True:
            group: list[Item] = []
            due = time.perf_counter() + _GROUP_SECONDS
            with self._stage.working(on=source):
                for item in itertools.islice(items, batch):
                    group.append(item)
                    is_awaited = isinstance(item, Frame) and item.analysed
                    if is_awaited or not source.is_ready or time.perf_counter() > due:
                        break
            if not group:
                return
            outbox.put(*group)

    def _wanted_items(self, source: FileSource, items: Iterator[Item]) -> Iterator[Item]:
        """Yield the source's frames up to --frames, --duration or a stop, and then its end."""
        settings = self._settings
        if first := self._read_ahead.pop(source, None):
            first.read_at = time.perf_counter()  # waiting for the engine to load is not latency
            items = itertools.chain(iter([first]), items)
            del first
        for count, item in enumerate(items):
            if isinstance(item, Frame):
                is_late = settings.duration is not None and item.time - source.first_time >= settings.duration
                if is_late or count == settings.frames or self._stopping.is_set():
                    yield SourceEnd(source, item.audio)
                    return
            yield item


def _with_followers(items: Iterator[Item]) -> Iterator[Item]:
    """Pack consecutive frames that skip the network into one item, as the `followers` of the first.

    Handing such a frame from thread to thread costs more than all the work that the later stages have with it.

    The items must end with a `SourceEnd`, which makes the last of those frames come out.
    """
    run: list[Frame] = []
    pixels = 0
    for item in items:
        is_skipped = isinstance(item, Frame) and not item.measured
        if isinstance(item, Frame) and is_skipped:
            run.append(item)
            pixels += 0 if item.is_held else math.prod(item.picture.size)
        if run and (not is_skipped or len(run) > _MAX_FOLLOWERS or pixels >= _MAX_PACKED_PIXELS):
            run[0].followers = run[1:]
            yield run[0]
            run = []
            pixels = 0
        if not is_skipped:
            yield item
