"""What this machine has, what it lacks, and whether each back end on it gives the right boxes."""

import importlib.metadata
import platform
from collections.abc import Iterator
from typing import NamedTuple

import psutil

from lookonce.media.hardware import nvenc_takes, working_decoders
from lookonce.runtime.machine import CORES
from lookonce.sources.cameras.protocols.webcam import webcams
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.reference import reference_for
from lookonce_engines.backends.gpus import driver
from lookonce_engines.backends.openvino.cpu import cpu_name, cpu_plans
from lookonce_engines.backends.registry import obstacle_to_torch, open_backend
from lookonce_engines.backends.tensorrt import library
from lookonce_engines.core.errors import LookonceError, summary_of
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.installing import INSTALL_TORCH, torch_for_this_gpu
from lookonce_engines.models.contract import BackendChoice
from lookonce_engines.models.model import Model

_PACKAGES = {"OpenVINO": "openvino", "PyTorch": "torch", "pycuda": "pycuda", "PyAV": "av"}


class BackendCheck(NamedTuple):
    backend: str
    device: str = ""
    precision: str = ""
    boxes: float | None = None  # the differences from the reference, from 0 to 1
    scores: float | None = None
    problem: str | None = None


def facts() -> dict[str, str]:
    cuda = driver()
    precisions = ", ".join(dict.fromkeys(plan.precision for plan in cpu_plans()))
    gpus = [f"{g.device} {g.name}, {g.megabytes} MB, compute capability {g.capability}" for g in cuda.gpus]
    major, minor = divmod(cuda.cuda_version // 10, 100)
    return {
        "System": f"{platform.system()} {platform.machine()}, Python {platform.python_version()}",
        "CPU": f"{cpu_name()}, {CORES} cores; computes in {precisions}",
        "Memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB",
        "GPU": "; ".join(gpus) or f"none: {cuda.problem}",
        "Driver": f"NVIDIA, for CUDA up to {major}.{minor}" if major else "none",
        "TensorRT": _tensorrt_version(),
        **{name: _version(package) for name, package in _PACKAGES.items()},
        "Decoders": ", ".join([*working_decoders(), "cpu"]),
        "Encoders": "NVENC, x264" if nvenc_takes(Size(1280, 720)) else "x264",
        "Webcams": ", ".join(webcams()) or "none",
    }


def advice() -> Iterator[str]:
    cuda = driver()
    if cuda.gpus and (obstacle := library.obstacle(cuda.gpus[0])):
        yield f"To be at its fastest, the GPU {obstacle}"
    if not cuda.gpus:
        yield "If this machine has an NVIDIA GPU, install or mend its driver. `nvidia-smi` must list it."
    if _version("torch") == "none":
        yield f"Training and Darknet weights need PyTorch. {INSTALL_TORCH}."
    elif cuda.gpus and "cuda:0" not in _torch_devices():
        yield f"This PyTorch cannot use the GPU. {torch_for_this_gpu()}"


def trials(model: Model, preferences: Preferences) -> Iterator[BackendCheck]:
    """Each runs as `lookonce run` would, with these preferences but for the back end."""
    for backend in _backends(model, preferences):
        try:
            yield _trial(model, preferences._replace(backend=backend, device=_device_for(backend, preferences)))
        except Exception as error:  # a broken runtime raises what it likes, and the others must still be tried
            yield BackendCheck(backend, problem=str(error) if isinstance(error, LookonceError) else summary_of(error))


def _backends(model: Model, preferences: Preferences) -> list[BackendChoice]:
    if preferences.backend != "auto" or model.engine_file:
        return ["tensorrt" if preferences.backend == "auto" else preferences.backend]
    usable: dict[BackendChoice, object] = {
        "tensorrt": preferences.device not in ("cpu", "mps") and not all(map(library.obstacle, driver().gpus)),
        "openvino": True,
        "torch": not obstacle_to_torch(model) and preferences.precision in ("auto", "fp32", "fp16"),
    }
    return [backend for backend, is_usable in usable.items() if is_usable]


def _device_for(backend: BackendChoice, preferences: Preferences) -> str:
    """--device binds a back end that was named, and those that have that device."""
    if preferences.backend != "auto" or backend == "tensorrt":
        return preferences.device
    return preferences.device if backend == "torch" and preferences.device in _torch_devices() else "auto"


def _torch_devices() -> list[str]:
    try:
        from lookonce_engines.nn.devices import devices
    except (ImportError, OSError):  # its trial says why
        return []
    return devices()


def _trial(model: Model, preferences: Preferences) -> BackendCheck:
    supplier, size = open_backend(model, preferences), model.info.size
    difference = reference_for(model, size).compare(supplier.load(size, supplier.capacities[0]))
    precision = supplier.plan.precision
    agrees = difference.suits("fp32") if precision == "fp32" else difference.is_tolerable
    problem = None if agrees else f"It disagrees with the reference: {difference}."
    return BackendCheck(supplier.name, supplier.device, precision, *difference, problem)


def _version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "none"


def _tensorrt_version() -> str:
    try:
        return library.version() if library.installed_module() else "none"
    except LookonceError as error:
        return str(error)
