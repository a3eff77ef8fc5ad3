"""Writes a model as one self-contained .engine file, which holds a TensorRT engine and the model's description."""

from dataclasses import replace
from pathlib import Path

from lookonce_engines.backends import gpus
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.reference import reference_for
from lookonce_engines.backends.gpus import Gpu
from lookonce_engines.backends.tensorrt import library, requirements
from lookonce_engines.backends.tensorrt.backend import TensorRtBackend
from lookonce_engines.export.portable import write_model_file
from lookonce_engines.models import engine_file
from lookonce_engines.models.contract import ModelInfo
from lookonce_engines.models.model import Model


def write_engine(model: Model, path: Path, preferences: Preferences) -> ModelInfo:
    """Write the model to `path` as a TensorRT .engine file, and return the description that is stored in it.

    The file has only one input size, so the resize mode `fit` becomes `letterbox`.
    """
    gpu = _gpu_to_build_for(preferences.device)
    backend = TensorRtBackend(model, preferences, gpu)
    size = model.info.size
    capacity = engine_file.capacity_for(model.info)
    reference = reference_for(model, size).to_bytes()
    if gpu:
        backend.load(size, capacity).close()  # loading checks the engine, which may also change the precision
    resize = "letterbox" if model.info.resize == "fit" else model.info.resize
    info = replace(model.info, resize=resize, fixed_size=True, precision=backend.plan.precision, calibration=None)
    serialised = backend.serialised_engine(size, capacity)
    write_model_file(path, engine_file.engine_file_bytes(info, backend.built_for, serialised, reference))
    return info


def _gpu_to_build_for(device: str) -> Gpu | None:
    """Return the GPU that `device` names, for which the engine is built.

    Return None if the machine has no GPU but has TensorRT-RTX, which then builds for all the cards that it supports.
    """
    if not library.is_rtx():
        return requirements.usable_gpu(device, "Without TensorRT-RTX, building an engine")
    if device == "auto" and not gpus.driver().gpus:
        return None
    return requirements.usable_gpu(device, "Building for this machine's GPU")
