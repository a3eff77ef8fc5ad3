"""Sets a cluster's run up: for cameras, or for an archive of videos."""

import logging
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from lookonce.cluster.archive import Archive, ArchiveWorker
from lookonce.cluster.camera_worker import CameraWorker
from lookonce.cluster.nodes import connected
from lookonce.cluster.roster import Roster
from lookonce.events.publisher import EventPublisher
from lookonce.runtime.health import Health, HealthReport
from lookonce.runtime.models import model_for
from lookonce.runtime.output_checks import check_run_outputs
from lookonce.settings.output_paths import is_a_folder, warn_of_idle_settings
from lookonce.settings.schema import RunSettings
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.settings.setting_types import flag_for
from lookonce_engines.inference.nms import class_numbers

log = logging.getLogger(__name__)

_AT_THE_COORDINATOR = ("events", "mqtt", "webhook", "web", "web_token", "duration")

# Ray reads its settings as it loads, so whatever imports it is imported once `connected` has made them.


def watch_cameras(
    settings: RunSettings,
    address: str | None,
    config: Path | None,
    reread: Callable[[], RunSettings],
    stopping: threading.Event,
) -> list[HealthReport]:
    """Watch the cameras until `stopping` is set, and return the health of all parts at the end."""
    _refuse(settings, ("jsonl", "frames", "show", "stats"), "cameras")
    if settings.record and not is_a_folder(settings.record):
        raise InputError("In a cluster, --record names a folder.")
    model = model_for(settings)
    roster = Roster(settings, model.info, config, reread)
    warn_of_idle_settings(settings)
    check_run_outputs(settings.model_copy(update={"record": None, "clips": None}), [], model.files)
    folders = {key: path.absolute() for key in ("record", "clips") if (path := getattr(settings, key))}
    for_workers = settings.model_copy(
        update={**dict.fromkeys(_AT_THE_COORDINATOR), **folders, "sources": (), "track": True}
    )
    with ExitStack() as stack:
        health = Health()
        events = EventPublisher(settings, {name: order.settings for name, order in roster.orders.items()}, health)
        stack.callback(events.close)
        stack.enter_context(connected(address))
        from lookonce.cluster.coordinator import Coordinator
        from lookonce.cluster.fleet import Fleet
        from lookonce.web.server import WebServer

        coordinator = Coordinator(Fleet(for_workers, model, CameraWorker), roster, events, health)
        if settings.web:
            stack.callback(WebServer(settings, coordinator, events).close)
        coordinator.run(stopping, settings.duration)
    return coordinator.health()


def process_archive(
    settings: RunSettings, address: str | None, stopping: threading.Event, progress: Callable[[float], object]
) -> Counter[str]:
    """Counts the videos that were done `earlier`, `done`, `failed` and `left`, and the `frames`."""
    _refuse(settings, ("clips", "mqtt", "webhook", "web", "show", "stats", "keep_days", "keep_gb"), "videos")
    archive, model = Archive(settings), model_for(settings)
    class_numbers((*(settings.classes or ()), *settings.area_classes), model.info.names, model.info.tree)
    if archive.waiting:
        with connected(address):
            from lookonce.cluster.fleet import Fleet

            archive.run(Fleet(settings.model_copy(update={"sources": ()}), model, ArchiveWorker), stopping, progress)
    return Counter({**archive.counts, "left": len(archive.waiting)})


def _refuse(settings: RunSettings, keys: tuple[str, ...], kind: str) -> None:
    if given := [key for key in keys if getattr(settings, key)]:
        raise InputError(f"{flag_for(given[0])} is not for a cluster's {kind}. Leave it out, or use `lookonce run`.")
