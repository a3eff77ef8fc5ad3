"""What --backend and --device come to on this machine. Only the chosen runtime is imported."""

import importlib.util
from collections.abc import Callable
from functools import partial

from lookonce_engines.backends.backend import Backend, Preferences
from lookonce_engines.backends.fallback import FallbackBackend, Unavailable
from lookonce_engines.backends.gpus import Gpu, driver
from lookonce_engines.backends.tensorrt import library
from lookonce_engines.core import forking
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.installing import INSTALL_TORCH
from lookonce_engines.models.model import Model


def open_backend(model: Model, preferences: Preferences) -> Backend:
    """Return the supplier of the back end that was named, or with `auto` of the fastest that works."""
    forking.claim_runtimes()
    backend = preferences.backend
    if model.engine_file:
        if backend not in ("auto", "tensorrt"):
            raise InputError(f"{model.path} is a TensorRT engine, which {backend} cannot run. Use the original model.")
        from lookonce_engines.backends.tensorrt.backend import EngineFileBackend

        return EngineFileBackend(model, preferences, gpu_for_tensorrt(preferences, str(model.path)), model.engine_file)
    match backend:
        case "tensorrt":
            return _tensorrt(model, preferences, "--backend tensorrt")
        case "torch":
            return _torch(model, preferences)
        case "openvino":
            return _openvino(model, preferences)
    return _automatic(model, preferences)


def gpu_for_tensorrt(preferences: Preferences, wanted_by: str) -> Gpu:
    """The driver is asked first: without one, TensorRT's runtime crashes the process."""
    gpu = driver().gpu(preferences.device, wanted_by)
    if obstacle := library.obstacle(gpu):
        raise Unavailable(f"{wanted_by} {obstacle}")
    return gpu


def obstacle_to_torch(model: Model) -> str | None:
    """Return why PyTorch cannot run this model on any device, or None."""
    if not model.graph:
        return f"{model.path} has no Darknet weights"
    if importlib.util.find_spec("torch") is None:
        return f"PyTorch is not installed. {INSTALL_TORCH}"
    return None


def _automatic(model: Model, preferences: Preferences) -> Backend:
    device = preferences.device
    if device == "mps":
        return _torch(model, preferences)
    if device == "cpu" or (device == "auto" and not driver().gpus):
        return _openvino(model, preferences)
    gpu = driver().gpu(device, f"--device {device}")
    on_gpu = preferences._replace(device=gpu.device)
    options: dict[str, Callable[[], Backend]] = {"TensorRT": partial(_tensorrt, model, on_gpu, gpu.device)}
    if model.precision_for(preferences.precision) in ("auto", "fp16", "fp32") and not obstacle_to_torch(model):
        options["PyTorch"] = partial(_torch, model, on_gpu)
    if device == "auto":  # a device that was named is never replaced
        options["OpenVINO"] = partial(_openvino, model, preferences)
    return FallbackBackend(options, gpu.name)


def _tensorrt(model: Model, preferences: Preferences, wanted_by: str) -> Backend:
    gpu = gpu_for_tensorrt(preferences, wanted_by)
    from lookonce_engines.backends.tensorrt.backend import TensorRtBackend

    return TensorRtBackend(model, preferences, gpu)


def _torch(model: Model, preferences: Preferences) -> Backend:
    if obstacle := obstacle_to_torch(model):
        raise InputError(f"--backend torch cannot be used: {obstacle}.")
    from lookonce_engines.backends.torch.backend import TorchBackend

    return TorchBackend(model, preferences)


def _openvino(model: Model, preferences: Preferences) -> Backend:
    if preferences.device not in ("auto", "cpu"):
        raise InputError(f"OpenVINO runs on the CPU here, and not on {preferences.device}. Leave out --backend.")
    from lookonce_engines.backends.openvino.backend import OpenVinoBackend

    return OpenVinoBackend(model, preferences)
