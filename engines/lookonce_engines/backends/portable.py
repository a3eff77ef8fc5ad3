"""Writes a model as one self-contained ONNX file, with its weights and metadata inside."""

from dataclasses import replace
from pathlib import Path

from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.openvino.backend import OpenVinoBackend
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.export.portable import portable_onnx, write_model_file
from lookonce_engines.models.contract import ModelInfo
from lookonce_engines.models.model import Model


def write_onnx(model: Model, path: Path, preferences: Preferences) -> ModelInfo:
    """Write the model to `path` as a self-contained ONNX file, and return the description that is stored in it.

    With the precision `auto` the file keeps float weights, and each machine that runs it chooses its own precision.
    """
    info = replace(model.info, precision=model.precision_for(preferences.precision))
    source = onnx_path(model)
    ranges = None
    if info.precision == "int8" or preferences.calibrate is not None:
        # Tuning for int8 calibrates the network, and checks the outcome against fp32.
        ranges = OpenVinoBackend(model, preferences._replace(precision="int8")).tuning.ranges
    write_model_file(path, portable_onnx(source, info, ranges))
    return info
