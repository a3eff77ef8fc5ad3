"""Feeds a sink from its own thread."""

import contextlib
from collections.abc import Callable
from itertools import chain

from lookonce.flow.channel import Channel
from lookonce.flow.crew import Crew, Stage
from lookonce.sinks.sink import Sink
from lookonce.video.frames import Item


def add_sink(crew: Crew, inbox: Channel[Item], sink: Sink, report: Callable[[str], None], batch: int) -> None:
    stage = Stage(sink.name)

    def run() -> None:
        for item in chain.from_iterable(inbox.groups(batch)):
            with stage.working(on=item):
                try:
                    sink.write(item)
                except OSError as error:
                    report(f"--{sink.name} stopped at {item}: {error.strerror}. What it wrote before is kept.")
                    with contextlib.suppress(OSError):
                        sink.close()
                    break
        for _ in inbox:  # a failed sink must not hold up the others
            pass

    crew.add(stage, run)
