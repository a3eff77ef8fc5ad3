"""Reads the sources, several at once."""

import itertools
import queue
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing

from lookonce.analytics.gate import Gate
from lookonce.flow.channel import Channel
from lookonce.flow.crew import Crew, Stage
from lookonce.machine import CORES
from lookonce.video.frames import Frame, Item, SourceEnd
from lookonce.video.sources import Source
from lookonce_engines.errors import InputError
from lookonce_engines.pictures import Picture

# Every open video holds tens of megabytes of frames, so a folder of a thousand takes turns.
_SOURCES_AT_ONCE = max(4, CORES // 2)
# Waking the next thread costs as much as decoding a small frame, so those read within this time travel together.
_GROUP_SECONDS = 0.01


class Capture:
    """Creating it reads the first frame, to prove that there is one before time is spent on an engine."""

    def __init__(
        self,
        sources: Sequence[Source],
        stopping: threading.Event,
        audio: bool,
        frames: int | None,
        seconds: float | None,
        new_gate: Callable[[], Gate] | None,
    ) -> None:
        self._new_gate = new_gate
        self._stage = Stage("capture", min(len(sources), _SOURCES_AT_ONCE))
        self._stopping, self._frames, self._seconds = stopping, frames, seconds
        self._early_problems: list[str] = []
        self._report: Callable[[str], None] = self._early_problems.append
        self._readers = [
            (source, source.read(lambda problem: self._report(problem), audio, 1 / self._stage.threads))
            for source in sources
        ]
        self._read_ahead: dict[Source, Frame] = {}
        self._read_first_frame()

    @property
    def first_picture(self) -> Picture:
        """There until the run starts."""
        return next(iter(self._read_ahead.values())).picture

    def add_to(self, crew: Crew, report: Callable[[str], None], batch: int) -> Channel[Item]:
        self._report = report
        for problem in self._early_problems:
            report(problem)
        outbox = crew.channel(1)
        waiting: queue.SimpleQueue[tuple[Source, Generator[Item]] | None] = queue.SimpleQueue()
        for reader in (*self._readers, *[None] * self._stage.threads):
            waiting.put(reader)

        def run() -> None:
            while not self._stopping.is_set() and (reader := waiting.get()):
                try:
                    self._read(*reader, outbox, batch)
                except InputError as error:
                    report(str(error))

        crew.add(self._stage, run, [outbox])
        return outbox

    def close(self) -> None:
        for _, items in self._readers:
            items.close()

    def _read_first_frame(self) -> None:
        while self._readers:
            source, items = self._readers[0]
            try:
                if isinstance(item := next(items), Frame):
                    self._read_ahead[source] = item
                    return
            except InputError as error:
                self._report(str(error))
            del self._readers[0]
        raise InputError(self._early_problems[0])

    def _read(self, source: Source, items: Generator[Item], outbox: Channel[Item], batch: int) -> None:
        counts, has_ended = itertools.count(), False
        gate = self._new_gate() if self._new_gate and source.origins[0].is_video else None
        with closing(items):
            while not has_ended:
                group, due = list[Item](), time.perf_counter() + _GROUP_SECONDS
                with self._stage.working(on=source):
                    while not (has_ended or len(group) == batch or (group and time.perf_counter() > due)):
                        item = self._next_item(source, items)
                        if isinstance(item, Frame) and self._is_past_the_end(item, next(counts)):
                            item = SourceEnd(source, item.audio)
                        if gate and isinstance(item, Frame):
                            gate.decide(item)
                        group.append(item)
                        has_ended = isinstance(item, SourceEnd)
                outbox.put(*group)

    def _next_item(self, source: Source, items: Generator[Item]) -> Item:
        if frame := self._read_ahead.pop(source, None):
            frame.read_at = time.perf_counter()  # waiting for the engine to load is not latency
            return frame
        return next(items)

    def _is_past_the_end(self, frame: Frame, count: int) -> bool:
        is_late = self._seconds is not None and frame.time >= self._seconds
        return self._stopping.is_set() or count == self._frames or is_late
