"""A run's cameras, and what its settings ask of them."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lookonce.camera_settings import CameraSettings
from lookonce.cameras.camera import named_cameras
from lookonce.cameras.feeds import CameraDown, WebcamFeed
from lookonce.config import RunSettings, flag_for
from lookonce.outputs import is_a_folder
from lookonce.sinks.camera_recording import CameraRecording, SegmentedRecording
from lookonce.sinks.retention import Retention
from lookonce.stages.live import Live
from lookonce_engines.errors import InputError
from lookonce_engines.nms import Selection, class_numbers
from lookonce_engines.pictures import StillPicture

# The run does not wait for a camera, so an engine is loaded for the shape that most of them have.
USUAL_PICTURE = StillPicture(np.zeros((9, 16, 3), np.uint8))


class CameraGroup:
    def __init__(self, settings: RunSettings) -> None:
        self._settings = settings
        self.cameras = named_cameras([s for s in settings.sources if isinstance(s, CameraSettings)], settings)
        self.origins = [camera.origin for camera in self.cameras]
        record, clips = settings.record, settings.clips
        self._folders = {c: record / c.origin.short_path for c in self.cameras if record and is_a_folder(record)}
        kept = {*self._folders.values(), *(clips / origin.short_path for origin in self.origins if clips)}
        is_limited = kept and (settings.keep_days or settings.keep_gb)
        self.retention = Retention(list(kept), settings.keep_days, settings.keep_gb) if is_limited else None
        self._check()

    def __bool__(self) -> bool:
        return bool(self.cameras)

    @property
    def probes_for_writing(self) -> list[Path]:
        """A path in each folder of segments, by which it can be checked."""
        return [folder / "new segment" for folder in self._folders.values()]

    @property
    def lowest_conf(self) -> float:
        return min((camera.settings.conf for camera in self.cameras if camera.settings.conf is not None), default=1)

    @property
    def dropped(self) -> int:
        return sum(c.counts["captured"] - c.counts["inferred"] - c.counts["predicted"] for c in self.cameras)

    @property
    def stats(self) -> dict[str, dict[str, Any]]:
        return {str(camera): {"state": camera.state, **camera.counts} for camera in self.cameras}

    def selections(self, shared: Selection) -> dict[object, Selection]:
        selections: dict[object, Selection] = {}
        for camera in self.cameras:
            own = camera.settings.model_dump(include={"conf", "iou"}, exclude_none=True)
            if camera.settings.classes:
                own["classes"] = class_numbers(camera.settings.classes, shared.names, shared.tree)
            selections[camera] = replace(shared, **own)
        return selections

    def add_recording(self, live: Live, report: Callable[[str], None]) -> None:
        settings, retention = self._settings, self.retention
        if retention:
            live.add_retention(retention)
        if settings.record is None:
            return
        may_use_gpu = settings.encoder == "auto"
        recordings = {
            camera: SegmentedRecording(camera, self._folders[camera], may_use_gpu, report, settings.segment, retention)
            if self._folders
            else CameraRecording(camera, settings.record, may_use_gpu, report)
            for camera in self.cameras
        }
        live.add_recorders(recordings, copies=settings.record_mode == "copy")

    def _check(self) -> None:
        settings = self._settings
        if settings.record and not self._folders:
            for key in ("record_mode", "segment", *(() if self.retention else ("keep_days", "keep_gb"))):
                if getattr(settings, key) != RunSettings.model_fields[key].default:
                    raise InputError(f"{flag_for(key)} is for cameras that are recorded into a folder.")
        # Among others, or by a path that stays the same, it is a camera that will come back. Alone, it is a typo.
        if len(settings.sources) == 1 and self.cameras:
            feed = self.cameras[0].feed
            if isinstance(feed, WebcamFeed) and not feed.target.startswith("/dev/v4l/"):
                try:
                    feed.device()
                except CameraDown as error:
                    raise InputError(f"Cannot open {feed.target}: {error}.") from None
