"""Prepares an ONNX graph to run in int8 with Winograd's method.

That combination is the fastest on CPUs without the VNNI instructions, whose int8 products are not even twice as fast as
their float products.
"""

from collections import Counter

import onnx
from onnx import helper

from lookonce_engines.backends.openvino.winograd.layers import LEAST_CHANNELS_AMONG_INT8, is_plain_3x3, narrower_side
from lookonce_engines.export.quantise import quantise
from lookonce_engines.models.contract import Precision, Ranges
from lookonce_engines.models.onnx_file import attributes_of, convolutions_with_kernels, copy_for_editing

_VECTOR_BYTES = 32  # of an AVX2 register


def quantised_around_winograd(model: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """Quantise the network to int8, except for its heads and the layers that `apply_winograd` will rewrite.

    `apply_winograd` quantises those layers itself. Keeping the heads in floats wins back the accuracy that they lose.
    """
    spared = winograd_layers(model, "int8") | _head_layers(model.graph)
    return quantise(_pool_before_activating(model), ranges, spared=spared)


def winograd_layers(model: onnx.ModelProto, precision: Precision) -> set[str]:
    """Return the output names of the convolutions that Winograd's method may compute in a network of this precision."""
    least_channels = LEAST_CHANNELS_AMONG_INT8 if precision == "int8" else 1
    return {
        node.output[0]
        for node, kernel in convolutions_with_kernels(model.graph)
        if _can_rewrite(node, list(kernel.dims)) and narrower_side(kernel.dims) >= least_channels
    }


def _can_rewrite(convolution: onnx.NodeProto, kernel_shape: list[int]) -> bool:
    settings = attributes_of(convolution)
    keeps_size = settings.get("auto_pad", b"").startswith(b"SAME")
    pads = [1] * 4 if keeps_size else settings.get("pads", [0] * 4)
    strides = settings.get("strides", [1, 1])
    dilations = settings.get("dilations", [1, 1])
    return is_plain_3x3(kernel_shape, strides, dilations, pads, settings.get("group", 1))


def _head_layers(graph: onnx.GraphProto) -> set[str]:
    """Return the output names of the network's last convolutions, which no later convolution depends on."""
    feeding_a_layer: set[str] = set()
    heads = set()
    for node in reversed(graph.node):
        # A convolution without a bias is no layer, but YOLOv8's sum over a box's side.
        is_layer = node.op_type == "Conv" and len(node.input) > 2
        feeds_a_layer = not feeding_a_layer.isdisjoint(node.output)
        if is_layer and not feeds_a_layer:
            heads.add(node.output[0])
        if is_layer or feeds_a_layer:
            feeding_a_layer.update(node.input)
    return heads


def _pool_before_activating(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy of the model in which layers with few filters are max-pooled before their activation.

    Pooling int8 values is slow when a pixel's channels do not fill a vector register. Ahead of the activation the pool
    works on floats, and gives the same result, since the activation never decreases.
    """
    result, nodes = copy_for_editing(model)
    early_pools = {}  # by the output of the convolution that each now follows
    for convolution, activation, pool in _narrow_pooled_layers(model.graph, nodes):
        pooled = f"{convolution.output[0]}/pooled"
        early_pools[convolution.output[0]] = onnx.NodeProto(
            op_type="MaxPool", input=convolution.output, output=[pooled], attribute=pool.attribute
        )
        activation.input[0] = pooled
        # The old pool passes its input on, so that the activation's output keeps the name that its range is known by.
        pool.CopyFrom(helper.make_node("Identity", pool.input, pool.output))
    for node in nodes:
        result.graph.node.append(node)
        if node.output[0] in early_pools:
            result.graph.node.append(early_pools[node.output[0]])
    return result


def _narrow_pooled_layers(
    graph: onnx.GraphProto, nodes: list[onnx.NodeProto]
) -> list[tuple[onnx.NodeProto, onnx.NodeProto, onnx.NodeProto]]:
    """Find each chain of a convolution with few filters, a ReLU or leaky ReLU, and a max pool.

    The pool must be the only node that reads the activation's output.
    """
    narrow = {node.output[0] for node, kernel in convolutions_with_kernels(graph) if kernel.dims[0] < _VECTOR_BYTES}
    producers = {node.output[0]: node for node in nodes}
    reader_counts = Counter(tensor for node in nodes for tensor in node.input)
    found = []
    for pool in nodes:
        if pool.op_type != "MaxPool" or reader_counts[pool.input[0]] != 1:
            continue
        activation = producers.get(pool.input[0])
        if activation is not None and activation.op_type in ("LeakyRelu", "Relu") and activation.input[0] in narrow:
            found.append((producers[activation.input[0]], activation, pool))
    return found
