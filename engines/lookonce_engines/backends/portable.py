"""Writes a model as one file that needs nothing beside it."""

from dataclasses import replace
from pathlib import Path

from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.openvino.backend import OpenVinoBackend
from lookonce_engines.core.files import write_atomically
from lookonce_engines.export.portable import portable_onnx
from lookonce_engines.models.contract import ModelInfo
from lookonce_engines.models.model import Model


def write_onnx(model: Model, path: Path, preferences: Preferences) -> ModelInfo:
    """With `auto` the file keeps float weights, and each machine that runs it chooses for itself."""
    info = replace(model.info, precision=model.precision_for(preferences.precision))
    source, ranges = model.onnx(), None
    if info.precision == "int8" or preferences.calibrate is not None:  # calibrated, and checked against fp32
        ranges = OpenVinoBackend(model, preferences._replace(precision="int8")).tuning.ranges
    _write(path, portable_onnx(source, info, ranges))
    return info


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, content)
