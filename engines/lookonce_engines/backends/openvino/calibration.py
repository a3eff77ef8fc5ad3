"""Measures the range of each tensor that int8 quantises."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from lookonce_engines.backends.engine import Plan
from lookonce_engines.backends.openvino.engine import compile_onnx
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.core.pixels import stretched
from lookonce_engines.export.depthwise import evenable, fragile_inputs, gains_for
from lookonce_engines.export.generated_pictures import CALIBRATION_SEEDS, generated_inputs
from lookonce_engines.export.onnx_file import specialised
from lookonce_engines.export.quantise import quantised_tensors
from lookonce_engines.models.contract import GAINS, ModelInfo, Ranges

# A tensor's range is its mean extremes times a headroom, which grows between these fractions of the network's depth.
# Early layers see edges, which generated pictures have at full contrast, and suffer most from coarse steps. Late layers
# see objects, which excite them about twice as much as generated shapes do, and suffer most from clipping.
_DEPTHS = (0.1, 0.7)
_HEADROOM_OVER_GENERATED = (0.8, 2.2)
_HEADROOM_OVER_PHOTOS = (1.0, 1.5)


def ranges_for(model: onnx.ModelProto, info: ModelInfo, pictures: Sequence[Path]) -> Ranges:
    """The one calibration of every back end: on the user's pictures, else the model's own, else on generated ones."""
    if pictures:
        inputs = [stretched(read_picture(path), info.size, info.channels) for path in pictures]
        return calibrate(model, inputs, generated=False)
    return info.calibration or calibrate(
        model, generated_inputs(info.size, info.channels, CALIBRATION_SEEDS), generated=True
    )


def calibrate(model: onnx.ModelProto, inputs: Sequence[Pixels], generated: bool) -> Ranges:
    probe = specialised(model, Size(inputs[0].shape[1], inputs[0].shape[0]))
    # Depthwise networks get more care, but not on generated pictures, which leave too many channels quiet.
    fragile, kernels = (set(), {}) if generated else (fragile_inputs(model.graph), evenable(model.graph))
    groups = [group for group in quantised_tensors(probe.graph) if not group & fragile]
    if not groups:
        return {}
    tensors = sorted(set().union(*groups))
    del probe.graph.output[:]
    probe.graph.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in tensors)
    request = compile_onnx(probe.SerializeToString(), Plan("fp32"), low_latency=True).create_infer_request()
    by_picture = [
        [
            (values.min(axis=(0, 2, 3)), values.max(axis=(0, 2, 3)))
            for values in request.infer([pixels[None]], share_outputs=True).values()
        ]
        for pixels in inputs
    ]
    # Each is (picture, least and greatest, channel).
    extremes = {tensor: np.array(values) for tensor, values in zip(tensors, zip(*by_picture, strict=True), strict=True)}
    depths = _relative_depths(probe.graph)
    headroom = np.interp(
        [depths[name] for name in tensors], _DEPTHS, _HEADROOM_OVER_GENERATED if generated else _HEADROOM_OVER_PHOTOS
    )
    ranges: Ranges = {}
    for tensor, kernel in kernels.items():
        if {tensor} in groups and depths[tensor]:
            gains = gains_for(np.abs(extremes[tensor]).max(axis=(0, 1)), kernel).round(4)
            ranges[tensor + GAINS] = tuple(round(gain, 4) for gain in gains.tolist())
            extremes[tensor] /= gains
    typical = {
        tensor: [float(room * values[:, 0].min(axis=1).mean()), float(room * values[:, 1].max(axis=1).mean())]
        for (tensor, values), room in zip(extremes.items(), headroom, strict=True)
    }
    for group in groups:
        ends = [0.0, *(end for tensor in group for end in typical[tensor])]  # zero pads, so it must be exact
        ranges |= dict.fromkeys(sorted(group), (min(ends), max(ends)))
        if not any(depths[tensor] for tensor in group):
            # The picture itself, from 0 or -1 up to 1 or 255. With its own 256 levels nothing is lost.
            ranges |= dict.fromkeys(group, (-1.0 if min(ends) < 0 else 0.0, 255.0 if max(ends) > 2 else 1.0))
    return ranges


def _relative_depths(graph: onnx.GraphProto) -> dict[str, float]:
    """The most convolutions on a path to each tensor, as a fraction of the most on any path."""
    depths: dict[str, int] = {}
    for node in graph.node:
        depth = max((depths.get(tensor, 0) for tensor in node.input), default=0) + (node.op_type == "Conv")
        depths |= dict.fromkeys(node.output, depth)
    deepest = max(depths.values())
    return {tensor: depth / deepest for tensor, depth in depths.items()}
