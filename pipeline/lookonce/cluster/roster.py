"""The cameras that the config lists, kept up with edits to it."""

import contextlib
import logging
from collections.abc import Callable
from pathlib import Path

from lookonce.runtime.cameras.registry import CameraSpec, camera_specs
from lookonce.settings.camera import CameraOptions, CameraSettings
from lookonce.settings.schema import RunSettings
from lookonce_engines.core.errors import InputError
from lookonce_engines.inference.nms import class_numbers
from lookonce_engines.models.contract import ModelInfo

log = logging.getLogger(__name__)


class Roster:
    def __init__(
        self, settings: RunSettings, info: ModelInfo, config: Path | None, reread: Callable[[], RunSettings]
    ) -> None:
        self._settings, self._info, self._config, self._reread = settings, info, config, reread
        self.orders = self._orders_in(settings)
        self._seen = self._applied = self._stamp()

    def refresh(self) -> bool:
        """Whether the cameras have changed. An edit counts at the second look, so a half-saved file does not."""
        before, self._seen = self._seen, self._stamp()
        if self._seen != before or self._seen == self._applied:
            return False
        self._applied = self._seen
        try:
            settings = self._reread()
            orders = self._orders_in(settings)
        except InputError as error:
            log.error(f"{error} The cameras stay as they were.")
            return False
        fixed = RunSettings.model_fields.keys() - CameraOptions.model_fields.keys() - {"sources"}
        if ignored := sorted(key for key in fixed if getattr(settings, key) != getattr(self._settings, key)):
            log.warning(f"A change to `{ignored[0]}` needs a restart.")
        has_changed, self.orders = orders != self.orders, orders
        return has_changed

    def _stamp(self) -> tuple[int, int] | None:
        with contextlib.suppress(OSError):
            if self._config:
                status = self._config.expanduser().stat()
                return status.st_mtime_ns, status.st_size
        return None

    def _orders_in(self, settings: RunSettings) -> dict[str, CameraSpec]:
        cameras = [s.with_defaults(settings) for s in settings.sources if isinstance(s, CameraSettings)]
        if not cameras or len(cameras) < len(settings.sources):
            raise InputError("A cluster takes either cameras or videos, and at least one.")
        for camera in cameras:
            if camera.address.kind == "webcam":
                raise InputError(f"{camera.address.shown} is a webcam, which cannot move between machines.")
            named_classes = (*(camera.classes or settings.classes or ()), *camera.area_classes)
            class_numbers(named_classes, self._info.names, self._info.tree)
        specs = camera_specs(cameras, settings)
        return {name: spec._replace(settings=spec.settings.starting_from(Path.cwd())) for name, spec in specs.items()}
