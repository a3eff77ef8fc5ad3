"""Writes a model as a .engine file."""

from dataclasses import replace
from pathlib import Path

from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.reference import reference_for
from lookonce_engines.backends.gpus import driver
from lookonce_engines.backends.registry import gpu_for_tensorrt
from lookonce_engines.backends.tensorrt import engine_file, library
from lookonce_engines.backends.tensorrt.backend import TensorRtBackend
from lookonce_engines.core.files import write_atomically
from lookonce_engines.models.contract import ModelInfo
from lookonce_engines.models.model import Model


def write_engine(model: Model, path: Path, preferences: Preferences) -> ModelInfo:
    """It has one input size, so `fit` becomes `letterbox`."""
    size, needs_no_gpu = model.info.size, library.is_rtx() and preferences.device == "auto" and not driver().gpus
    purpose = "Building for this machine's GPU" if library.is_rtx() else "Without TensorRT-RTX, building an engine"
    gpu = None if needs_no_gpu else gpu_for_tensorrt(preferences, purpose)
    backend = TensorRtBackend(model, preferences, gpu)
    reference, capacity = reference_for(model, size).to_bytes(), engine_file.capacity_for(model.info)
    if gpu:
        backend.load(size, capacity)  # the check, which may also change the precision
    resize = "letterbox" if model.info.resize == "fit" else model.info.resize
    info = replace(model.info, resize=resize, fixed_size=True, precision=backend.plan.precision, calibration=None)
    plan = backend.plan_file(size, capacity).read_bytes()
    _write(path, engine_file.engine_file_bytes(info, backend.built_for, plan, reference))
    return info


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
