"""Runs a pipeline to its end for `run` and `bench`, with a progress bar and orderly signals."""

import logging
import signal
import time
from collections.abc import Callable, Sequence
from typing import Any

import typer
from rich.console import Console

from lookonce.cli.console import log_health, messages, progress_bar
from lookonce.runtime.health import OK, HealthReport, describe_counts
from lookonce.runtime.machine import tame_opencv
from lookonce.settings.schema import RunSettings

log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 0.2
_UNUSUAL_COUNTS = ("postponed", "damaged", "undecoded", "unrecorded", "outages")


def run_to_the_end(settings: RunSettings, report: Callable[[dict[str, Any]], None]) -> None:
    from lookonce.pipeline import Pipeline
    from lookonce.runtime.run import IncompleteRun

    tame_opencv()
    pipeline = Pipeline(settings)
    pipeline.health.add(log_health)
    on_first_interrupt(pipeline.stop)
    complete = True
    try:
        with pipeline, progress_bar() as bar:
            task, start, shown_at = bar.add_task("", total=None), time.perf_counter(), 0.0
            try:
                for count, _ in enumerate(pipeline, start=1):
                    if (elapsed := time.perf_counter() - start) > shown_at + _PROGRESS_SECONDS:
                        shown_at, rate = elapsed, f"{count / elapsed:.1f} FPS"
                        bar.update(task, completed=count, total=pipeline.expected_frames, description=rate)
            except KeyboardInterrupt:
                pipeline.abort()
                raise
    except IncompleteRun:
        complete = False
    report(pipeline.stats)
    outputs = settings.record, settings.jsonl, settings.events, settings.clips, settings.stats
    if written := [str(path) for path in outputs if path and path.exists()]:
        messages.print(f"Wrote {', '.join(written)}")
    raise typer.Exit(0 if complete else 1)


def speed_line(stats: dict[str, Any]) -> str:
    frames = f"{stats['frames']} frame" + "s" * (stats["frames"] != 1)
    engine = "{backend}, {precision}, {input[0]}x{input[1]}".format_map(stats)
    frames += f", {stats['inferred']} of them examined," * (stats["inferred"] != stats["frames"])
    return f"{frames} in {stats['seconds']:.1f} s: {stats['fps']:.1f} FPS ({engine})"


def print_cameras(stats: dict[str, Any], console: Console) -> None:
    for name, counts in stats.get("cameras", {}).items():
        unusual = [f"{counts[key]} {key}" for key in _UNUSUAL_COUNTS if counts[key]]
        console.print(", ".join([f"{name}: {counts['inferred']} of {counts['captured']} frames examined", *unusual]))


def print_health(reports: Sequence[HealthReport], console: Console) -> None:
    """Print a line for each output, receiver or disk that has lost something or is not working at the end."""
    for report in reports:
        facts = []
        if report["lost"]:
            facts.append(f"lost {describe_counts(report['lost'])}")
        if report["state"] != OK:
            facts.append(f"is {report['state']}: {report['reason']}")
        if facts and report["kind"] != "camera":
            console.print(f"{report['name']} {', and '.join(facts)}")


def on_first_interrupt(stop: Callable[[], None]) -> None:
    """A second one raises KeyboardInterrupt."""

    def handle(*_: object) -> None:
        stop()
        _on_interrupt(signal.default_int_handler)

    _on_interrupt(handle)


def _on_interrupt(handler: Callable[..., object]) -> None:
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
