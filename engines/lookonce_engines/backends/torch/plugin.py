"""Describes the PyTorch back end to the registry."""

from __future__ import annotations

import importlib.util
from typing import TYPE_CHECKING

from typing_extensions import override

from lookonce_engines.backends import gpus
from lookonce_engines.backends.plugin import BackendPlugin, installed_version
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.installing import INSTALL_TORCH, torch_for_this_gpu

if TYPE_CHECKING:
    from lookonce_engines.backends.backend import Backend, Preferences
    from lookonce_engines.models.model import Model


class TorchPlugin(BackendPlugin):
    """Offers PyTorch for models with Darknet weights. `auto` leaves the CPU to OpenVINO, which is faster there."""

    name = "torch"
    title = "PyTorch"
    automatic_devices = ("cuda", "mps")

    @override
    def open(self, model: Model, preferences: Preferences) -> Backend:
        if obstacle := _obstacle(model):
            raise InputError(f"--backend torch cannot be used: {obstacle}.")
        from lookonce_engines.backends.torch.backend import TorchBackend

        return TorchBackend(model, preferences)

    @override
    def suits(self, model: Model, preferences: Preferences) -> bool:
        return not _obstacle(model) and preferences.precision in ("auto", "fp16", "fp32")

    @override
    def device_to_check(self, model: Model, preferences: Preferences) -> str | None:
        if not self.suits(model, preferences):
            return None
        return preferences.device if preferences.device in _working_devices() else "auto"

    @override
    def versions(self) -> dict[str, str]:
        return {self.title: installed_version("torch")}

    @override
    def advice(self) -> list[str]:
        if installed_version("torch") == "none":
            return [f"Training and Darknet weights need PyTorch. {INSTALL_TORCH}."]
        if gpus.driver().gpus and "cuda:0" not in _working_devices():
            return [f"This PyTorch cannot use the GPU. {torch_for_this_gpu()}"]
        return []


def _obstacle(model: Model) -> str | None:
    """Return why PyTorch cannot run this model on any device, or None."""
    if not model.graph:
        return f"{model.path} has no Darknet weights"
    if importlib.util.find_spec("torch") is None:
        return f"PyTorch is not installed. {INSTALL_TORCH}"
    return None


def _working_devices() -> list[str]:
    try:
        from lookonce_engines.nn.devices import devices
    except (ImportError, OSError):  # doctor's check of this back end says why
        return []
    return devices()
