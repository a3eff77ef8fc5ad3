"""Describes the OpenVINO back end to the registry."""

from __future__ import annotations

from typing import TYPE_CHECKING

from typing_extensions import override

from lookonce_engines.backends.plugin import BackendPlugin, installed_version
from lookonce_engines.core.errors import InputError

if TYPE_CHECKING:
    from lookonce_engines.backends.backend import Backend, Preferences
    from lookonce_engines.models.model import Model


class OpenVinoPlugin(BackendPlugin):
    """Offers OpenVINO on the CPU, for every model but an engine file."""

    name = "openvino"
    title = "OpenVINO"
    automatic_devices = ("cpu",)

    @override
    def open(self, model: Model, preferences: Preferences) -> Backend:
        if preferences.device not in ("auto", "cpu"):
            raise InputError(f"OpenVINO runs on the CPU here, and not on {preferences.device}. Leave out --backend.")
        from lookonce_engines.backends.openvino.backend import OpenVinoBackend

        return OpenVinoBackend(model, preferences)

    @override
    def device_to_check(self, model: Model, preferences: Preferences) -> str | None:
        return "cpu"

    @override
    def versions(self) -> dict[str, str]:
        return {self.title: installed_version("openvino")}
