"""Finds whichever TensorRT is installed."""

import functools
import importlib
import importlib.metadata
import importlib.util
from types import ModuleType
from typing import Any

from lookonce_engines.backends.gpus import Gpu, driver
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.installing import install_tensorrt, toolkit_for_pycuda

_MODULES = ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings")
_OLDEST = (10, 3)
_OLDEST_CUDA = 12
_FIRST_DRIVERS = {12: 535, 13: 580}  # for each major version of CUDA, from TensorRT's prerequisites
_TURING, _VOLTA = 75, 70  # compute capabilities
_LAST_FOR_VOLTA = (10, 4)


def installed_module() -> str | None:
    return next(filter(importlib.util.find_spec, _MODULES), None)


def is_rtx() -> bool:
    return "rtx" in (installed_module() or "")


def obstacle(gpu: Gpu) -> str | None:
    """Return why TensorRT cannot run there, as the rest of a sentence, or None.

    It is asked ahead of any build, since TensorRT may crash on a driver or a card that it does not support.
    """
    try:
        return _unsuitable_card(gpu) or _unsuitable_driver() or _missing_packages() or _unsuitable_for_rtx(gpu)
    except InputError as error:
        return f"needs a TensorRT that works. {error}"


def _unsuitable_card(gpu: Gpu) -> str | None:
    capability = _capability(gpu)
    if capability >= _TURING:
        return None
    if capability >= _VOLTA and installed_module() and not is_rtx() and _release(tensorrt()) <= _LAST_FOR_VOLTA:
        return None
    return f"needs a card of compute capability 7.5 or more for TensorRT, and {gpu.name} has {gpu.capability}."


def _unsuitable_driver() -> str | None:
    needed = _cuda_of_the_wheels() or _OLDEST_CUDA
    if (supported := driver().cuda_major) >= needed:
        return None
    problem = f"needs driver {_FIRST_DRIVERS[needed]} or later for CUDA {needed}, and this one has CUDA {supported}."
    if supported < _OLDEST_CUDA:
        return f"{problem} Update the driver."
    return f"{problem} Update it, or uninstall TensorRT's cu{needed} packages. {install_tensorrt(supported)}"


def _missing_packages() -> str | None:
    present = {"TensorRT": installed_module(), "pycuda": importlib.util.find_spec("pycuda")}
    missing = [name for name, found in present.items() if not found]
    if not missing:
        return None
    toolkit = toolkit_for_pycuda() if "pycuda" in missing else ""
    return f"needs {' and '.join(missing)}. {install_tensorrt(driver().cuda_major)}{toolkit}"


def _unsuitable_for_rtx(gpu: Gpu) -> str | None:
    """TensorRT-RTX would build for any GPU, and then refuse its own engine."""
    if not is_rtx():
        return None
    named = [int(name[2:]) for name in dir(tensorrt().ComputeCapability) if name.startswith("SM")]
    if _capability(gpu) in named or _capability(gpu) > max(named):
        return None
    advice = install_tensorrt(driver().cuda_major, suggests_rtx=False)
    return f"needs standard TensorRT, since TensorRT-RTX does not run on {gpu.name}. {advice}"


def _cuda_of_the_wheels() -> int | None:
    """Return the oldest CUDA that pip has installed TensorRT's libraries for. Those of a system package give None."""
    for major in sorted(_FIRST_DRIVERS):
        name = f"{'tensorrt-rtx' if is_rtx() else 'tensorrt'}-cu{major}-libs"
        if any(importlib.metadata.distributions(name=name)):
            return major
    return None


def _capability(gpu: Gpu) -> int:
    return int(gpu.capability.replace(".", ""))


def _release(trt: Any) -> tuple[int, ...]:
    return tuple(map(int, trt.__version__.split(".")[:2]))


def imported(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except Exception as error:  # a package runs whatever it likes on import
        raise InputError(f"{name} is installed but does not load: {error}. Mend it, or use --device cpu.") from None


@functools.cache
def tensorrt() -> Any:
    if (name := installed_module()) is None:
        raise InputError(f"TensorRT is not installed. {install_tensorrt(driver().cuda_major)}")
    trt = imported(name)
    if not is_rtx() and _release(trt) < _OLDEST:
        raise InputError(f"TensorRT {trt.__version__} is too old: 10.3 is the first that works. Or use --device cpu.")
    return trt


def version() -> str:
    return f"{'TensorRT-RTX' if is_rtx() else 'TensorRT'} {tensorrt().__version__}"


@functools.cache
def logger() -> Any:
    """TensorRT keeps using the first that it is given, so there is one, which is never freed."""
    trt = tensorrt()
    return trt.Logger(trt.Logger.ERROR)
