"""Prepares a network with depthwise layers for int8. Other networks are left alone.

The channels of such a network differ widely in size, so one scale does not suit them all. To equalise them, each
channel is divided by its gain, and the kernel that reads it is multiplied by the same.
"""

from collections import Counter

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lookonce_engines.core.geometry import Floats
from lookonce_engines.models.contract import GAINS, Ranges
from lookonce_engines.models.onnx_file import (
    convolutions_with_kernels,
    copy_for_editing,
    drop_unused_constants,
    groups_of,
)

_FRAGILE_BLOCKS = 3  # the first have so few channels that none can make up for another's rounding
_LEAST_PEAK = 1 / 16  # of the highest: a channel that was quiet in calibration may not always be


def fragile_inputs(graph: onnx.GraphProto) -> set[str]:
    """Return the inputs of the convolutions to leave in floats: the first blocks, and squeeze-and-excitation layers."""
    convolutions = convolutions_with_kernels(graph)
    depthwise = [index for index, (node, kernel) in enumerate(convolutions) if _is_depthwise(node, kernel)]
    if not depthwise:
        return set()
    inputs = [node.input[0] for node, _ in convolutions]
    last_fragile = depthwise[:_FRAGILE_BLOCKS][-1] + 1  # a block ends with the 1x1 layer after its depthwise one
    return set(inputs[: last_fragile + 1]) | _inside_channel_gates(graph).intersection(inputs)


def equalisable_tensors(graph: onnx.GraphProto) -> dict[str, Floats]:
    """Return each tensor that only one convolution reads, with that convolution's kernel."""
    convolutions = convolutions_with_kernels(graph)
    if not any(_is_depthwise(node, kernel) for node, kernel in convolutions):
        return {}
    reader_counts = Counter(tensor for node in graph.node for tensor in node.input)
    return {
        node.input[0]: numpy_helper.to_array(kernel)
        for node, kernel in convolutions
        if reader_counts[node.input[0]] == 1 and (_is_depthwise(node, kernel) or _mixes_all_channels(node, kernel))
    }


def gains_for(peaks: Floats, kernel: Floats) -> Floats:
    """Return each channel's gain, at most 1, given its largest value (`peaks`) and the kernel that reads it.

    Each filter of a depthwise kernel has its own int8 scale, so such a kernel can absorb the channels' whole difference
    in size. For other kernels, the difference is shared equally between the channels and the kernel.
    """
    peaks = np.maximum(peaks, max(_LEAST_PEAK * peaks.max(), 1e-6))
    if kernel.shape[1] > 1:
        filter_peaks = np.abs(kernel).max(axis=(1, 2, 3), keepdims=True).clip(1e-12)
        weight_peaks = np.abs(kernel / filter_peaks).max(axis=(0, 2, 3))
        peaks = np.sqrt(peaks / weight_peaks.clip(_LEAST_PEAK))
    return np.asarray(peaks / peaks.max(), np.float32)


def equalised(model: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """Return a copy of the model with the gains in `ranges` applied. Its tensors keep their names."""
    result, nodes = copy_for_editing(model)
    graph = result.graph
    kernels = equalisable_tensors(model.graph)
    gains = {tensor: np.array(ranges[tensor + GAINS], np.float32) for tensor in kernels if tensor + GAINS in ranges}

    def add_constant(name: str, values: Floats) -> str:
        graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    for node in nodes:
        if node.op_type == "Conv" and node.input[0] in gains:
            tensor = node.input[0]
            node.input[1] = add_constant(f"{tensor}/evened kernel", _amplified(kernels[tensor], gains[tensor]))
        tensor = node.output[0]
        if tensor in gains:
            node.output[0] = f"{tensor}/uneven"
            inverse_gains = add_constant(tensor + GAINS, np.reciprocal(gains[tensor])[None, :, None, None])
            graph.node.extend([node, helper.make_node("Mul", [node.output[0], inverse_gains], [tensor])])
        else:
            graph.node.append(node)
    drop_unused_constants(graph)
    return result


def _amplified(kernel: Floats, gains: Floats) -> Floats:
    """Return the kernel with the weights that read each channel multiplied by that channel's gain."""
    if kernel.shape[1] > 1:
        return kernel * gains[None, :, None, None]
    return kernel * gains[:, None, None, None]


def _inside_channel_gates(graph: onnx.GraphProto) -> set[str]:
    """Return the tensors between a global pool and the product that scales the channels by it."""
    inside: set[str] = set()
    for node in graph.node:
        if node.op_type == "GlobalAveragePool" or (node.op_type != "Mul" and inside.intersection(node.input)):
            inside.update(node.output)
    return inside


def _is_depthwise(node: onnx.NodeProto, kernel: onnx.TensorProto) -> bool:
    groups = groups_of(node)
    return groups > 1 and kernel.dims[0] == groups and kernel.dims[1] == 1


def _mixes_all_channels(node: onnx.NodeProto, kernel: onnx.TensorProto) -> bool:
    return groups_of(node) == 1 and kernel.dims[1] > 1
