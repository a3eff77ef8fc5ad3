"""Sets up the two kinds of run on a cluster: watching cameras, and processing an archive of videos.

Ray reads its settings from the environment as it is imported. So `worker_pool`, which imports it, is itself imported
only after `connected` has made those settings.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from lookonce.cluster.archive import Archive, ArchiveCounts
from lookonce.cluster.archive_worker import ArchiveWorker
from lookonce.cluster.camera_list import CameraList
from lookonce.cluster.camera_worker import CameraWorker
from lookonce.cluster.coordinator import Coordinator
from lookonce.cluster.nodes.connection import connected
from lookonce.cluster.videos import ClusterVideos
from lookonce.events.counts import CountRow
from lookonce.events.receivers import RECEIVER_KEYS
from lookonce.runtime.base.health import Health, HealthReport
from lookonce.runtime.cameras.registry import check_named_classes
from lookonce.runtime.models import model_for
from lookonce.runtime.outputs.checks import check_run_outputs
from lookonce.runtime.outputs.publishing import Publishing
from lookonce.settings.areas import Areas
from lookonce.settings.doubts import warn_of_doubtful_settings
from lookonce.settings.output_paths import is_a_folder
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.settings.setting_types import flag_for
from lookonce_engines.inference.nms import class_numbers

_COORDINATORS_SETTINGS = ("events", "alert_log", *RECEIVER_KEYS, "history", "web", "web_token", "duration")
_NOT_FOR_CAMERAS = ("jsonl", "frames", "show", "stats")
_RETENTION = ("keep_days", "keep_gb", "keep_clips_days", "keep_clips_gb")
_NOT_FOR_VIDEOS = ("clips", "alert_log", *RECEIVER_KEYS, "history", "web", "show", "stats", *_RETENTION)


def watch_cameras(
    settings: RunSettings,
    address: str | None,
    source: SettingsSource,
    stopping: threading.Event,
    health: Health,
) -> tuple[list[HealthReport], list[CountRow]]:
    """Watch the cameras until `stopping` is set, and return the health of all parts and the counts of events.

    Afterwards, `health.shortfall()` says whether the coordinator or any worker has lost something.
    """
    _refuse(settings, _NOT_FOR_CAMERAS, "cameras")
    if settings.record and not is_a_folder(settings.record):
        raise InputError("In a cluster, --record names a folder.")
    model = model_for(settings)
    cameras = CameraList(settings, model.info, source)
    warn_of_doubtful_settings(settings)
    # Recordings and clips are written on the workers' machines, and so are not checked here.
    check_run_outputs(settings.model_copy(update={"record": None, "clips": None}), [], model.files)
    with ExitStack() as stack:
        stack.enter_context(connected(address))
        from lookonce.cluster.worker_pool import WorkerPool

        pool = WorkerPool(_for_camera_workers(settings), model, CameraWorker)
        videos = ClusterVideos(settings, pool)
        publishing = Publishing(stack, settings, cameras, lambda: videos, health)
        events = publishing.events
        coordinator = Coordinator(pool, cameras, events, videos, health)
        publishing.serve(coordinator)
        coordinator.run(stopping, settings.duration)
    return coordinator.health(), events.summary.counts.rows()


def process_archive(
    settings: RunSettings, address: str | None, stopping: threading.Event, on_progress: Callable[[float], object]
) -> ArchiveCounts:
    """Process the videos that lack an output, until all are done or `stopping` is set."""
    _refuse(settings, _NOT_FOR_VIDEOS, "videos")
    archive = Archive(settings)
    model = model_for(settings)
    class_numbers(settings.classes or (), model.info.names, model.info.tree)  # raises for an unknown class
    check_named_classes(settings, settings, model.info)
    if archive.counts.left:
        with connected(address):
            from lookonce.cluster.worker_pool import WorkerPool

            pool = WorkerPool(settings.model_copy(update={"sources": ()}), model, ArchiveWorker)
            archive.run(pool, stopping, on_progress)
    return archive.counts


def _for_camera_workers(settings: RunSettings) -> RunSettings:
    """Return the settings of a worker's run, which starts without cameras and leaves events to the coordinator."""
    folders = {key: getattr(settings, key).absolute() for key in ("record", "clips") if getattr(settings, key)}
    # Each camera brings its classes, areas and `blur` with it, since only its own model may know those names.
    of_cameras = {"sources": (), "classes": None, "blur": None, **dict.fromkeys(Areas.model_fields, ())}
    changes = {**dict.fromkeys(_COORDINATORS_SETTINGS), **folders, **of_cameras, "track": True}
    if settings.web:
        changes["corrections"] = Path("corrections")  # a worker writes none, but then keeps clean frames for them
    return settings.model_copy(update=changes)


def _refuse(settings: RunSettings, keys: tuple[str, ...], kind: str) -> None:
    for key in keys:
        if getattr(settings, key):
            raise InputError(f"{flag_for(key)} is not for a cluster's {kind}. Leave it out, or use `lookonce run`.")
