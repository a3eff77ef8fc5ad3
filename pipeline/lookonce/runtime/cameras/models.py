"""Loads the cameras' own models, shares each among the cameras that name it, and frees it when they have left."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lookonce.runtime.models import make_detector, settings_for_model
from lookonce.settings.schema import RunSettings
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import USUAL_PICTURE
from lookonce_engines.inference.background import BackgroundBuilder
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.nms import class_numbers
from lookonce_engines.inference.pool import EnginePool
from lookonce_engines.models.contract import ModelInfo
from lookonce_engines.models.model import Model


class ModelVersion(NamedTuple):
    """Identifies a model's file by its real path and its time of change, so that a replaced file counts as new."""

    path: Path
    changed_at: int | None  # None for a zoo name

    @classmethod
    def of(cls, path: Path) -> "ModelVersion":
        """Return the version of the model that this path or name stands for now."""
        with suppress(OSError):
            if path.is_file():
                return cls(path.resolve(), path.stat().st_mtime_ns)
        return cls(path, None)


def likeliest_input(detector: PictureDetector) -> Size:
    """Return the input size that a camera's own model will probably need, before the camera has sent a picture.

    An input that is not square was chosen for that camera's shape. A wrong guess would double the model's memory.
    """
    size = detector.engines.size
    return detector.place(USUAL_PICTURE).canvas if size.width == size.height else size


def labels_in(models: Iterable[ModelInfo], classes: Sequence[str]) -> set[str]:
    """Return the labels that the user's class names stand for in any of the models, leaving out unknown names."""
    labels = set()
    for info in models:
        for name in classes:
            with suppress(InputError):
                labels |= {info.names[number] for number in class_numbers([name], info.names, info.tree)}
    return labels


def check_alert_classes(settings: RunSettings, models: Sequence[ModelInfo]) -> None:
    """Raise `InputError` if an alert rule names a class that none of the models has, unless a `step` may give it."""
    for rule in () if settings.step else settings.alerts:
        for name in rule.classes or ():
            if not labels_in(models, [name]):
                class_numbers([name], models[0].names, models[0].tree)  # raises the error, with a suggestion


class CameraModels:
    """Keeps one detector for each model that a run's sources use. The run's own model, once loaded, stays."""

    def __init__(self, settings: RunSettings) -> None:
        self._settings = settings
        self.runs_model = ModelVersion.of(settings.model)
        self._detectors: dict[ModelVersion, PictureDetector] = {}
        self._cameras: Counter[ModelVersion] = Counter()  # how many cameras name each model
        self._refusals: dict[ModelVersion, str] = {}
        self._labels: dict[tuple[str, ...], set[str]] = {}  # by the class names that they were asked for with
        self._builder = BackgroundBuilder(
            self._load_in_background, describe=lambda version: f"The engine of {version.path}"
        )
        self._truncated_by_freed = 0
        self._lock = threading.Lock()
        self.fetch: Callable[[Path], Path] = lambda path: path  # gives the local file of a camera's `model`

    @property
    def pools(self) -> list[EnginePool]:
        """Return the engines of every loaded model."""
        with self._lock:
            return [detector.engines for detector in self._detectors.values()]

    @property
    def problem(self) -> str | None:
        """Return the reason why some engine cannot be built in the background, or None."""
        problems = [self._builder.problem, *(pool.problem for pool in self.pools)]
        return next(filter(None, problems), None)

    @property
    def truncated(self) -> int:
        """Return how many pictures had their weakest candidates left out, also by models that have been freed."""
        with self._lock:
            return self._truncated_by_freed + sum(each.engines.truncated for each in self._detectors.values())

    def version_of(self, model: Path | None) -> ModelVersion:
        """Return the version of a camera's `model`, where None stands for the run's."""
        return self.runs_model if model is None else ModelVersion.of(model)

    def expect(self, models: Iterable[Path | None]) -> None:
        """Note the `model` of each camera that the run should have."""
        self._cameras = Counter(map(self.version_of, models))

    def settings_for(self, version: ModelVersion) -> RunSettings:
        """Return the settings with which this model is opened and run."""
        if version == self.runs_model:
            return self._settings
        return settings_for_model(self._settings, self.fetch(version.path))

    def add(self, version: ModelVersion, detector: PictureDetector) -> None:
        """Keep a detector, for the cameras with this model."""
        with self._lock:
            self._detectors[version] = detector
            for classes, labels in self._labels.items():
                labels |= labels_in([detector.engines.model.info], classes)

    def load(self, version: ModelVersion, model: Model | None = None) -> PictureDetector:
        """Load a camera's model and its first engine, which may take a build, and return its detector."""
        # An engine's memory grows with the number of pictures that it can run at once, and one camera needs only one.
        one_at_a_time = self._cameras[version] <= 1
        detector = make_detector(self.settings_for(version), one_at_a_time, model, waits_for_builds=False)
        detector.engines.load(likeliest_input(detector))
        self.add(version, detector)
        return detector

    def find(self, model: Path | None) -> PictureDetector | None:
        """Return the detector for a camera's `model`, or None while that is being loaded in the background.

        Raises `InputError` once the load has shown that the model cannot be used.
        """
        version = self.version_of(model)
        with self._lock:
            if reason := self._refusals.pop(version, None):
                raise InputError(reason)
            detector = self._detectors.get(version)
        if detector is None:
            self._builder.request(version)
        return detector

    def free_unused(self, in_use: Collection[EnginePool], awaited: Iterable[Path | None]) -> None:
        """Free each model whose engines are not `in_use`, unless it is the run's or a camera has `awaited` it."""
        kept = {self.runs_model, *map(self.version_of, awaited)}
        with self._lock:
            self._refusals = {version: reason for version, reason in self._refusals.items() if version in kept}
            unused = [key for key, each in self._detectors.items() if key not in kept and each.engines not in in_use]
            freed = [self._detectors.pop(version) for version in unused]
            self._truncated_by_freed += sum(detector.engines.truncated for detector in freed)
        for detector in freed:
            detector.engines.close()

    def labels_for(self, classes: Sequence[str]) -> set[str]:
        """Return the labels that class names stand for in the run's models. The set grows when another is loaded."""
        with self._lock:
            models = [detector.engines.model.info for detector in self._detectors.values()]
            labels = labels_in(models, classes) | set(classes if self._settings.step else ())
            return self._labels.setdefault(tuple(classes), labels)

    def close(self) -> None:
        """Abandon any load that is under way, and free every engine."""
        self._builder.close()
        for pool in self.pools:
            pool.close()

    def _load_in_background(self, version: ModelVersion) -> None:
        with self._lock:
            if version in self._detectors:  # it was asked for again just as its load ended
                return
        try:
            self.load(version)
        except InputError as error:  # any other error may pass, so the builder tries again later
            with self._lock:
                self._refusals[version] = str(error)
