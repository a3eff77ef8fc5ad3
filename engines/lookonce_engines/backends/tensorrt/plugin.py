"""Describes the TensorRT back end to the registry."""

from __future__ import annotations

from typing import TYPE_CHECKING

from typing_extensions import override

from lookonce_engines.backends import gpus
from lookonce_engines.backends.plugin import BackendPlugin, installed_version
from lookonce_engines.backends.tensorrt import library, requirements
from lookonce_engines.core.errors import LookonceError

if TYPE_CHECKING:
    from lookonce_engines.backends.backend import Backend, Preferences
    from lookonce_engines.models.model import Model


class TensorRtPlugin(BackendPlugin):
    """Offers TensorRT on NVIDIA GPUs.

    `--backend auto` tries TensorRT even if it is not installed, so that the log says how to install it.
    """

    name = "tensorrt"
    title = "TensorRT"
    automatic_devices = ("cuda",)
    runs_engine_files = True

    @override
    def open(self, model: Model, preferences: Preferences) -> Backend:
        gpu = requirements.usable_gpu(preferences.device, _wanted_by(model, preferences))
        from lookonce_engines.backends.tensorrt.backend import EngineFileBackend, TensorRtBackend

        if model.engine_file:
            return EngineFileBackend(model, preferences, gpu, model.engine_file)
        return TensorRtBackend(model, preferences, gpu)

    @override
    def device_to_check(self, model: Model, preferences: Preferences) -> str | None:
        if preferences.device in ("cpu", "mps") or not requirements.is_usable_on_any_gpu():
            return None
        return preferences.device

    @override
    def versions(self) -> dict[str, str]:
        try:
            version = library.version() if library.installed_module() else "none"
        except LookonceError as error:
            version = str(error)
        return {self.title: version, "pycuda": installed_version("pycuda")}

    @override
    def advice(self) -> list[str]:
        present = gpus.driver().gpus
        obstacle = requirements.obstacle(present[0]) if present else None
        return [f"To be at its fastest, the GPU {obstacle}"] if obstacle else []


def _wanted_by(model: Model, preferences: Preferences) -> str:
    """Return what asked for TensorRT (an engine file, a device or the flag), to begin an error's message with."""
    if model.engine_file:
        return str(model.path)
    return preferences.device if preferences.backend == "auto" else "--backend tensorrt"
