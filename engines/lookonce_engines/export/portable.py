"""Makes the ONNX file that `lookonce build` writes."""

from dataclasses import replace
from pathlib import Path

from lookonce_engines.export import onnx_file
from lookonce_engines.export.quantise import quantise
from lookonce_engines.models.contract import ModelInfo, Ranges


def portable_onnx(source: Path, info: ModelInfo, ranges: Ranges | None) -> bytes:
    """The file that `lookonce build` writes. Unless it is int8 itself, it carries the calibration for later."""
    model = onnx_file.load(source)
    if ranges and info.precision == "int8":
        model, info = quantise(model, ranges), replace(info, calibration=None)
    elif ranges:
        info = replace(info, calibration=ranges)
    return bytes(onnx_file.with_info(model, info).SerializeToString())
