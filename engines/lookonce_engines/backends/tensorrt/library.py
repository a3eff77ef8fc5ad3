"""Finds whichever TensorRT is installed."""

import functools
import importlib
import importlib.util
from types import ModuleType
from typing import Any

from lookonce_engines.errors import InputError

HOW_TO_INSTALL = 'Run `pip install "lookonce[tensorrt]"`, or "lookonce[tensorrt-rtx]" for a GeForce or RTX card.'
_MODULES = ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings")
_OLDEST = (10, 3)


def installed_module() -> str | None:
    return next(filter(importlib.util.find_spec, _MODULES), None)


def missing_packages() -> list[str]:
    present = {"TensorRT": installed_module(), "pycuda": importlib.util.find_spec("pycuda")}
    return [name for name, found in present.items() if not found]


def is_rtx() -> bool:
    return "rtx" in (installed_module() or "")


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
