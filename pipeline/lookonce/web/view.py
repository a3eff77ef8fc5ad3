"""What the web server shows: one run's sources, or a cluster's."""

import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

from lookonce.area_settings import Areas
from lookonce.cameras.camera import Camera
from lookonce.video.drawing import annotated, as_jpeg
from lookonce.video.frames import Frame, Item
from lookonce_engines.geometry import Size

_PREVIEW = Size(640, 640)


class View(Protocol):
    """The server calls these on threads of its own."""

    def sources(self) -> dict[str, dict[str, Any]]:
        """By name: `state`, the counts `results` and `inferred`, `idle` seconds since a result, and perhaps more."""

    def areas(self, name: str) -> Areas: ...

    def previews(self, names: Collection[str]) -> dict[str, bytes]:
        """JPEG files, of those that have a picture."""


@dataclass(slots=True)
class _Newest:
    frame: Frame
    at: float
    results: int = 0
    inferred: int = 0
    preview: tuple[int, bytes] = (0, b"")  # with the count of results that it was made at


class RunView:
    """It only holds on to each source's newest frame, until somebody asks for a preview."""

    def __init__(self, areas_of_files: Areas) -> None:
        self._cameras, self._areas_of_files = dict[str, Camera](), areas_of_files
        self._newest: dict[object, _Newest] = {}

    def add(self, camera: Camera) -> None:
        self._cameras = self._cameras | {str(camera): camera}

    def forget(self, camera: Camera) -> None:
        self._cameras = {name: each for name, each in self._cameras.items() if each is not camera}
        self._newest.pop(camera, None)

    def observe(self, item: Item) -> None:
        if not isinstance(item, Frame):
            self._newest.pop(item.source, None)
            return
        if (newest := self._newest.get(item.source)) is None:
            newest = self._newest[item.source] = _Newest(item, 0)
        newest.frame, newest.at = item, time.monotonic()
        newest.results, newest.inferred = newest.results + 1, newest.inferred + item.measured

    def sources(self) -> dict[str, dict[str, Any]]:
        now, sources = time.monotonic(), dict[str, dict[str, Any]]()
        for name, camera in self._cameras.items():
            sources[name] = {"state": camera.state, "results": 0, **camera.counts, "idle": now - camera.changed_at}
        for name, newest in self._by_name().items():
            own = sources.setdefault(name, {"state": "up", "idle": now - newest.at})
            own.update(results=newest.results, inferred=newest.inferred, idle=min(own["idle"], now - newest.at))
        return sources

    def areas(self, name: str) -> Areas:
        return self._cameras[name].settings if name in self._cameras else self._areas_of_files

    def previews(self, names: Collection[str]) -> dict[str, bytes]:
        previews = {}
        for name, newest in self._by_name().items():
            if name in names:
                if newest.preview[0] != (results := newest.results):
                    frame = newest.frame
                    newest.preview = results, as_jpeg(annotated(frame.picture, frame.overlay, _PREVIEW), quality=75)
                previews[name] = newest.preview[1]
        return previews

    def _by_name(self) -> dict[str, _Newest]:
        """A folder of pictures is one source."""
        return {str(source).encode(errors="replace").decode(): newest for source, newest in self._newest.copy().items()}
