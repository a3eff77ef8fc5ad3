"""What --backend and --device come to on this machine. Only the chosen runtime is imported."""

import importlib.util
import logging

from lookonce_engines.backends.gpus import Gpu, driver
from lookonce_engines.backends.tensorrt import library
from lookonce_engines.contract import BackendChoice
from lookonce_engines.errors import InputError
from lookonce_engines.model import Model
from lookonce_engines.suppliers.base import Preferences, Supplier

log = logging.getLogger(__name__)


def supplier_for(model: Model, preferences: Preferences) -> Supplier:
    backend = preferences.backend
    if model.engine_file:
        if backend not in ("auto", "tensorrt"):
            raise InputError(f"{model.path} is a TensorRT engine, which {backend} cannot run. Use the original model.")
        from lookonce_engines.suppliers.tensorrt import StoredSupplier

        return StoredSupplier(model, preferences, gpu_for_tensorrt(preferences, str(model.path)), model.engine_file)
    match _automatic(model, preferences) if backend == "auto" else backend:
        case "tensorrt":
            from lookonce_engines.suppliers.tensorrt import TensorRtSupplier

            return TensorRtSupplier(model, preferences, gpu_for_tensorrt(preferences, "--backend tensorrt"))
        case "torch":
            if obstacle := obstacle_to_torch(model):
                raise InputError(f"--backend torch cannot be used: {obstacle}.")
            from lookonce_engines.suppliers.pytorch import TorchSupplier

            return TorchSupplier(model, preferences)
    if preferences.device not in ("auto", "cpu"):
        raise InputError(f"OpenVINO runs on the CPU here, and not on {preferences.device}. Leave out --backend.")
    from lookonce_engines.suppliers.openvino import OpenVinoSupplier

    return OpenVinoSupplier(model, preferences)


def gpu_for_tensorrt(preferences: Preferences, wanted_by: str) -> Gpu:
    """The driver is asked first: without one, TensorRT's runtime crashes the process."""
    gpu = driver().gpu(preferences.device, wanted_by)
    if obstacle := library.obstacle(gpu):
        raise InputError(f"{wanted_by} {obstacle}")
    return gpu


def obstacle_to_torch(model: Model) -> str | None:
    if importlib.util.find_spec("torch") is None:
        return "PyTorch is not installed. Run `pip install torch`"
    return None if model.graph else f"{model.path} has no Darknet weights"


def _automatic(model: Model, preferences: Preferences) -> BackendChoice:
    device = preferences.device
    if device == "mps":
        return "torch"
    if device == "cpu" or (device == "auto" and not driver().gpus):
        return "openvino"
    gpu = driver().gpu(device, f"--device {device}")
    if not (obstacle := library.obstacle(gpu)):
        return "tensorrt"
    if model.precision_for(preferences.precision) in ("auto", "fp16", "fp32") and not obstacle_to_torch(model):
        from lookonce_engines.nn.devices import devices

        if gpu.device in devices():
            return "torch"
    if device != "auto":
        raise InputError(f"Nothing that is installed can run this on {gpu.name}. It {obstacle}")
    log.info(f"Running on the CPU, though there is a GPU ({gpu.name}). It {obstacle}")
    return "openvino"
