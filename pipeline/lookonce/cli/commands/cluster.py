"""Implements `lookonce cluster`."""

import threading
import time
from typing import Annotated

import typer

from lookonce.cli.console import messages, phase_bar
from lookonce.cli.flags import with_settings
from lookonce.cli.streams import log_health
from lookonce.cli.summaries import print_counts, print_health, print_opening
from lookonce.runtime.base.health import Health
from lookonce.settings.camera import CameraSettings
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource
from lookonce_engines.core.concurrency.signals import on_first_signal


@with_settings(RunSettings, arguments=["sources"], leave_out=["show", "stats"])
def cluster(
    settings: RunSettings,
    settings_source: SettingsSource,
    address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="The cluster's head. Default: one on this machine alone.")
    ] = None,
) -> None:
    """Coordinate a run on a cluster. Exit with 1 if results or events were lost, or a video was skipped."""
    print_opening(settings, settings_source, messages)
    stopping = threading.Event()
    with on_first_signal(stopping.set):
        if not settings.sources or any(isinstance(source, CameraSettings) for source in settings.sources):
            is_complete = _watch_cameras(settings, settings_source, address, stopping)
        else:
            is_complete = _process_archive(settings, address, stopping)
    raise typer.Exit(0 if is_complete else 1)


def _watch_cameras(
    settings: RunSettings, source: SettingsSource, address: str | None, stopping: threading.Event
) -> bool:
    from lookonce.cluster.modes import watch_cameras

    health = Health()
    health.add(log_health)
    reports, counts = watch_cameras(settings, address, source, stopping, health)
    print_health(reports, messages)
    print_counts(counts, settings, messages)
    return health.shortfall() is None


def _process_archive(settings: RunSettings, address: str | None, stopping: threading.Event) -> bool:
    from lookonce.cluster.modes import process_archive

    start = time.monotonic()
    with phase_bar() as report:
        counts = process_archive(settings, address, stopping, lambda share: report("videos", share))
    parts = [f"{counts.done} videos and {counts.frames} frames in {time.monotonic() - start:.1f} s"]
    others = {"done before": counts.done_before, "skipped": counts.failed, "left for the next run": counts.left}
    parts += [f"{count} {words}" for words, count in others.items() if count]
    messages.print("; ".join(parts))
    return not counts.failed
