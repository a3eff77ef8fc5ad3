"""Writes a model as one ONNX file for other machines."""

from dataclasses import replace
from pathlib import Path

from lookonce_engines.backends.base import Backend
from lookonce_engines.contract import ModelInfo, PrecisionChoice
from lookonce_engines.engines import tuned
from lookonce_engines.export.building import portable_onnx
from lookonce_engines.files import write_atomically
from lookonce_engines.model import Model


def write_onnx(
    model: Model, path: Path, backend: Backend, precision: PrecisionChoice, calibrate: Path | None
) -> ModelInfo:
    """With `auto` the file keeps float weights, and each machine that runs it chooses for itself."""
    info = replace(model.info, precision=model.precision_for(precision))
    ranges = None
    if info.precision == "int8" or calibrate is not None:
        ranges = tuned(model, backend, "int8", calibrate).ranges  # calibrated, and checked against fp32
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, portable_onnx(model.onnx(), info, ranges))
    return info
