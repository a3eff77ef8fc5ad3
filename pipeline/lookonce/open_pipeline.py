"""A pipeline whose cameras come and go, for a cluster's worker."""

from collections.abc import Callable, Collection, Sequence

from lookonce.camera_group import selection_for
from lookonce.cameras.camera import Camera
from lookonce.config import RunSettings
from lookonce.pipeline import Pipeline
from lookonce.video.frames import Event
from lookonce.web.view import RunView


class OpenPipeline(Pipeline):
    """It runs until it is stopped, and gives its events to `relay`. One thread at a time may change its cameras."""

    def __init__(self, settings: RunSettings, relay: Callable[[Sequence[Event]], None]) -> None:
        self._relay = relay
        super().__init__(settings)

    @property
    def view(self) -> RunView:
        return self._sinks.view

    def add(self, camera: Camera) -> None:
        self._selections[camera] = selection = selection_for(camera, self._detector.selection)
        self._detector.engines.threshold = min(self._detector.engines.threshold, selection.conf)
        self.view.add(camera)
        self._read(camera)

    def remove(self, camera: Camera) -> None:
        assert self._live
        self._live.remove_camera(camera)

    def has(self, camera: Camera) -> bool:
        """False once a removed camera has gone, and it is then forgotten."""
        if self._live and camera in self._live:
            return True
        self._selections.pop(camera, None)
        self.view.forget(camera)
        return False

    def also_retain(self, file_names: Collection[str]) -> None:
        """Old recordings of cameras that are now elsewhere must go too."""
        self._cameras.retain(file_names)
