"""Finds whichever TensorRT is installed."""

import functools
import importlib
import importlib.util
from types import ModuleType
from typing import Any

from lookonce_engines.backends.gpus import Gpu
from lookonce_engines.errors import InputError

_STANDARD = 'Run `pip install "lookonce[tensorrt]"`'
HOW_TO_INSTALL = f'{_STANDARD}, or "lookonce[tensorrt-rtx]" for a GeForce or RTX card.'
_MODULES = ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings")
_OLDEST = (10, 3)


def installed_module() -> str | None:
    return next(filter(importlib.util.find_spec, _MODULES), None)


def is_rtx() -> bool:
    return "rtx" in (installed_module() or "")


def obstacle(gpu: Gpu) -> str | None:
    """Why TensorRT cannot run there. TensorRT-RTX would build for any GPU, and then refuse its own engine."""
    present = {"TensorRT": installed_module(), "pycuda": importlib.util.find_spec("pycuda")}
    if missing := [name for name, found in present.items() if not found]:
        return f"needs {' and '.join(missing)}. {HOW_TO_INSTALL}"
    if is_rtx():
        named = [int(name[2:]) for name in dir(tensorrt().ComputeCapability) if name.startswith("SM")]
        if (capability := int(gpu.capability.replace(".", ""))) not in named and capability < max(named):
            return f"needs standard TensorRT, since TensorRT-RTX does not run on {gpu.name}. {_STANDARD}."
    return None


def imported(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except (ImportError, OSError) as error:
        raise InputError(f"{name} is installed but does not load: {error}. Mend it, or use --device cpu.") from None


@functools.cache
def tensorrt() -> Any:
    if (name := installed_module()) is None:
        raise InputError(f"TensorRT is not installed. {HOW_TO_INSTALL}")
    trt = imported(name)
    if not is_rtx() and tuple(map(int, trt.__version__.split(".")[:2])) < _OLDEST:
        raise InputError(f"TensorRT {trt.__version__} is too old: 10.3 is the first that works. Or use --device cpu.")
    return trt


def version() -> str:
    return f"{'TensorRT-RTX' if is_rtx() else 'TensorRT'} {tensorrt().__version__}"


@functools.cache
def logger() -> Any:
    """TensorRT keeps using the first that it is given, so there is one, which is never freed."""
    trt = tensorrt()
    return trt.Logger(trt.Logger.ERROR)
