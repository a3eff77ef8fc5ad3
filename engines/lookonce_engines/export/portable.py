"""Writes a model as one file that needs nothing beside it."""

from dataclasses import replace
from pathlib import Path

from lookonce_engines.backends.checked import reference_for
from lookonce_engines.backends.gpus import driver
from lookonce_engines.backends.openvino.supplier import OpenVinoSupplier
from lookonce_engines.backends.registry import gpu_for_tensorrt
from lookonce_engines.backends.supplier import Preferences
from lookonce_engines.backends.tensorrt import engine_file, library
from lookonce_engines.backends.tensorrt.supplier import TensorRtSupplier
from lookonce_engines.core.files import write_atomically
from lookonce_engines.export.building import portable_onnx
from lookonce_engines.models.contract import ModelInfo
from lookonce_engines.models.model import Model


def write_onnx(model: Model, path: Path, preferences: Preferences) -> ModelInfo:
    """With `auto` the file keeps float weights, and each machine that runs it chooses for itself."""
    info = replace(model.info, precision=model.precision_for(preferences.precision))
    source, ranges = model.onnx(), None
    if info.precision == "int8" or preferences.calibrate is not None:  # calibrated, and checked against fp32
        ranges = OpenVinoSupplier(model, preferences._replace(precision="int8")).tuning.ranges
    _write(path, portable_onnx(source, info, ranges))
    return info


def write_engine(model: Model, path: Path, preferences: Preferences) -> ModelInfo:
    """It has one input size, so `fit` becomes `letterbox`."""
    size, needs_no_gpu = model.info.size, library.is_rtx() and preferences.device == "auto" and not driver().gpus
    purpose = "Building for this machine's GPU" if library.is_rtx() else "Without TensorRT-RTX, building an engine"
    gpu = None if needs_no_gpu else gpu_for_tensorrt(preferences, purpose)
    supplier = TensorRtSupplier(model, preferences, gpu)
    reference, capacity = reference_for(model, size).to_bytes(), engine_file.capacity_for(model.info)
    if gpu:
        supplier.load(size, capacity)  # the check, which may also change the precision
    resize = "letterbox" if model.info.resize == "fit" else model.info.resize
    info = replace(model.info, resize=resize, fixed_size=True, precision=supplier.plan.precision, calibration=None)
    plan = supplier.plan_file(size, capacity).read_bytes()
    _write(path, engine_file.engine_file_bytes(info, supplier.built_for, plan, reference))
    return info


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
