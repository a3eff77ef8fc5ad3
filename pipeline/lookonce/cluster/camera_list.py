"""Keeps the list of a cluster's cameras up to date with the config file."""

from pathlib import Path

from typing_extensions import override

from lookonce.cluster.model_files import PackedModel, pack
from lookonce.runtime.cameras.following import FollowedCameras
from lookonce.runtime.cameras.models import ModelVersion, check_alert_classes
from lookonce.runtime.cameras.registry import CameraSpec, camera_classes, camera_specs
from lookonce.runtime.models import model_for, require_detector, settings_for_model
from lookonce.settings.camera import CameraSettings
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource
from lookonce_engines.core.errors import InputError
from lookonce_engines.models.contract import ModelInfo


class CameraList(FollowedCameras):
    """Follows the cameras of a cluster. A spec's `model` is the name of one of the `model_files`."""

    def __init__(self, settings: RunSettings, info: ModelInfo, source: SettingsSource) -> None:
        """Check the cameras of `settings`. `info` describes the run's model."""
        self._first_settings = settings
        self._info = info
        self._runs_model = ModelVersion.of(settings.model)
        self._models: dict[ModelVersion, PackedModel] = {}
        super().__init__(settings, source, self._specs_in(settings))

    @property
    def model_files(self) -> dict[str, bytes]:
        """Return the content of each camera's own model, by the name that the camera's spec gives it."""
        return {packed.name: packed.content for packed in self._models.values()}

    @override
    def _specs_in(self, settings: RunSettings) -> dict[str, CameraSpec]:
        """Check the cameras of `settings`, and pack those of their own models that are new."""
        if not settings.cameras or len(settings.cameras) < len(settings.sources):
            raise InputError("A cluster takes either cameras or videos, and at least one.")
        run = self._first_settings
        known = self._models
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
        self._models = models
        return specs

    @override
    def _model_of(self, camera: CameraSettings | None) -> ModelInfo:
        own = (packed.info for packed in self._models.values() if camera and packed.name == str(camera.model))
        return next(own, self._info)

    def _pack(self, path: Path) -> PackedModel:
        settings = settings_for_model(self._first_settings, path)
        model = model_for(settings)
        require_detector(model)
        return pack(model, settings)
