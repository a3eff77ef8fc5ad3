"""A model's ONNX file in the forms that TensorRT takes. Runs in the building process."""

from collections.abc import Sequence
from pathlib import Path

import onnx

from lookonce_engines.backends.gpus import Gpu
from lookonce_engines.backends.openvino.calibration import ranges_for
from lookonce_engines.backends.tensorrt.builder import build
from lookonce_engines.core.geometry import Size
from lookonce_engines.export import onnx_file
from lookonce_engines.export.half import in_half
from lookonce_engines.export.quantise import dequantised, quantise
from lookonce_engines.models.contract import ModelInfo, Precision


def typed_onnx(source: Path, info: ModelInfo, precision: Precision, pictures: Sequence[Path] = ()) -> onnx.ModelProto:
    model = onnx_file.load(source)
    if precision != "int8":
        return in_half(model) if precision == "fp16" else model
    model, ranges = dequantised(model) if info.precision == "int8" else (model, ranges_for(model, info, pictures))
    return quantise(model, ranges, symmetric=True)


def build_plan(
    source: Path,
    info: ModelInfo,
    precision: Precision,
    pictures: Sequence[Path],
    size: Size,
    capacity: int,
    gpu: Gpu | None,
    timings: Path,
) -> bytes:
    model = onnx_file.specialised(typed_onnx(source, info, precision, pictures), size, capacity, any_batch=True)
    return build(model.SerializeToString(), gpu, timings)
