"""Runs a pipeline to its end for `run` and `bench`, with a progress bar."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import typer

from lookonce.cli.console import messages, progress_bar
from lookonce.cli.start_up import importing
from lookonce.cli.streams import log_health
from lookonce.runtime.base.machine import tame_opencv
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource
from lookonce_engines.core.concurrency.signals import on_first_signal

if TYPE_CHECKING:
    from lookonce.pipeline import Pipeline

_PROGRESS_SECONDS = 0.2


def run_to_the_end(
    settings: RunSettings, print_stats: Callable[[dict[str, Any]], None], source: SettingsSource | None = None
) -> None:
    """Run a pipeline, print its figures and the files that it wrote, and exit with 1 if it has lost something.

    The first Ctrl-C or SIGTERM lets the frames under way finish, and a second one drops them. With the `source` of
    the settings, the cameras follow edits of its config file.
    """
    with importing():
        from lookonce.pipeline import Pipeline
        from lookonce.runtime.run import IncompleteRun

    tame_opencv()
    pipeline = Pipeline(settings, config=source)
    pipeline.health.add(log_health)
    status = 0
    with on_first_signal(pipeline.stop):
        try:
            with pipeline:
                _take_results(pipeline)
        except IncompleteRun:
            status = 1
        print_stats(pipeline.stats)
        outputs = settings.record, settings.jsonl, settings.events, settings.clips, settings.history, settings.stats
        written = [str(path) for path in outputs if path and path.exists()]
        if written:
            messages.print(f"Wrote {', '.join(written)}")
    raise typer.Exit(status)


def _take_results(pipeline: "Pipeline") -> None:
    with progress_bar() as bar:
        task = bar.add_task("", total=None)
        start = time.perf_counter()
        shown_at = 0.0
        try:
            for count, _ in enumerate(pipeline, start=1):
                elapsed = time.perf_counter() - start
                if elapsed > shown_at + _PROGRESS_SECONDS:
                    shown_at = elapsed
                    rate = f"{count / elapsed:.1f} FPS"
                    bar.update(task, completed=count, total=pipeline.expected_frames, description=rate)
        except KeyboardInterrupt:
            pipeline.abort()
            raise
