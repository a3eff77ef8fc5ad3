"""Keeps a run's cameras up to date with its config file and with its page's editor, for `run` and `cluster` alike."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lookonce.runtime.base.health import reason_for
from lookonce.runtime.cameras.registry import CameraSpec
from lookonce.settings.areas import Areas
from lookonce.settings.camera import CameraOptions, CameraSettings
from lookonce.settings.schema import RunSettings
from lookonce.settings.settings_source import SettingsSource
from lookonce_engines.core.errors import InputError, LookonceError
from lookonce_engines.core.settings.setting_types import user_path
from lookonce_engines.core.text.keywords import logger_with_keywords
from lookonce_engines.inference.nms import class_numbers
from lookonce_engines.models.contract import ModelInfo

log = logger_with_keywords(__name__)

REFRESH_SECONDS = 0.5
_NEED_A_RESTART = RunSettings.model_fields.keys() - CameraOptions.model_fields.keys() - {"sources"}
_QUICK_READING_SECONDS = 0.05  # an edit that takes longer to read is applied by a later call


class _Version(NamedTuple):
    """Holds one version of the settings, and its cameras."""

    settings: RunSettings
    specs: dict[str, CameraSpec]


class FollowedCameras(ABC):
    """Holds the cameras that the settings name now. It is also the web server's `CameraConfig`.

    Any thread may change the settings. `specs` follows only when the owner next calls `refresh`.
    """

    def __init__(self, settings: RunSettings, source: SettingsSource, specs: dict[str, CameraSpec]) -> None:
        self.specs = specs
        self.problem: str | None = None
        self.config: Path | None = None if source.config is None else user_path(source.config)
        self._first_settings = settings
        self._source = source
        self._latest = _Version(settings, specs)
        self._is_refused = False  # the file has a mistake
        self._unsaved: dict[str, Areas] = {}  # drawn on the page, for cameras that no config has
        self._lock = threading.RLock()
        self._reading = threading.Thread()
        self._seen_stamp = self._file_stamp()
        self._read_stamp = self._seen_stamp

    @abstractmethod
    def _specs_in(self, settings: RunSettings) -> dict[str, CameraSpec]:
        """Return the cameras of edited settings. Raise `InputError` if they cannot join the run."""

    @abstractmethod
    def _model_of(self, camera: CameraSettings | None) -> ModelInfo:
        """Describe the model that a camera's spec names, or for None, the run's model."""

    @property
    def settings(self) -> dict[str, CameraSettings]:
        """Return each camera's settings, by its name."""
        return {name: spec.settings for name, spec in self.specs.items()}

    def refresh(self) -> bool:
        """Bring `specs` up to date with any edit, and say whether it has changed. Call this every `REFRESH_SECONDS`.

        The config file is read only once it is unchanged between two calls, so a half-saved file is never read.
        """
        stamp = self._file_stamp()
        is_settled = stamp == self._seen_stamp
        self._seen_stamp = stamp
        if is_settled and stamp != self._read_stamp and not self._reading.is_alive():
            # On a thread, since a new model may need a download or a conversion.
            self._reading = threading.Thread(target=self.catch_up, name="config", daemon=True)
            self._reading.start()
            self._reading.join(_QUICK_READING_SECONDS)
        earlier = self.specs
        self.specs = self._latest.specs
        return self.specs is not earlier and self.specs != earlier

    def catch_up(self) -> None:
        """Read the config file now, if it has been edited. A file with a mistake changes nothing."""
        with self._lock:
            stamp = self._file_stamp()
            if stamp == self._read_stamp:
                return
            self._read_stamp = stamp
            try:
                settings = self._source.read(RunSettings)
                for name, areas in self._unsaved.items():
                    settings = self._with_areas(settings, name, areas)
                self._latest = _Version(settings, self._specs_in(settings))
            except Exception as error:  # nothing that is in the file may end the run
                reason = (
                    error if isinstance(error, LookonceError) else f"The config cannot be used: {reason_for(error)}."
                )
                self._is_refused = True
                self.problem = f"{reason} The cameras stay as they were."
                log.error(self.problem)
                return
            self._is_refused = False
            self.problem = self._restart_advice(settings)
            if self.problem:
                log.warning(self.problem)

    def has_camera(self, name: str) -> bool:
        """Say whether the source of this name is a camera."""
        return name in self._latest.specs

    def options_of(self, name: str) -> CameraOptions:
        """Return the settings of a camera, or for any other name, those of the run's videos."""
        spec = self._latest.specs.get(name)
        return spec.settings if spec else self._first_settings

    def class_names(self, name: str) -> Sequence[str]:
        """Return the classes of a source's model."""
        return self._model_named(name).names

    def file_for(self, name: str) -> str | None:
        """Return the name of the config file in which a camera's areas are saved, if there is one.

        A camera from the command line has no entry in the file. If it is the only source, its areas are saved at the
        file's top level.
        """
        given = {key for key, value in self._source.given.items() if value is not None}
        has_the_top_level = len(self._latest.settings.sources) == 1 and given.isdisjoint(Areas.model_fields)
        is_saved = self.has_camera(name) and ("sources" not in given or (has_the_top_level and self._inherits(name)))
        return self.config.name if self.config and is_saved else None

    def check_areas(self, name: str, areas: Areas) -> None:
        """Raise `InputError` if a run could not start with these areas for this source."""
        model = self._model_named(name)
        if any(word.lower() == "all" and word not in model.names for word in areas.area_classes):
            raise InputError("The model has no class 'all'. For every class, leave the classes empty.")
        if not self._first_settings.step:  # a step may give any label
            class_numbers(areas.area_classes, model.names, model.tree)
        if self.has_camera(name):
            self._with_areas(self._latest.settings, name, areas).check()  # an alert rule may name a zone

    def set_areas(self, name: str, areas: Areas) -> None:
        """Put a camera's new areas into effect, and save them if it has a config file. Raises `InputError`."""
        from lookonce.settings.saving.areas import save_areas  # most runs start sooner without YAML

        with self._lock:
            self.catch_up()
            if not self.has_camera(name):
                raise InputError("This run has no camera of that name.")
            if self._is_refused:
                raise InputError(f"Mend the config file first. {self.problem}")
            self.check_areas(name, areas)
            if self.config and self.file_for(name):
                index = self._index_of(name) if self._source.given.get("sources") is None else None
                save_areas(self.config, index, self.options_of(name), areas)
                self.catch_up()
            else:
                settings = self._with_areas(self._latest.settings, name, areas)
                self._latest = _Version(settings, self._specs_in(settings))
                self._unsaved[name] = areas

    def offered_config(self) -> str:
        """Return the text of a config with the run's settings and areas, and without its secrets."""
        from lookonce.settings.saving.offered_config import offered_config

        latest = self._latest
        return offered_config(latest.settings, list(latest.specs))

    def _restart_advice(self, settings: RunSettings) -> str | None:
        first = self._first_settings
        changed = {key for key in RunSettings.model_fields if getattr(settings, key) != getattr(first, key)}
        if of_the_run := changed & _NEED_A_RESTART:
            return f"A change to `{min(of_the_run)}` needs a restart."
        has_videos = len(first.cameras) < len(first.sources)
        if has_videos and (of_sources := changed & CameraOptions.model_fields.keys()):
            return f"A change to `{min(of_sources)}` reaches only the cameras. The videos need a restart."
        return None

    def _model_named(self, name: str) -> ModelInfo:
        spec = self._latest.specs.get(name)
        return self._model_of(spec.settings if spec else None)

    def _index_of(self, name: str) -> int:
        """Return a camera's place among all the sources."""
        settings, specs = self._latest
        places = [place for place, source in enumerate(settings.sources) if isinstance(source, CameraSettings)]
        return places[list(specs).index(name)]

    def _inherits(self, name: str) -> bool:
        """Say whether a camera takes all its areas from the top level. A Python program's camera may have its own."""
        entry = self._latest.settings.sources[self._index_of(name)]
        return isinstance(entry, CameraSettings) and entry.model_fields_set.isdisjoint(Areas.model_fields)

    def _with_areas(self, settings: RunSettings, name: str, areas: Areas) -> RunSettings:
        sources = list(settings.sources)
        index = self._index_of(name)
        camera = sources[index]
        assert isinstance(camera, CameraSettings)
        sources[index] = camera.model_copy(update={kind: getattr(areas, kind) for kind in Areas.model_fields})
        return settings.model_copy(update={"sources": tuple(sources)})

    def _file_stamp(self) -> tuple[int, int, int] | None:
        """Return the config file's time, size and inode, or None if there is no such file."""
        try:
            status = self.config.stat() if self.config else None
        except OSError:
            return None
        return (status.st_mtime_ns, status.st_size, status.st_ino) if status else None
