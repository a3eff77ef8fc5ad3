"""Shows one run's sources, pictures and health to the web server, or to a cluster's coordinator."""

import time
from collections.abc import Collection
from typing import Any

from lookonce.media.frames import Frame, Item, LiveFrame
from lookonce.media.source import Source
from lookonce.runtime.base.health import UP, Health, HealthReport
from lookonce.runtime.cameras.newest_result import NewestResult
from lookonce.runtime.cameras.registry import CameraRegistry


class RunView:
    """Gives the states and pictures of a run's sources, as `web.view.View` describes.

    It keeps each source's newest frame, and encodes a preview only when someone asks for one.
    """

    def __init__(self, cameras: CameraRegistry, health: Health) -> None:
        self._cameras = cameras
        self._health = health
        self._files: dict[Source, NewestResult] = {}

    def observe(self, item: Item) -> None:
        """Remember a file's newest result, or forget the file at its end. A camera's is kept by its `CameraReader`."""
        if not isinstance(item, Frame):
            self._files.pop(item.source, None)
        elif not (isinstance(item, LiveFrame) or item.has_failed):
            self._files.setdefault(item.source, NewestResult()).update(item)

    def sources(self) -> dict[str, dict[str, Any]]:
        """Return each source's state and counts."""
        now = time.monotonic()
        sources = {}
        for reader in self._cameras.readers:
            idle = now - max(reader.camera.changed_at, reader.newest.at)
            sources[reader.camera.name] = {**reader.counts, **reader.newest.counts, "idle": idle}
        for name, newest in self._files_by_name().items():
            sources[name] = {"state": UP, **newest.counts, "idle": now - newest.at}
        return sources

    def health(self) -> list[HealthReport]:
        """Return the health of every part of the run."""
        return self._health.reports()

    def previews(self, names: Collection[str]) -> dict[str, bytes]:
        """Return a JPEG of the newest result of each of these sources that has one."""
        newest = self._newest_by_name()
        return {name: jpeg for name in names if name in newest and (jpeg := newest[name].preview())}

    def still(self, name: str, with_boxes: bool) -> bytes:
        """Return a large JPEG of a source's newest result, or empty bytes if it has none."""
        newest = self._newest_by_name().get(name)
        return newest.still(with_boxes) if newest else b""

    def _newest_by_name(self) -> dict[str, NewestResult]:
        return self._files_by_name() | {reader.camera.name: reader.newest for reader in self._cameras.readers}

    def _files_by_name(self) -> dict[str, NewestResult]:
        """Return each file's newest result by the file's name, with any bytes that are not valid text replaced."""
        return {source.name.encode(errors="replace").decode(): newest for source, newest in self._files.copy().items()}
