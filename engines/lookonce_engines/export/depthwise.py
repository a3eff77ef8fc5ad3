"""What int8 needs in a network with depthwise layers, whose channels differ widely in size. Others are left alone.

To even them out, each is divided by its gain, and the kernel that reads it is multiplied by the same.
"""

from collections import Counter

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lookonce_engines.core.geometry import Floats
from lookonce_engines.export.onnx_file import drop_unused_constants, edited_copy
from lookonce_engines.models.contract import GAINS, Ranges

_FRAGILE_BLOCKS = 3  # the first have so few channels that none can make up for another's rounding
_LEAST_PEAK = 1 / 16  # of the highest: a channel that was quiet in calibration may not always be


def fragile_inputs(graph: onnx.GraphProto) -> set[str]:
    """Of the convolutions that are best left in floats: those of the first blocks, and of the channel gates."""
    convolutions = _convolutions(graph)
    depthwise = [place for place, (node, kernel) in enumerate(convolutions) if _is_depthwise(node, kernel)]
    if not depthwise:
        return set()
    pooled = set[str]()
    for node in graph.node:
        if node.op_type == "GlobalAveragePool" or (node.op_type != "Mul" and pooled.intersection(node.input)):
            pooled.update(node.output)
    first = convolutions[: depthwise[:_FRAGILE_BLOCKS][-1] + 2]
    return {node.input[0] for node, _ in first} | {node.input[0] for node, _ in convolutions} & pooled


def evenable(graph: onnx.GraphProto) -> dict[str, Floats]:
    """The tensors that only one convolution reads, with its kernel."""
    convolutions = _convolutions(graph)
    if not any(_is_depthwise(*each) for each in convolutions):
        return {}
    readers = Counter(tensor for node in graph.node for tensor in node.input)
    return {
        node.input[0]: numpy_helper.to_array(kernel)
        for node, kernel in convolutions
        if readers[node.input[0]] == 1 and (_is_depthwise(node, kernel) or _groups(node) == 1 < kernel.dims[1])
    }


def gains_for(peaks: Floats, kernel: Floats) -> Floats:
    """A depthwise filter has a scale of its own and takes all the unevenness. Other kernels share it half and half."""
    peaks = np.maximum(peaks, max(_LEAST_PEAK * peaks.max(), 1e-6))
    if kernel.shape[1] > 1:
        weights = np.abs(kernel / np.abs(kernel).max(axis=(1, 2, 3), keepdims=True).clip(1e-12)).max(axis=(0, 2, 3))
        peaks = np.sqrt(peaks / weights.clip(_LEAST_PEAK))
    return np.asarray(peaks / peaks.max(), np.float32)


def evened(model: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """An evened tensor keeps its name, and so its range."""
    result, nodes = edited_copy(model)
    graph = result.graph
    kernels = {tensor: kernel for tensor, kernel in evenable(model.graph).items() if tensor + GAINS in ranges}

    def constant(name: str, values: Floats) -> str:
        graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    for node in nodes:
        if node.op_type == "Conv" and (tensor := node.input[0]) in kernels:
            gains = np.array(ranges[tensor + GAINS], np.float32)[:, None, None]
            kernel = kernels[tensor] * (gains if kernels[tensor].shape[1] > 1 else gains[:, None])
            node.input[1] = constant(f"{tensor}/evened kernel", kernel)
        tensor = node.output[0]
        if tensor in kernels:
            node.output[0] = f"{tensor}/uneven"
        graph.node.append(node)
        if tensor in kernels:
            inverse = np.reciprocal(np.array(ranges[tensor + GAINS], np.float32))[None, :, None, None]
            graph.node.append(helper.make_node("Mul", [node.output[0], constant(tensor + GAINS, inverse)], [tensor]))
    drop_unused_constants(graph)
    return result


def _convolutions(graph: onnx.GraphProto) -> list[tuple[onnx.NodeProto, onnx.TensorProto]]:
    kernels = {constant.name: constant for constant in graph.initializer}
    return [
        (node, kernels[node.input[1]]) for node in graph.node if node.op_type == "Conv" and node.input[1] in kernels
    ]


def _groups(node: onnx.NodeProto) -> int:
    return int(helper.get_node_attr_value(node, "group"))


def _is_depthwise(node: onnx.NodeProto, kernel: onnx.TensorProto) -> bool:
    return _groups(node) > 1 and (_groups(node), 1) == tuple(kernel.dims[:2])
