"""Keeps the list of a cluster's cameras up to date with the config file."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

from lookonce.cluster.model_files import PackedModel, pack
from lookonce.runtime.cameras.models import ModelVersion, check_alert_classes
from lookonce.runtime.cameras.registry import CameraSpec, camera_classes, camera_specs
from lookonce.runtime.models import model_for, require_detector, settings_for_model
from lookonce.settings.camera import CameraOptions, CameraSettings
from lookonce.settings.schema import RunSettings
from lookonce_engines.core.errors import InputError, LookonceError
from lookonce_engines.models.contract import ModelInfo

log = logging.getLogger(__name__)

_NEED_A_RESTART = RunSettings.model_fields.keys() - CameraOptions.model_fields.keys() - {"sources"}
_QUICK_READING_SECONDS = 0.05  # an edit that takes longer to read is applied by a later call


class _Reading(NamedTuple):
    """Holds the cameras of one version of the config. A spec's `model` is the name of one of the packed `models`."""

    specs: dict[str, CameraSpec]
    models: dict[ModelVersion, PackedModel]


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
        self._runs_model = ModelVersion.of(settings.model)
        self._reading: Future[_Reading] | None = None  # of an edit
        self.specs, self._models = self._read(settings, {})
        self._seen_version = self._file_version()
        self._applied_version = self._seen_version

    @property
    def settings(self) -> dict[str, CameraSettings]:
        """Return each camera's settings, by its name."""
        return {name: spec.settings for name, spec in self.specs.items()}

    @property
    def model_files(self) -> dict[str, bytes]:
        """Return the content of each camera's own model, by the name that the camera's spec gives it."""
        return {packed.name: packed.content for packed in self._models.values()}

    def refresh(self) -> bool:
        """Apply an edit of the config file, and say whether the cameras have changed.

        An edit is applied only when two calls in a row see the same file, so a half-saved one is never read.
        """
        if self._reading is None:
            self._start_reading_an_edit()
        if self._reading is None or not wait([self._reading], _QUICK_READING_SECONDS).done:
            return False
        reading = self._reading
        self._reading = None
        try:
            specs, self._models = reading.result()
        except (LookonceError, OSError) as error:
            log.error(f"{error} The cameras stay as they were.")
            return False
        has_changed = specs != self.specs
        self.specs = specs
        return has_changed

    def _start_reading_an_edit(self) -> None:
        """Read the file if it has been saved. A thread does it, since a new model may need a download or conversion."""
        version = self._file_version()
        is_settled = version == self._seen_version
        self._seen_version = version
        if is_settled and version != self._applied_version:
            self._applied_version = version
            thread = ThreadPoolExecutor(1)
            self._reading = thread.submit(self._read_again)
            thread.shutdown(wait=False)

    def _file_version(self) -> tuple[int, int] | None:
        """Return the config file's time and size, or None if there is no such file."""
        if self._config is None:
            return None
        try:
            status = self._config.expanduser().stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size

    def _read_again(self) -> _Reading:
        settings = self._reread()
        ignored = [key for key in _NEED_A_RESTART if getattr(settings, key) != getattr(self._first_settings, key)]
        reading = self._read(settings, self._models)
        if ignored:
            log.warning(f"A change to `{min(ignored)}` needs a restart.")
        return reading

    def _read(self, settings: RunSettings, known: dict[ModelVersion, PackedModel]) -> _Reading:
        """Check the cameras of `settings`, and pack their own models unless they are `known`."""
        if not settings.cameras or len(settings.cameras) < len(settings.sources):
            raise InputError("A cluster takes either cameras or videos, and at least one.")
        run = self._first_settings
        specs = {}
        models: dict[ModelVersion, PackedModel] = {}
        infos = []
        for name, spec in camera_specs(settings.cameras, settings).items():
            camera = spec.settings.starting_from(Path.cwd())  # the workers have other working folders
            if camera.address.kind == "webcam":
                raise InputError(f"{camera.address.shown} is a webcam, which cannot move between machines.")
            packed = None
            if camera.model and (version := ModelVersion.of(camera.model)) != self._runs_model:
                packed = models[version] = models.get(version) or known.get(version) or self._pack(camera.model)
            infos.append(packed.info if packed else self._info)
            camera_classes(camera, run, infos[-1])
            for_workers = {"model": Path(packed.name) if packed else None, "classes": camera.classes or run.classes}
            specs[name] = spec._replace(settings=camera.model_copy(update=for_workers))
        if settings is run:
            check_alert_classes(run, infos)
        return _Reading(specs, models)

    def _pack(self, path: Path) -> PackedModel:
        settings = settings_for_model(self._first_settings, path)
        model = model_for(settings)
        require_detector(model)
        return pack(model, settings)
