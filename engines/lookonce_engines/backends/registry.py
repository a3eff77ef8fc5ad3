"""Lists the back ends, and turns --backend and --device into one of them. Only the chosen runtime is imported."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Literal

from lookonce_engines.backends import gpus
from lookonce_engines.backends.openvino.plugin import OpenVinoPlugin
from lookonce_engines.backends.plugin import BackendPlugin
from lookonce_engines.backends.tensorrt.plugin import TensorRtPlugin
from lookonce_engines.backends.torch.plugin import TorchPlugin
from lookonce_engines.core.concurrency import forking
from lookonce_engines.core.errors import InputError

# A new back end is added here and nowhere else. Of those that serve a kind of device, `auto` prefers the earlier.
PLUGINS: list[BackendPlugin] = [TensorRtPlugin(), OpenVinoPlugin(), TorchPlugin()]

BACKEND_CHOICES = ("auto", *(plugin.name for plugin in PLUGINS))

if TYPE_CHECKING:
    from lookonce_engines.backends.backend import Backend, Preferences
    from lookonce_engines.models.model import Model

    BackendChoice = str  # mypy cannot follow a Literal that is computed
else:
    BackendChoice = Literal[BACKEND_CHOICES]


def open_backend(model: Model, preferences: Preferences) -> Backend:
    """Open the back end that `preferences` names for this model, or with `auto` the fastest that works."""
    forking.claim_runtimes()
    if plugin := required_plugin(model, preferences):
        if model.engine_file and not plugin.runs_engine_files:
            raise InputError(
                f"{model.path} is a TensorRT engine, which {plugin.name} cannot run. Use the original model."
            )
        return plugin.open(model, preferences)
    device = preferences.device
    if device == "auto" and not gpus.driver().gpus:
        device = "cpu"
    if device in ("cpu", "mps"):
        return _first_suitable(device, model, preferences).open(model, preferences)
    return _open_on_gpu(model, preferences)


def required_plugin(model: Model, preferences: Preferences) -> BackendPlugin | None:
    """Return the back end that the user named or that an engine file needs, or None if the choice is open."""
    if preferences.backend != "auto":
        return next(plugin for plugin in PLUGINS if plugin.name == preferences.backend)
    if model.engine_file:
        return next(plugin for plugin in PLUGINS if plugin.runs_engine_files)
    return None


def _open_on_gpu(model: Model, preferences: Preferences) -> Backend:
    """Return a back end that tries each GPU back end in turn, and last the CPU's unless the user named a device."""
    from lookonce_engines.backends.fallback import FallbackBackend

    gpu = gpus.driver().gpu(preferences.device, f"--device {preferences.device}")
    on_gpu = preferences._replace(device=gpu.device)
    openers = {
        plugin.title: partial(plugin.open, model, on_gpu) for plugin in _serving("cuda") if plugin.suits(model, on_gpu)
    }
    if preferences.device == "auto":  # a device that was named is never replaced
        plugin = _first_suitable("cpu", model, preferences)
        openers[plugin.title] = partial(plugin.open, model, preferences._replace(device="cpu"))
    return FallbackBackend(openers, gpu.name)


def _first_suitable(device_kind: str, model: Model, preferences: Preferences) -> BackendPlugin:
    """Return the plugin of the first back end for this kind of device that suits the model and the preferences.

    If none suits, return the last plugin, whose `open` will raise an error with the reason.
    """
    plugins = _serving(device_kind)
    return next((plugin for plugin in plugins if plugin.suits(model, preferences)), plugins[-1])


def _serving(device_kind: str) -> list[BackendPlugin]:
    return [plugin for plugin in PLUGINS if device_kind in plugin.automatic_devices]
