"""Checks a run's settings against its files, its cameras and its model, before any thread starts."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from lookonce.media.frames import Origin
from lookonce.media.hardware import hardware_decoder
from lookonce.runtime.cameras.registry import CameraSpec, camera_specs, selection_for
from lookonce.runtime.models import make_detector, model_for
from lookonce.runtime.outputs.checks import check_run_outputs, recording_targets
from lookonce.runtime.stages.capture import Capture
from lookonce.settings.output_paths import is_a_folder, warn_of_idle_settings
from lookonce.settings.schema import RunSettings
from lookonce.sources.cameras.camera import MAX_CAMERAS, Camera
from lookonce.sources.files.base import FileSource
from lookonce.sources.files.finding import find_sources
from lookonce_engines.core.errors import InputError
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import Selection, class_numbers


@dataclass(frozen=True)
class RunPlan:
    """Holds what a run starts from: its checked settings, its detector, its sources and the paths to record to."""

    settings: RunSettings
    detector: PictureDetector
    cameras: dict[str, CameraSpec]  # those that it starts with
    files: Sequence[FileSource]
    capture: Capture | None
    recordings: dict[Origin, Path]  # where each file's annotated copy goes
    stopping: threading.Event  # set to end the reading

    @property
    def is_live(self) -> bool:
        """Say whether the run is for cameras. One without any source is, and waits for them."""
        return bool(self.cameras) or not self.files


def plan_run(settings: RunSettings) -> RunPlan:
    """Check the settings, open the model and the first file, and return all that a `Run` needs to start.

    Raises `InputError` for whatever cannot work.
    """
    specs = camera_specs(settings.cameras, settings)
    camera_origins = _check_cameras(specs, is_only_source=len(settings.sources) == 1)
    if settings.sources:
        warn_of_idle_settings(settings)
    names = [source for source in settings.sources if isinstance(source, str)]
    files = find_sources(names, settings.record, settings.show, hardware_decoder(settings.decoder))
    file_origins = [origin for source in files for origin in source.origins]
    targets = {}
    if settings.record:  # a camera's segments are not among these
        targets = recording_targets(
            settings.record, file_origins + ([] if is_a_folder(settings.record) else camera_origins)
        )
    model = model_for(settings)
    if settings.sources:
        check_run_outputs(settings, targets.values(), [*(o.path for o in file_origins + camera_origins), *model.files])

    stopping = threading.Event()
    lowest_conf = min((spec.settings.conf for spec in specs.values() if spec.settings.conf is not None), default=1)
    with ThreadPoolExecutor(1) as pool:  # FFmpeg opens the first file while the runtime is imported
        opening = pool.submit(Capture, files, settings, stopping) if files else None
        detector = make_detector(settings, False, model, lowest_conf, waits_for_builds=bool(files) and not specs)
    capture = opening.result() if opening else None
    class_numbers(settings.area_classes, detector.selection.names, detector.selection.tree)
    for rule in settings.alerts:
        labels_for(detector.selection, rule.classes or ())
    for spec in specs.values():
        selection_for(spec.settings, detector.selection)
    return RunPlan(settings, detector, specs, files, capture, targets if files else {}, stopping)


def labels_for(selection: Selection, classes: Sequence[str]) -> set[str]:
    """Return the model's labels that the user's class names stand for. Raise `InputError` for an unknown class."""
    return {selection.names[number] for number in class_numbers(classes, selection.names, selection.tree)}


def _check_cameras(specs: dict[str, CameraSpec], is_only_source: bool) -> list[Origin]:
    """Raise `InputError` if a camera's settings cannot work, without connecting. Return each camera's `Origin`."""
    if len(specs) > MAX_CAMERAS:
        raise InputError(f"There are {len(specs)} cameras, and the limit for one run is {MAX_CAMERAS}.")
    cameras = [Camera(spec.settings, name, spec.file_name) for name, spec in specs.items()]
    if cameras and is_only_source:
        cameras[0].feed.check_as_only_source()
    return [camera.origin for camera in cameras]
