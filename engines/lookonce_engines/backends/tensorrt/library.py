"""Finds and imports whichever TensorRT is installed.

Modules are imported through importlib, since TensorRT's module has several names, and none of these packages is
installed where mypy runs.
"""

import functools
import importlib
import importlib.util
from types import ModuleType
from typing import Any

from lookonce_engines.backends import gpus
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.installing import install_tensorrt

_MODULES = ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings")  # the first that is installed is used
_OLDEST_RELEASE = (10, 3)


def installed_module() -> str | None:
    """Return the name of TensorRT's module without importing it, or None if there is none."""
    return next(filter(importlib.util.find_spec, _MODULES), None)


def is_rtx() -> bool:
    """Say whether the TensorRT that is used is TensorRT-RTX."""
    return "rtx" in (installed_module() or "")


def imported(name: str) -> ModuleType:
    """Import an installed module, and turn any failure into a message for the user."""
    try:
        return importlib.import_module(name)
    except Exception as error:  # a package runs whatever it likes on import
        raise InputError(f"{name} is installed but does not load: {error}. Mend it, or use --device cpu.") from None


@functools.cache
def tensorrt() -> Any:
    """Return TensorRT's module. Raise `InputError` if it is missing, broken or too old."""
    name = installed_module()
    if name is None:
        raise InputError(f"TensorRT is not installed. {install_tensorrt(gpus.driver().cuda_major)}")
    trt = imported(name)
    if not is_rtx() and release_of(trt) < _OLDEST_RELEASE:
        raise InputError(f"TensorRT {trt.__version__} is too old: 10.3 is the first that works. Or use --device cpu.")
    return trt


def release_of(trt: Any) -> tuple[int, ...]:
    """Return the major and the minor version of TensorRT's module."""
    return tuple(map(int, trt.__version__.split(".")[:2]))


def version() -> str:
    """Return the product's name and version, such as "TensorRT 10.3.0"."""
    return f"{'TensorRT-RTX' if is_rtx() else 'TensorRT'} {tensorrt().__version__}"


@functools.cache
def logger() -> Any:
    """Return this process's TensorRT logger. It is never freed, because TensorRT keeps using the first it is given."""
    trt = tensorrt()
    return trt.Logger(trt.Logger.ERROR)
