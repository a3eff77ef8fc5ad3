"""Turns the convolutions of a float ONNX graph into int8, as QuantizeLinear and DequantizeLinear pairs."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lookonce_engines.export.depthwise import evened
from lookonce_engines.export.int8_kernels import quantised_kernel
from lookonce_engines.export.onnx_file import drop_unused_constants, edited_copy
from lookonce_engines.models.contract import GAINS, Ranges

# These only move values. Quantising ahead of them lets a convolution write bytes, and they then move bytes too.
_MOVERS = ("MaxPool", "Resize", "Slice", "Split", "Concat", "Identity")


def quantised_tensors(graph: onnx.GraphProto) -> list[set[str]]:
    """The tensors that convolutions read, in groups that must share a scale because they are joined."""
    groups: list[set[str]] = []
    for group in _origins_of_inputs(graph).values():
        groups = [*(other for other in groups if not other & group), group.union(*(g for g in groups if g & group))]
    return groups


def _origins_of_inputs(graph: onnx.GraphProto) -> dict[str, set[str]]:
    """For each input of a convolution, the tensors in which its values were computed."""
    producers = {output: node for node in graph.node for output in node.output}

    def origins(tensor: str) -> Iterator[str]:
        node = producers.get(tensor)
        if node is None or node.op_type not in _MOVERS:
            yield tensor
        else:
            for source in node.input if node.op_type == "Concat" else node.input[:1]:
                yield from origins(source)

    # One filter without a bias is how YOLOv8 sums up a box's side, which must stay exact.
    single = {constant.name for constant in graph.initializer if constant.dims[:1] == [1]}
    convolutions = (node for node in graph.node if node.op_type == "Conv")
    layers = [node for node in convolutions if len(node.input) > 2 or node.input[1] not in single]
    return {node.input[0]: set(origins(node.input[0])) for node in layers}


def quantise(
    model: onnx.ModelProto, ranges: Ranges, symmetric: bool = False, spared: Collection[str] = ()
) -> onnx.ModelProto:
    """A convolution stays in floats if its output is `spared` or its input has no range. TensorRT needs `symmetric`."""
    model = evened(model, ranges)
    ranges = {tensor: ends for tensor, ends in ranges.items() if not tensor.endswith(GAINS)}
    origins = {tensor: each for tensor, each in _origins_of_inputs(model.graph).items() if each <= ranges.keys()}
    convolutions = [node for node in model.graph.node if node.op_type == "Conv" and node.input[0] in origins]
    convolutions = [node for node in convolutions if node.output[0] not in spared]
    ranges = {tensor: ranges[tensor] for node in convolutions for tensor in origins[node.input[0]]}
    if symmetric:
        # Half the levels are too few for a depthwise filter, which has no other channels to average its errors with.
        convolutions = [node for node in convolutions if helper.get_node_attr_value(node, "group") == 1]
        # Each pair stands right before its convolution, and TensorRT moves it ahead where it can.
        ranges = {node.input[0]: ranges[min(origins[node.input[0]])] for node in convolutions}
    in_bytes = {node.output[0] for node in convolutions}
    result, nodes = edited_copy(model)
    graph = result.graph
    constants = {constant.name: constant for constant in model.graph.initializer}

    def add_constants(tensor: str, **arrays: Any) -> list[str]:
        graph.initializer.extend(numpy_helper.from_array(np.asarray(a), f"{tensor}/{k}") for k, a in arrays.items())
        return [f"{tensor}/{name}" for name in arrays]

    for node in nodes:
        if node.op_type == "Identity" and node.input[0] in constants:  # how the exporter shares equal constants
            constants[node.output[0]] = constants[node.input[0]]
        node.input[:] = [f"{tensor}/restored" if tensor in ranges else tensor for tensor in node.input]
        if node.output[0] in in_bytes:
            steps, scale = quantised_kernel(numpy_helper.to_array(constants[node.input[1]]))
            node.input[1] = f"{node.output[0]}/kernel"
            stored = add_constants(node.input[1], steps=steps, scale=scale, zero=np.zeros(len(scale), np.int8))
            graph.node.append(helper.make_node("DequantizeLinear", stored, [node.input[1]], axis=0))
        graph.node.append(node)
        for tensor in filter(ranges.__contains__, node.output):
            scaling = add_constants(tensor, **_scaling(ranges[tensor], symmetric))
            graph.node.append(helper.make_node("QuantizeLinear", [tensor, *scaling], [f"{tensor}/bytes"]))
            graph.node.append(
                helper.make_node("DequantizeLinear", [f"{tensor}/bytes", *scaling], [f"{tensor}/restored"])
            )

    drop_unused_constants(graph)
    return result


def _scaling(ends: tuple[float, ...], symmetric: bool) -> dict[str, Any]:
    least, greatest = ends
    if symmetric:
        return {"scale": np.float32(max(-least, greatest, 1e-6) / 127), "zero": np.int8(0)}
    # Unsigned with an offset: leaky outputs are lopsided, and OpenVINO 2026.5 miscomputes signed activations.
    step = max(greatest - least, 1e-6) / 255
    return {"scale": np.float32(step), "zero": np.uint8(round(-least / step))}


def dequantised(model: onnx.ModelProto) -> tuple[onnx.ModelProto, Ranges]:
    """Undoes `quantise` but for its rounding, so that an int8 file can be made symmetric."""
    result, nodes = edited_copy(model)
    constants = {constant.name: numpy_helper.to_array(constant) for constant in model.graph.initializer}
    ranges: Ranges = {}
    plain: dict[str, str] = {}
    for node in nodes:
        first, output = node.input[0] if node.input else "", node.output[0]
        if node.op_type == "QuantizeLinear":
            step, zero = (float(constants[name]) for name in node.input[1:])
            ranges[first], plain[output] = (-zero * step, (255 - zero) * step), first
        elif node.op_type == "DequantizeLinear" and first in constants:
            plain[output] = f"{output}/float"
            kernel = constants[first] * constants[node.input[1]][:, None, None, None]
            result.graph.initializer.append(numpy_helper.from_array(kernel, plain[output]))
        elif node.op_type == "DequantizeLinear":
            plain[output] = plain[first]
        else:
            node.input[:] = [plain.get(tensor, tensor) for tensor in node.input]
            result.graph.node.append(node)
    drop_unused_constants(result.graph)
    return result, ranges
