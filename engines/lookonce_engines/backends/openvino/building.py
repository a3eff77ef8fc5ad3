"""Turns a model's ONNX file into an engine, or into the fp32 answers that other engines are checked against.

It runs in the child process that builds cache entries.
"""

from pathlib import Path

import numpy as np
import onnx

from lookonce_engines.backends.engine import Plan
from lookonce_engines.backends.openvino.engine import OpenVinoEngine, compile_onnx
from lookonce_engines.backends.openvino.winograd.quantising import quantised_around_winograd
from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.export.quantise import quantise
from lookonce_engines.models import onnx_file
from lookonce_engines.models.contract import Ranges
from lookonce_engines.models.generated_pictures import CHECK_SEEDS, generated_inputs

_REFERENCE_CAPACITY = 256


def build_engine(
    model: onnx.ModelProto, plan: Plan, ranges: Ranges | None, size: Size, capacity: int
) -> OpenVinoEngine:
    """Compile an engine for one input size, which returns up to `capacity` candidates for a picture.

    For an int8 `plan`, the calibrated tensor `ranges` are needed unless the model is quantised already.
    """
    if plan.precision == "int8" and ranges:
        model = quantised_around_winograd(model, ranges) if plan.method == "winograd" else quantise(model, ranges)
    return OpenVinoEngine(compile_onnx(onnx_file.specialised(model, size, capacity).SerializeToString(), plan))


def reference_answers(source: Path, size: Size, channels: int) -> tuple[Pixels, Floats]:
    """Return synthetic test pictures, and the candidates that the ONNX file `source` finds in them in plain fp32."""
    model = onnx_file.specialised(onnx_file.load(source), size, _REFERENCE_CAPACITY)
    network = compile_onnx(model.SerializeToString(), Plan("fp32"), low_latency=True)
    pictures = generated_inputs(size, channels, CHECK_SEEDS)
    rows = [network(picture[None])[0] for picture in pictures]
    return np.stack(pictures), np.concatenate(rows)
