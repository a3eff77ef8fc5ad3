"""Brings a model's ONNX file into the form that TensorRT takes. It runs in the child process that builds engines."""

from collections.abc import Sequence
from pathlib import Path

import onnx

from lookonce_engines.backends.openvino.calibration import ranges_for
from lookonce_engines.core.geometry import Size
from lookonce_engines.export.half import in_half
from lookonce_engines.export.quantise import dequantised, quantise
from lookonce_engines.models import onnx_file
from lookonce_engines.models.contract import ModelInfo, Precision


def typed_onnx(source: Path, info: ModelInfo, precision: Precision, pictures: Sequence[Path] = ()) -> onnx.ModelProto:
    """Return the network with each layer's type set for this precision. int8 is calibrated on any `pictures`."""
    model = onnx_file.load(source)
    if precision == "fp16":
        return in_half(model)
    if precision != "int8":
        return model
    if info.precision == "int8":  # it was quantised for the CPU, and TensorRT needs that done symmetrically
        model, ranges = dequantised(model)
    else:
        ranges = ranges_for(model, info, pictures)
    return quantise(model, ranges, symmetric=True)


def onnx_to_build(
    source: Path, info: ModelInfo, precision: Precision, pictures: Sequence[Path], size: Size, capacity: int
) -> bytes:
    """Return the serialised ONNX from which TensorRT builds one engine.

    Its precision, its input size and its `capacity` (the most candidates for a picture) are fixed, and only the batch
    size is dynamic. int8 is calibrated on any `pictures`.
    """
    model = typed_onnx(source, info, precision, pictures)
    return bytes(onnx_file.specialised(model, size, capacity, any_batch=True).SerializeToString())
