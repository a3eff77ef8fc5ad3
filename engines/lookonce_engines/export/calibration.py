"""Measures the range of each tensor that int8 quantises."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from lookonce_engines.backends.base import Plan
from lookonce_engines.backends.openvino.backend import compile_onnx
from lookonce_engines.contract import Ranges
from lookonce_engines.export.onnx_file import specialised
from lookonce_engines.export.quantise import quantised_tensors
from lookonce_engines.geometry import Pixels, Size

# Real objects excite a network more than the average calibration picture does, and clipping costs more than rounding.
_HEADROOM = 1.3


def calibrate(model: onnx.ModelProto, inputs: Sequence[Pixels]) -> Ranges:
    probe = specialised(model, Size(inputs[0].shape[1], inputs[0].shape[0]))
    groups = quantised_tensors(probe.graph)
    tensors = sorted(set().union(*groups))
    del probe.graph.output[:]
    probe.graph.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in tensors)
    request = compile_onnx(probe.SerializeToString(), Plan("fp32"), low_latency=True).create_infer_request()
    extremes = [
        [(values.min(), values.max()) for values in request.infer([pixels[None]], share_outputs=True).values()]
        for pixels in inputs
    ]
    typical = dict(zip(tensors, (_HEADROOM * np.mean(extremes, axis=0)).tolist(), strict=True))
    ranges: Ranges = {}
    for group in groups:
        ends = [0.0, *(end for tensor in group for end in typical[tensor])]  # zero pads, so it must be exact
        ranges |= dict.fromkeys(sorted(group), (min(ends), max(ends)))
    first_convolution = next(node for node in probe.graph.node if node.op_type == "Conv")
    if first_convolution.input[0] in ranges:
        ranges[first_convolution.input[0]] = (0.0, 1.0)  # the picture's own 256 levels, so nothing is lost
    return ranges
