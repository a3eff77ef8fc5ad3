"""Measures the range of each tensor that int8 quantises, by running the float network.

Every back end with int8 uses this calibration.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from lookonce_engines.backends.engine import Plan
from lookonce_engines.backends.openvino.engine import compile_onnx
from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.core.pixels import stretched
from lookonce_engines.export.depthwise import equalisable_tensors, fragile_inputs, gains_for
from lookonce_engines.export.quantise import quantised_tensors
from lookonce_engines.models.contract import GAINS, ModelInfo, Ranges
from lookonce_engines.models.generated_pictures import CALIBRATION_SEEDS, generated_inputs
from lookonce_engines.models.onnx_file import specialised

# A tensor's range is its mean extremes times a headroom, which grows between these fractions of the network's depth.
# Early layers see edges, which generated pictures have at full contrast, and suffer most from coarse steps. Late layers
# see objects, which excite them about twice as much as generated shapes do, and suffer most from clipping.
_DEPTHS = (0.1, 0.7)
_HEADROOM_OVER_GENERATED = (0.8, 2.2)
_HEADROOM_OVER_PHOTOS = (1.0, 1.5)

_GAIN_DECIMALS = 4  # the gains are stored as JSON in a model's file


def ranges_for(model: onnx.ModelProto, info: ModelInfo, pictures: Sequence[Path]) -> Ranges:
    """Return the value range of each tensor that int8 quantises.

    The ranges are measured on the user's `pictures` if there are any. Otherwise they are those stored in the model's
    `info`, or else are measured on synthetic pictures.
    """
    if pictures:
        inputs = [stretched(read_picture(path), info.size, info.channels) for path in pictures]
        return calibrate(model, inputs, generated=False)
    if info.calibration:
        return info.calibration
    return calibrate(model, generated_inputs(info.size, info.channels, CALIBRATION_SEEDS), generated=True)


def calibrate(model: onnx.ModelProto, inputs: Sequence[Pixels], generated: bool) -> Ranges:
    """Run the float network on the `inputs`, and return the value range of each tensor that int8 quantises.

    `generated` says that the inputs are synthetic pictures and not photographs, which changes the ranges' headroom.
    """
    height, width, _ = inputs[0].shape
    probe = specialised(model, Size(width, height))
    # In depthwise networks, fragile tensors stay in floats and others get a gain for each channel. Generated pictures
    # leave too many channels near zero for that.
    fragile = set() if generated else fragile_inputs(model.graph)
    equalisable = {} if generated else equalisable_tensors(model.graph)
    groups = [group for group in quantised_tensors(probe.graph) if group.isdisjoint(fragile)]
    if not groups:
        return {}
    extremes = _measure_extremes(probe, sorted(set().union(*groups)), inputs)
    depths = _relative_depths(probe.graph)

    ranges: Ranges = {}
    for tensor, kernel in equalisable.items():
        if {tensor} in groups and depths[tensor] > 0:
            peaks = np.abs(extremes[tensor]).max(axis=(0, 1))
            gains = gains_for(peaks, kernel).round(_GAIN_DECIMALS)
            ranges[tensor + GAINS] = tuple(round(gain, _GAIN_DECIMALS) for gain in gains.tolist())
            extremes[tensor] /= gains

    headrooms = _HEADROOM_OVER_GENERATED if generated else _HEADROOM_OVER_PHOTOS
    for group in groups:
        ends = [0.0]  # convolutions pad with zero, so the range must include it
        for tensor in group:
            ends += _typical_range(extremes[tensor], np.interp(depths[tensor], _DEPTHS, headrooms))
        shared = (min(ends), max(ends))
        if all(depths[tensor] == 0 for tensor in group):
            shared = _range_of_the_picture(*shared)
        ranges |= dict.fromkeys(sorted(group), shared)
    return ranges


def _measure_extremes(probe: onnx.ModelProto, tensors: list[str], inputs: Sequence[Pixels]) -> dict[str, Floats]:
    """Return each tensor's least and greatest values on the `inputs`, as an array of (pictures, 2, channels).

    `probe` is a copy of the network that may be changed: its outputs are replaced by the `tensors`.
    """
    del probe.graph.output[:]
    probe.graph.output.extend(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in tensors)
    request = compile_onnx(probe.SerializeToString(), Plan("fp32"), low_latency=True).create_infer_request()
    extremes: dict[str, list[tuple[Floats, Floats]]] = {tensor: [] for tensor in tensors}
    for pixels in inputs:
        outputs = request.infer([pixels[None]], share_outputs=True).values()
        for tensor, values in zip(tensors, outputs, strict=True):
            extremes[tensor].append((values.min(axis=(0, 2, 3)), values.max(axis=(0, 2, 3))))
    return {tensor: np.array(pairs) for tensor, pairs in extremes.items()}


def _typical_range(extremes: Floats, headroom: np.float64) -> tuple[float, float]:
    """Return a tensor's least and greatest value, each averaged over the pictures and multiplied by `headroom`.

    `extremes` has the tensor's least and greatest values as (pictures, 2, channels).
    """
    least = extremes[:, 0].min(axis=1).mean()
    greatest = extremes[:, 1].max(axis=1).mean()
    return float(headroom * least), float(headroom * greatest)


def _range_of_the_picture(least: float, greatest: float) -> tuple[float, float]:
    """Widen the measured range of the network's input to its whole scale, from 0 or -1 up to 1 or 255.

    The 256 levels of int8 then match the 256 levels of a pixel, so nothing is lost.
    """
    return (-1.0 if least < 0 else 0.0), (255.0 if greatest > 2 else 1.0)


def _relative_depths(graph: onnx.GraphProto) -> dict[str, float]:
    """Return each tensor's depth, from 0 to 1: the most convolutions on a path to it, over the most on any path."""
    depths: dict[str, int] = {}
    for node in graph.node:
        depth = max((depths.get(tensor, 0) for tensor in node.input), default=0)
        if node.op_type == "Conv":
            depth += 1
        depths |= dict.fromkeys(node.output, depth)
    deepest = max(depths.values())
    return {tensor: depth / deepest for tensor, depth in depths.items()}
