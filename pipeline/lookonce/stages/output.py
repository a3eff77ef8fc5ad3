"""Hands each result to every sink, and to whoever iterates over the pipeline."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial

from lookonce.flow.channel import Channel
from lookonce.flow.crew import Crew, Stage
from lookonce.sinks.sink import Sink
from lookonce.video.frames import Frame, Item

_SINK_QUEUE = 2


def add_output(
    crew: Crew,
    detected: Channel[Item],
    sinks: Sequence[Sink],
    count: Callable[[Frame], None],
    report: Callable[[str], None],
) -> Channel[Item]:
    queues = [crew.channel(_SINK_QUEUE) for _ in range(len(sinks) + 1)]
    output = Stage("output")

    def distribute() -> None:
        for item in detected:
            if isinstance(item, Frame):
                with output.working(on=item):
                    count(item)
            for queue in queues:
                queue.put(item)

    crew.add(output, distribute, queues)
    for sink, queue in zip(sinks, queues, strict=False):
        stage = Stage(sink.name)
        crew.add(stage, partial(_feed, sink, stage, queue, report))
    return queues[-1]


def _feed(sink: Sink, stage: Stage, queue: Channel[Item], report: Callable[[str], None]) -> None:
    for item in queue:
        with stage.working(on=item):
            try:
                sink.write(item)
            except OSError as error:
                report(f"--{sink.name} stopped at {item}: {error.strerror}. What it wrote before is kept.")
                with contextlib.suppress(OSError):
                    sink.close()
                break
    for _ in queue:  # a failed sink must not hold up the others
        pass
