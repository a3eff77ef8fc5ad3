"""int8 for Winograd's plan, which wins on CPUs whose int8 products are not even twice as fast as their floats."""

from collections import Counter

import onnx

from lookonce_engines.backends.engine import Plan
from lookonce_engines.backends.openvino.winograd import LEAST_CHANNELS
from lookonce_engines.export.onnx_file import edited_copy
from lookonce_engines.export.quantise import quantise
from lookonce_engines.models.contract import Ranges

_VECTOR_BYTES = 32


def quantised_around_winograd(model: onnx.ModelProto, plan: Plan, ranges: Ranges) -> onnx.ModelProto:
    """The back end quantises the layers that it transforms. Heads in floats win back the accuracy that those lose."""
    return quantise(_pooling_first(model), ranges, spared=winograd_layers(model, plan) | _last_layers(model.graph))


def winograd_layers(model: onnx.ModelProto, plan: Plan) -> set[str]:
    """The outputs of the convolutions that the plan may transform."""
    kernels = {constant.name: list(constant.dims) for constant in model.graph.initializer}

    def suits(node: onnx.NodeProto) -> bool:
        shape, settings = kernels.get(node.input[1], []), (s for s in node.attribute if s.name != "kernel_shape")
        is_plain = shape[2:] == [3, 3] and all(setting.i <= 1 and set(setting.ints) <= {1} for setting in settings)
        return is_plain and (plan.precision != "int8" or min(shape[:2]) >= LEAST_CHANNELS)

    return {node.output[0] for node in model.graph.node if node.op_type == "Conv" and suits(node)}


def _last_layers(graph: onnx.GraphProto) -> set[str]:
    """The outputs of the convolutions that feed no other. One without a bias is YOLOv8's sum over a box's side."""
    feeding, last = set[str](), set[str]()
    for node in reversed(graph.node):
        feeds, is_layer = not feeding.isdisjoint(node.output), node.op_type == "Conv" and len(node.input) > 2
        if is_layer and not feeds:
            last.add(node.output[0])
        if is_layer or feeds:
            feeding.update(node.input)
    return last


def _pooling_first(model: onnx.ModelProto) -> onnx.ModelProto:
    """A pool over fewer bytes than a vector holds is slow. Ahead of a rising activation it gives the same in floats."""
    result, nodes = edited_copy(model)
    makers, readers = {node.output[0]: node for node in nodes}, Counter(name for node in nodes for name in node.input)
    narrow = {constant.name for constant in model.graph.initializer if 0 < sum(constant.dims[:1]) < _VECTOR_BYTES}
    for pool in (node for node in nodes if node.op_type == "MaxPool" and readers[node.input[0]] == 1):
        activation = makers.get(pool.input[0], pool)
        layer = makers.get(activation.input[0], pool)
        if activation.op_type in ("LeakyRelu", "Relu") and layer.op_type == "Conv" and layer.input[1] in narrow:
            # The activation's output keeps its name, since its range is known by that.
            pooled, plain = f"{layer.output[0]}/pooled", onnx.helper.make_node("Identity", pool.input, pool.output)
            early = onnx.NodeProto(op_type="MaxPool", input=layer.output, output=[pooled], attribute=pool.attribute)
            activation.input[0] = pooled
            pool.CopyFrom(plain)
            makers[pooled] = early
    for node in nodes:
        result.graph.node.extend(filter(None, (node, makers.get(f"{node.output[0]}/pooled"))))
    return result
