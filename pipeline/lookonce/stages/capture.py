"""Reads the sources, several at once."""

import os
import queue
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

from lookonce.flow.channel import Channel
from lookonce.flow.crew import Crew, Stage
from lookonce.video.frames import Frame, Item, SourceEnd
from lookonce.video.sources import Source
from lookonce_engines.errors import InputError

# Every open video holds tens of megabytes of frames, so a folder of a thousand takes turns.
_SOURCES_AT_ONCE = max(4, (os.cpu_count() or 1) // 2)


@dataclass(frozen=True)
class Capture:
    sources: Sequence[Source]
    stopping: threading.Event
    report: Callable[[str], None]
    audio: bool
    frames: int | None
    seconds: float | None

    def add_to(self, crew: Crew) -> Channel[Item]:
        stage = Stage("capture", min(len(self.sources), _SOURCES_AT_ONCE))
        outbox = crew.channel(2)
        waiting: queue.SimpleQueue[Source | None] = queue.SimpleQueue()
        for source in (*self.sources, *[None] * stage.threads):
            waiting.put(source)

        def run() -> None:
            while not self.stopping.is_set() and (source := waiting.get()):
                try:
                    self._read(source, stage, outbox)
                except InputError as error:
                    self.report(str(error))

        crew.add(stage, run, [outbox])
        return outbox

    def _read(self, source: Source, stage: Stage, outbox: Channel[Item]) -> None:
        with closing(source.read(self.report, self.audio, 1 / stage.threads)) as items:
            count = 0
            while True:
                with stage.working(on=source):
                    item = next(items)
                if isinstance(item, Frame) and self._is_past_the_end(item, count):
                    item = SourceEnd(source, item.audio)
                outbox.put(item)
                if isinstance(item, SourceEnd):
                    return
                count += 1

    def _is_past_the_end(self, frame: Frame, count: int) -> bool:
        return (
            self.stopping.is_set() or count == self.frames or (self.seconds is not None and frame.time >= self.seconds)
        )
