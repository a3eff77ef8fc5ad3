"""Checks the card, the driver and the packages before TensorRT is used, since it may crash on unsuitable ones."""

import importlib.util

from lookonce_engines.backends import gpus
from lookonce_engines.backends.gpus import Gpu
from lookonce_engines.backends.plugin import Unavailable, installed_version
from lookonce_engines.backends.tensorrt import library
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.installing import install_tensorrt, toolkit_for_pycuda

# From TensorRT's prerequisites and support matrix.
_OLDEST_CUDA = 12
_FIRST_DRIVERS = {12: 535, 13: 580}  # for each major version of CUDA
_TURING = 75  # compute capability 7.5
_VOLTA = 70
_LAST_RELEASE_FOR_VOLTA = (10, 4)


def usable_gpu(device: str, wanted_by: str) -> Gpu:
    """Return the GPU that `device` names, or raise `InputError` if there is none or TensorRT cannot run on it.

    `wanted_by` says what needs the GPU, such as "--backend tensorrt", and begins the error's message.
    """
    gpu = gpus.driver().gpu(device, wanted_by)  # asked first: without a driver, TensorRT's runtime crashes the process
    if problem := obstacle(gpu):
        raise Unavailable(f"{wanted_by} {problem}")
    return gpu


def is_usable_on_any_gpu() -> bool:
    """Say whether TensorRT can run on at least one of this machine's GPUs."""
    return any(obstacle(gpu) is None for gpu in gpus.driver().gpus)


def obstacle(gpu: Gpu) -> str | None:
    """Return why TensorRT cannot run on this GPU, or None if it can.

    The text begins with "needs", and the caller puts a subject in front of it.
    """
    try:
        return _unsuitable_card(gpu) or _unsuitable_driver() or _missing_packages() or _unsuitable_for_rtx(gpu)
    except InputError as error:
        return f"needs a TensorRT that works. {error}"


def _unsuitable_card(gpu: Gpu) -> str | None:
    capability = _capability(gpu)
    if capability >= _TURING or (capability >= _VOLTA and _supports_volta()):
        return None
    return f"needs a card of compute capability 7.5 or more for TensorRT, and {gpu.name} has {gpu.capability}."


def _supports_volta() -> bool:
    if not library.installed_module() or library.is_rtx():
        return False
    return library.release_of(library.tensorrt()) <= _LAST_RELEASE_FOR_VOLTA


def _unsuitable_driver() -> str | None:
    needed = _cuda_of_the_wheels() or _OLDEST_CUDA
    supported = gpus.driver().cuda_major
    if supported >= needed:
        return None
    problem = f"needs driver {_FIRST_DRIVERS[needed]} or later for CUDA {needed}, and this one has CUDA {supported}."
    if supported < _OLDEST_CUDA:
        return f"{problem} Update the driver."
    return f"{problem} Update it, or uninstall TensorRT's cu{needed} packages. {install_tensorrt(supported)}"


def _missing_packages() -> str | None:
    present = {"TensorRT": library.installed_module(), "pycuda": importlib.util.find_spec("pycuda")}
    missing = [name for name, found in present.items() if not found]
    if not missing:
        return None
    toolkit = toolkit_for_pycuda() if "pycuda" in missing else ""
    return f"needs {' and '.join(missing)}. {install_tensorrt(gpus.driver().cuda_major)}{toolkit}"


def _unsuitable_for_rtx(gpu: Gpu) -> str | None:
    """Return a reason if TensorRT-RTX is in use and does not support this GPU, and otherwise None.

    TensorRT-RTX would build for such a GPU, and then refuse its own engine.
    """
    if not library.is_rtx():
        return None
    names = dir(library.tensorrt().ComputeCapability)
    listed = [int(name.removeprefix("SM")) for name in names if name.startswith("SM")]
    if _capability(gpu) in listed or _capability(gpu) > max(listed):
        return None
    advice = install_tensorrt(gpus.driver().cuda_major, suggests_rtx=False)
    return f"needs standard TensorRT, since TensorRT-RTX does not run on {gpu.name}. {advice}"


def _cuda_of_the_wheels() -> int | None:
    """Return the oldest major version of CUDA for which pip has installed TensorRT's libraries.

    Return None if pip has installed none, as when TensorRT comes from a system package.
    """
    product = "tensorrt-rtx" if library.is_rtx() else "tensorrt"
    for major in sorted(_FIRST_DRIVERS):
        if installed_version(f"{product}-cu{major}-libs") != "none":
            return major
    return None


def _capability(gpu: Gpu) -> int:
    return int(gpu.capability.replace(".", ""))
