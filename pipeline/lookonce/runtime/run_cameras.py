"""Checks the cameras of an edited config against a run that is under way."""

from typing_extensions import override

from lookonce.runtime.cameras.following import FollowedCameras
from lookonce.runtime.cameras.models import ModelVersion
from lookonce.runtime.cameras.registry import CameraSpec, camera_classes, camera_specs
from lookonce.runtime.models import model_for, require_detector
from lookonce.runtime.plan import RunPlan, check_cameras
from lookonce.settings.camera import CameraSettings
from lookonce.settings.output_paths import segments_folder
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource
from lookonce_engines.core.errors import InputError
from lookonce_engines.models.contract import ModelInfo


class RunCameras(FollowedCameras):
    """Keeps the cameras of a run on one machine up to date with its config."""

    def __init__(self, plan: RunPlan, source: SettingsSource) -> None:
        super().__init__(plan.settings, source, plan.cameras)
        self._models = plan.models
        self._infos: dict[ModelVersion, ModelInfo] = {}

    @override
    def _specs_in(self, settings: RunSettings) -> dict[str, CameraSpec]:
        run = self._first_settings
        specs = camera_specs(settings.cameras, settings)
        if not specs:
            raise InputError("The config has no camera left.")
        check_cameras(specs, is_only_source=False)
        for spec in specs.values():
            camera_classes(spec.settings, run, self._model_of(spec.settings))
        if run.record and not segments_folder(run) and specs.keys() != self.specs.keys():
            raise InputError(f"--record {run.record} is the file of one camera, so another needs a restart.")
        return specs

    @override
    def _model_of(self, camera: CameraSettings | None) -> ModelInfo:
        version = self._models.version_of(camera.model if camera else None)
        if version not in self._infos:
            model = model_for(self._models.settings_for(version))
            require_detector(model)
            self._infos[version] = model.info
        return self._infos[version]

    @override
    def _restart_advice(self, settings: RunSettings) -> str | None:
        run = self._first_settings
        if advice := super()._restart_advice(settings):
            return advice
        if _file_names(settings) != _file_names(run):
            return "A change to the videos among `sources` needs a restart."
        if settings.tracks and not run.tracks:
            return "This run does not track, so its first zone, line or mask needs a restart."
        return None


def _file_names(settings: RunSettings) -> list[str]:
    return [source for source in settings.sources if isinstance(source, str)]
