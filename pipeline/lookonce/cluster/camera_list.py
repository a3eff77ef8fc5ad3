"""Keeps the list of a cluster's cameras up to date with the config file."""

import logging
from collections.abc import Callable
from pathlib import Path

from lookonce.runtime.cameras.registry import CameraSpec, camera_specs
from lookonce.settings.camera import CameraOptions, CameraSettings
from lookonce.settings.schema import RunSettings
from lookonce_engines.core.errors import InputError
from lookonce_engines.inference.nms import class_numbers
from lookonce_engines.models.contract import ModelInfo

log = logging.getLogger(__name__)

_NEED_A_RESTART = RunSettings.model_fields.keys() - CameraOptions.model_fields.keys() - {"sources"}


class CameraList:
    """Holds the cameras that the settings name, and reads them again when the config file has been saved."""

    def __init__(
        self, settings: RunSettings, info: ModelInfo, config: Path | None, reread: Callable[[], RunSettings]
    ) -> None:
        """Check the cameras of `settings`. `reread` must return the settings with the file's newest content."""
        self._first_settings = settings
        self._info = info
        self._config = config
        self._reread = reread
        self.specs = self._specs_in(settings)
        self._seen_version = self._file_version()
        self._applied_version = self._seen_version

    @property
    def settings(self) -> dict[str, CameraSettings]:
        """Return each camera's settings, by its name."""
        return {name: spec.settings for name, spec in self.specs.items()}

    def refresh(self) -> bool:
        """Apply an edit of the config file, and say whether the cameras have changed.

        An edit is applied only when two calls in a row see the same file, so a half-saved one is never read.
        """
        version = self._file_version()
        is_settled = version == self._seen_version
        self._seen_version = version
        if not is_settled or version == self._applied_version:
            return False
        self._applied_version = version
        try:
            settings = self._reread()
            specs = self._specs_in(settings)
        except InputError as error:
            log.error(f"{error} The cameras stay as they were.")
            return False
        ignored = [key for key in _NEED_A_RESTART if getattr(settings, key) != getattr(self._first_settings, key)]
        if ignored:
            log.warning(f"A change to `{min(ignored)}` needs a restart.")
        has_changed = specs != self.specs
        self.specs = specs
        return has_changed

    def _file_version(self) -> tuple[int, int] | None:
        """Return the config file's time and size, or None if there is no such file."""
        if self._config is None:
            return None
        try:
            status = self._config.expanduser().stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size

    def _specs_in(self, settings: RunSettings) -> dict[str, CameraSpec]:
        cameras = [source.with_defaults(settings) for source in settings.sources if isinstance(source, CameraSettings)]
        if not cameras or len(cameras) < len(settings.sources):
            raise InputError("A cluster takes either cameras or videos, and at least one.")
        for camera in cameras:
            if camera.address.kind == "webcam":
                raise InputError(f"{camera.address.shown} is a webcam, which cannot move between machines.")
            named_classes = (*(camera.classes or settings.classes or ()), *camera.area_classes)
            class_numbers(named_classes, self._info.names, self._info.tree)  # raises for an unknown class
        specs = camera_specs(cameras, settings)
        # The workers have other working folders, so relative paths are made absolute.
        return {name: spec._replace(settings=spec.settings.starting_from(Path.cwd())) for name, spec in specs.items()}
