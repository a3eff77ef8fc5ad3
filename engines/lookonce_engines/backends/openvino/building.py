"""The steps that turn a model's ONNX file into something to keep. They run in the building process."""

from pathlib import Path

import numpy as np
import onnx

from lookonce_engines.backends.checks.reference import Reference
from lookonce_engines.backends.engine import Plan
from lookonce_engines.backends.openvino.engine import OpenVinoEngine, compile_onnx
from lookonce_engines.backends.openvino.without_vnni import quantised_around_winograd
from lookonce_engines.core.geometry import Size
from lookonce_engines.export import onnx_file
from lookonce_engines.export.generated_pictures import CHECK_SEEDS, generated_inputs
from lookonce_engines.export.quantise import quantise
from lookonce_engines.models.contract import Ranges

_REFERENCE_CAPACITY = 256


def build_engine(
    model: onnx.ModelProto, plan: Plan, ranges: Ranges | None, size: Size, capacity: int
) -> OpenVinoEngine:
    if plan.precision == "int8" and ranges:
        model = quantised_around_winograd(model, plan, ranges) if plan.method == "winograd" else quantise(model, ranges)
    return OpenVinoEngine(compile_onnx(onnx_file.specialised(model, size, capacity).SerializeToString(), plan))


def engine_bytes(source: Path, plan: Plan, ranges: Ranges | None, size: Size, capacity: int) -> bytes:
    return build_engine(onnx_file.load(source), plan, ranges, size, capacity).to_bytes()


def reference_bytes(source: Path, size: Size, channels: int) -> bytes:
    model = onnx_file.specialised(onnx_file.load(source), size, _REFERENCE_CAPACITY)
    network = compile_onnx(model.SerializeToString(), Plan("fp32"), low_latency=True)
    inputs = generated_inputs(size, channels, CHECK_SEEDS)
    return Reference(np.stack(inputs), np.concatenate([network(pixels[None])[0] for pixels in inputs])).to_bytes()
