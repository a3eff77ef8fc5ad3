"""Turns the convolutions of a float ONNX graph into int8, as QuantizeLinear and DequantizeLinear pairs."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lookonce_engines.export.depthwise import equalised
from lookonce_engines.export.int8_kernels import quantised_kernel
from lookonce_engines.models.contract import GAINS, Ranges
from lookonce_engines.models.onnx_file import copy_for_editing, drop_unused_constants, groups_of

# These only move values. Quantising ahead of them lets a convolution write bytes, and they then move bytes too.
_MOVING_OPERATORS = ("MaxPool", "Resize", "Slice", "Split", "Concat", "Identity")


def quantised_tensors(graph: onnx.GraphProto) -> list[set[str]]:
    """Return the tensors that convolutions read, in groups that must share a scale because they are joined."""
    groups: list[set[str]] = []
    for origins in _origins_of_inputs(graph).values():
        overlapping = [group for group in groups if group & origins]
        groups = [group for group in groups if not group & origins]
        groups.append(origins.union(*overlapping))
    return groups


def quantise(
    model: onnx.ModelProto, ranges: Ranges, symmetric: bool = False, spared: Collection[str] = ()
) -> onnx.ModelProto:
    """Return a copy of the model whose convolutions compute in int8.

    `symmetric` makes activations signed and without an offset, as TensorRT needs.
    A convolution stays in floats if its output is `spared` or its input has no range.
    """
    model = equalised(model, ranges)
    layer_outputs, activation_ranges = _choose_what_to_quantise(model.graph, ranges, symmetric, spared)
    result, nodes = copy_for_editing(model)
    constants = {constant.name: constant for constant in model.graph.initializer}
    for node in nodes:
        if node.op_type == "Identity" and node.input[0] in constants:  # how the exporter shares equal constants
            constants[node.output[0]] = constants[node.input[0]]
        node.input[:] = [f"{tensor}/restored" if tensor in activation_ranges else tensor for tensor in node.input]
        if node.output[0] in layer_outputs:
            kernel = constants[node.input[1]]
            node.input[1] = f"{node.output[0]}/kernel"
            _add_int8_kernel(result.graph, node.input[1], kernel)
        result.graph.node.append(node)
        for tensor in node.output:
            if tensor in activation_ranges:
                _add_quantising_pair(result.graph, tensor, activation_ranges[tensor], symmetric)
    drop_unused_constants(result.graph)
    return result


def dequantised(model: onnx.ModelProto) -> tuple[onnx.ModelProto, Ranges]:
    """Return a float copy of an int8 model, and the ranges that it was quantised with.

    The weights stay rounded. This lets an int8 file for CPUs be quantised again in TensorRT's way.
    """
    result, nodes = copy_for_editing(model)
    constants = {constant.name: numpy_helper.to_array(constant) for constant in model.graph.initializer}
    ranges: Ranges = {}
    in_floats: dict[str, str] = {}  # the float tensor that takes each quantised one's place
    for node in nodes:
        output = node.output[0]
        if node.op_type == "QuantizeLinear":
            step, zero = (float(constants[name]) for name in node.input[1:])
            ranges[node.input[0]] = (-zero * step, (255 - zero) * step)
            in_floats[output] = node.input[0]
        elif node.op_type == "DequantizeLinear" and node.input[0] in constants:
            in_floats[output] = f"{output}/float"
            kernel = constants[node.input[0]] * constants[node.input[1]][:, None, None, None]
            result.graph.initializer.append(numpy_helper.from_array(kernel, in_floats[output]))
        elif node.op_type == "DequantizeLinear":
            in_floats[output] = in_floats[node.input[0]]
        else:
            node.input[:] = [in_floats.get(tensor, tensor) for tensor in node.input]
            result.graph.node.append(node)
    drop_unused_constants(result.graph)
    return result, ranges


def _origins_of_inputs(graph: onnx.GraphProto) -> dict[str, set[str]]:
    """Return, for each input of a convolution, the tensors in which its values were computed before being moved."""
    producers = {output: node for node in graph.node for output in node.output}

    def origins(tensor: str) -> Iterator[str]:
        node = producers.get(tensor)
        if node is None or node.op_type not in _MOVING_OPERATORS:
            yield tensor
        elif node.op_type == "Concat":
            for source in node.input:
                yield from origins(source)
        else:
            yield from origins(node.input[0])

    # One filter without a bias is how YOLOv8 sums up a box's side, which must stay exact.
    single_filters = {constant.name for constant in graph.initializer if constant.dims[:1] == [1]}
    convolutions = (node for node in graph.node if node.op_type == "Conv")
    layers = [node for node in convolutions if len(node.input) > 2 or node.input[1] not in single_filters]
    return {node.input[0]: set(origins(node.input[0])) for node in layers}


def _choose_what_to_quantise(
    graph: onnx.GraphProto, ranges: Ranges, symmetric: bool, spared: Collection[str]
) -> tuple[set[str], Ranges]:
    """Return the outputs of the convolutions that go into int8, and the tensors to quantise with their ranges."""
    calibrated = {tensor for tensor in ranges if not tensor.endswith(GAINS)}
    origins = {tensor: sources for tensor, sources in _origins_of_inputs(graph).items() if sources <= calibrated}
    layers = [
        node
        for node in graph.node
        if node.op_type == "Conv" and node.input[0] in origins and node.output[0] not in spared
    ]
    if symmetric:
        # Half the levels are too few for a depthwise filter, which has no other channels to average its errors with.
        layers = [node for node in layers if groups_of(node) == 1]
        # Each pair stands right before its convolution, and TensorRT moves it ahead where it can. The origins of one
        # input share a range, so any of them will do.
        activation_ranges = {node.input[0]: ranges[min(origins[node.input[0]])] for node in layers}
    else:
        activation_ranges = {tensor: ranges[tensor] for node in layers for tensor in origins[node.input[0]]}
    return {node.output[0] for node in layers}, activation_ranges


def _add_int8_kernel(graph: onnx.GraphProto, name: str, kernel: onnx.TensorProto) -> None:
    """Add the kernel in int8, and a node that gives it back in floats under this name."""
    steps, scale = quantised_kernel(numpy_helper.to_array(kernel))
    stored = _add_constants(graph, name, steps=steps, scale=scale, zero=np.zeros(len(scale), np.int8))
    graph.node.append(helper.make_node("DequantizeLinear", stored, [name], axis=0))


def _add_quantising_pair(graph: onnx.GraphProto, tensor: str, ends: tuple[float, ...], symmetric: bool) -> None:
    """Add the nodes that round a tensor to bytes and give it back in floats, as `TENSOR/restored`."""
    least, greatest = ends
    if symmetric:
        step = max(-least, greatest, 1e-6) / 127
        scaling = _add_constants(graph, tensor, scale=np.float32(step), zero=np.int8(0))
    else:
        # Unsigned with an offset: leaky outputs are lopsided, and OpenVINO 2026.5 miscomputes signed activations.
        step = max(greatest - least, 1e-6) / 255
        scaling = _add_constants(graph, tensor, scale=np.float32(step), zero=np.uint8(round(-least / step)))
    graph.node.append(helper.make_node("QuantizeLinear", [tensor, *scaling], [f"{tensor}/bytes"]))
    graph.node.append(helper.make_node("DequantizeLinear", [f"{tensor}/bytes", *scaling], [f"{tensor}/restored"]))


def _add_constants(graph: onnx.GraphProto, prefix: str, **arrays: Any) -> list[str]:
    """Add each array as the initialiser `PREFIX/KEYWORD`, and return those names."""
    constants = [numpy_helper.from_array(np.asarray(array), f"{prefix}/{name}") for name, array in arrays.items()]
    graph.initializer.extend(constants)
    return [constant.name for constant in constants]
