"""Checks a run's settings against its files, its cameras and its models, before any thread starts."""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from lookonce.analytics.labels import warn_of_mistyped_classes
from lookonce.media.frames import Origin
from lookonce.media.hardware import hardware_decoder
from lookonce.runtime.cameras.models import CameraModels, ModelVersion, check_alert_classes, likeliest_input
from lookonce.runtime.cameras.registry import CameraSpec, camera_classes, camera_specs, check_named_classes
from lookonce.runtime.models import make_detector, model_for, require_detector
from lookonce.runtime.outputs.checks import check_run_outputs, recording_targets
from lookonce.runtime.stages.capture import Capture
from lookonce.settings.doubts import warn_of_doubtful_settings
from lookonce.settings.output_paths import is_a_folder
from lookonce.settings.schema import RunSettings
from lookonce.settings.times import start_of
from lookonce.sources.cameras.camera import MAX_CAMERAS
from lookonce.sources.cameras.two_streams import camera_for
from lookonce.sources.files.base import FileSource
from lookonce.sources.files.finding import find_sources
from lookonce.sources.own.frames import OwnFrames
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import USUAL_PICTURE
from lookonce_engines.core.text.keywords import logger_with_keywords
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.models.model import Model

log = logger_with_keywords(__name__)


@dataclass(frozen=True)
class RunPlan:
    """Holds what a run starts from: its checked settings, its models, its sources and the paths to record to."""

    settings: RunSettings
    models: CameraModels
    detector: PictureDetector  # of the run's model, or of the first camera's if no source uses the run's
    first_input: Size  # of that detector's network
    cameras: dict[str, CameraSpec]  # those that it starts with
    files: Sequence[FileSource]
    capture: Capture | None
    recordings: dict[Origin, Path]  # where each file's annotated copy goes
    stopping: threading.Event  # set to end the reading

    @property
    def is_live(self) -> bool:
        """Say whether the run is for cameras. One without any source is too, since it waits for cameras to join."""
        return bool(self.cameras) or not self.files

    @property
    def own_frames(self) -> OwnFrames | None:
        """Return the program's own frames, if they are the run's source."""
        return next((source for source in self.files if isinstance(source, OwnFrames)), None)


def plan_run(
    settings: RunSettings, stopping: threading.Event | None = None, own_frames: OwnFrames | None = None
) -> RunPlan:
    """Check the settings, open the models and the first file, and return all that a `Run` needs to start.

    `own_frames` take the place of the settings' one source. Raises `InputError` for whatever cannot work.
    """
    specs = camera_specs(settings.cameras, settings)
    camera_origins = check_cameras(specs, is_only_source=len(settings.sources) == 1)
    if settings.sources:
        warn_of_doubtful_settings(settings)
    names = [source for source in settings.sources if isinstance(source, str)]
    hardware = hardware_decoder(settings.decoder)
    files = [own_frames] if own_frames else find_sources(names, settings.record, settings.show, hardware)
    if (settings.zones or settings.lines) and files and not specs and not any(file.is_video for file in files):
        log.warning("Zones and lines count nothing here, since still pictures are not tracked.")
    for file in files:
        file.started_at = start_of(file.name, settings.start_time) if settings.start_time and file.is_video else None
    file_origins = [origin for source in files for origin in source.origins]
    targets = {}
    if settings.record:  # a camera's segments are not among these
        targets = recording_targets(
            settings.record, file_origins + ([] if is_a_folder(settings.record) else camera_origins)
        )
    models = CameraModels(settings)
    models.expect(camera.model for camera in settings.cameras)
    opened = _open_models(models, specs, has_other_sources=bool(files) or not specs)
    if settings.sources:
        model_files = [file for model in opened.values() for file in model.files]
        check_run_outputs(settings, targets.values(), [*(o.path for o in file_origins + camera_origins), *model_files])
        check_alert_classes(settings, [model.info for model in opened.values()])
    if settings.step:  # a step may give any label, so a name that no model has is no error
        _warn_of_mistyped_classes(settings, opened.values())
    for spec in specs.values():
        camera_classes(spec.settings, settings, opened[models.version_of(spec.settings.model)].info)

    stopping = stopping or threading.Event()
    with ThreadPoolExecutor(1) as pool:  # FFmpeg opens the first file while the runtime is imported
        opening = pool.submit(Capture, files, settings, stopping) if files else None
        detector = _load_models(models, opened, settings, waits_for_builds=bool(files) and not specs)
    capture = opening.result() if opening else None
    if models.runs_model in opened:
        first_input = detector.place(capture.first_picture if capture else USUAL_PICTURE).canvas
    else:
        first_input = likeliest_input(detector)
    return RunPlan(settings, models, detector, first_input, specs, files, capture, targets if files else {}, stopping)


def _warn_of_mistyped_classes(settings: RunSettings, models: Iterable[Model]) -> None:
    of_areas = [name for owner in (settings, *settings.cameras) for name in owner.area_classes]
    of_alerts = [name for rule in settings.alerts for name in rule.classes or ()]
    warn_of_mistyped_classes(of_areas + of_alerts, [name for model in models for name in model.info.names])


def _open_models(
    models: CameraModels, specs: dict[str, CameraSpec], has_other_sources: bool
) -> dict[ModelVersion, Model]:
    """Open each model that the run starts with. The run's own comes first, and is left out if no source uses it."""
    versions = [models.version_of(spec.settings.model) for spec in specs.values()]
    if has_other_sources or models.runs_model in versions:
        versions.insert(0, models.runs_model)
    opened = {version: model_for(models.settings_for(version)) for version in dict.fromkeys(versions)}
    for model in opened.values():
        require_detector(model)
    return opened


def _load_models(
    models: CameraModels, opened: dict[ModelVersion, Model], settings: RunSettings, waits_for_builds: bool
) -> PictureDetector:
    """Give `models` a detector for each opened model, and return the first."""
    detectors = []
    for version, model in opened.items():
        if version == models.runs_model:
            check_named_classes(settings, settings, model.info)
            lowest_conf = min((camera.conf for camera in settings.cameras if camera.conf is not None), default=1)
            detectors.append(make_detector(settings, False, model, lowest_conf, waits_for_builds))
            models.add(version, detectors[-1])
        else:
            detectors.append(models.load(version, model))
    return detectors[0]


def check_cameras(specs: dict[str, CameraSpec], is_only_source: bool) -> list[Origin]:
    """Raise `InputError` if a camera's settings cannot work, without connecting. Return each camera's `Origin`."""
    if len(specs) > MAX_CAMERAS:
        raise InputError(f"There are {len(specs)} cameras, and the limit for one run is {MAX_CAMERAS}.")
    cameras = [camera_for(spec.settings, name, spec.file_name) for name, spec in specs.items()]
    if cameras and is_only_source:
        cameras[0].streams[0].feed.check_as_only_source()
    return [camera.origin for camera in cameras]
