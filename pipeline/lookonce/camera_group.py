"""A run's cameras, and what its settings ask of them."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

from lookonce.camera_settings import CameraSettings
from lookonce.cameras.camera import Camera, named_cameras
from lookonce.cameras.watchdog import CameraDown
from lookonce.cameras.webcam import WebcamFeed
from lookonce.config import RunSettings
from lookonce.outputs import is_a_folder
from lookonce.sinks.camera_recording import CameraRecording, SegmentedRecording
from lookonce.sinks.retention import Retention
from lookonce_engines.errors import InputError
from lookonce_engines.nms import Selection, class_numbers
from lookonce_engines.setting_types import flag_for


class CameraGroup:
    def __init__(self, settings: RunSettings, is_open_ended: bool) -> None:
        """One that `is_open_ended` gets its cameras later."""
        self._settings, self.is_open_ended = settings, is_open_ended
        self.cameras = named_cameras([s for s in settings.sources if isinstance(s, CameraSettings)], settings)
        self.origins = [camera.origin for camera in self.cameras]
        self._folder = settings.record if self and settings.record and is_a_folder(settings.record) else None
        is_limited = self and (self._folder or settings.clips) and (settings.keep_days or settings.keep_gb)
        self.retention = Retention(settings.keep_days, settings.keep_gb) if is_limited else None
        self.retain([origin.short_path.name for origin in self.origins])
        self._check()

    def __bool__(self) -> bool:
        return bool(self.cameras) or self.is_open_ended

    @property
    def probes_for_writing(self) -> list[Path]:
        """A path in each folder of segments, by which it can be checked."""
        return [self._folder / origin.short_path / "new segment" for origin in self.origins if self._folder]

    @property
    def lowest_conf(self) -> float:
        return min((camera.settings.conf for camera in self.cameras if camera.settings.conf is not None), default=1)

    @property
    def dropped(self) -> int:
        return sum(c.counts["captured"] - c.counts["inferred"] - c.counts["predicted"] for c in self.cameras)

    @property
    def stats(self) -> dict[str, dict[str, Any]]:
        return {str(camera): {"state": camera.state, **camera.counts} for camera in self.cameras}

    def retain(self, file_names: Collection[str]) -> None:
        if self.retention:
            roots = filter(None, (self._folder, self._settings.clips))
            self.retention.also_cover(root / name for root in roots for name in file_names)

    def recording_for(self, camera: Camera, report: Callable[[str], None]) -> CameraRecording | None:
        settings, may_use_gpu = self._settings, self._settings.encoder == "auto"
        if self._folder:
            folder = self._folder / camera.origin.short_path
            return SegmentedRecording(camera, folder, may_use_gpu, report, settings.segment, self.retention)
        return CameraRecording(camera, settings.record, may_use_gpu, report) if settings.record else None

    def _check(self) -> None:
        settings = self._settings
        if settings.record and not self._folder:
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


def selection_for(camera: Camera, shared: Selection) -> Selection:
    own = camera.settings.model_dump(include={"conf", "iou"}, exclude_none=True)
    if camera.settings.classes:
        own["classes"] = class_numbers(camera.settings.classes, shared.names, shared.tree)
    return replace(shared, **own)
