import threading
import time
from typing import Annotated

import typer

from lookonce.cli.console import messages, phase_bar
from lookonce.cli.flags import Given, with_settings
from lookonce.cli.running import on_first_interrupt, print_health
from lookonce.settings.camera import CameraSettings
from lookonce.settings.schema import RunSettings
from lookonce_engines.core.errors import InputError


@with_settings(RunSettings, arguments=["sources"], leave_out=["show", "stats"])
def cluster(
    settings: RunSettings,
    given: Given,
    address: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="The cluster's head. Default: one on this machine alone.")
    ] = None,
) -> None:
    from lookonce.cluster.modes import process_archive, watch_cameras

    stopping = threading.Event()
    on_first_interrupt(stopping.set)
    if not settings.sources or any(isinstance(source, CameraSettings) for source in settings.sources):
        health = watch_cameras(settings, address, given.config, lambda: given.read(RunSettings), stopping)
        print_health(health, messages)
        return
    start = time.monotonic()
    with phase_bar() as report:
        counts = process_archive(settings, address, stopping, lambda share: report("videos", share))
    others = {"earlier": "done before", "failed": "skipped", "left": "left for the next run"}
    line = f"{counts['done']} videos and {counts['frames']} frames in {time.monotonic() - start:.1f} s"
    messages.print("; ".join([line, *(f"{counts[key]} {words}" for key, words in others.items() if counts[key])]))
    raise typer.Exit(1 if counts["failed"] else 0)


def node(
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Be the head, at this address of this machine.")
    ] = None,
    join: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Join the head at this address.")] = None,
) -> None:
    from lookonce.cluster.nodes import run_node

    if bool(listen) == bool(join):
        raise InputError("Give --listen on one machine, and --join with the same address on the others.")
    run_node(listen or join or "", is_head=bool(listen))
