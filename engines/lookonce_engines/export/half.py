"""Turns the layers of a float ONNX graph into fp16. Box decoding stays in fp32."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from lookonce_engines.models.onnx_file import copy_for_editing, drop_unused_constants

_WEIGHTED = ("Conv", "Gemm", "MatMul")


def in_half(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return a copy whose layers compute in fp16, with casts wherever they meet the rest."""
    result, nodes = copy_for_editing(model)
    graph = result.graph
    opset = next(entry.version for entry in model.opset_import if not entry.domain)
    constants = {constant.name: constant for constant in model.graph.initializer}
    halves = _layer_outputs(model.graph)
    converted: set[str] = set()

    def convert(tensor: str, data_type: int) -> str:
        """Return the name of a tensor's copy in another type, and add that copy to the graph the first time."""
        name = f"{tensor}/{TensorProto.DataType.Name(data_type)}"
        if name in converted:
            return name
        converted.add(name)
        if tensor in constants:  # constants are only ever wanted in fp16
            values = numpy_helper.to_array(constants[tensor]).astype(np.float16)
            graph.initializer.append(numpy_helper.from_array(values, name))
        else:
            graph.node.append(helper.make_node("Cast", [tensor], [name], to=data_type))
        return name

    for node in nodes:
        if node.output[0] not in halves:
            for index, tensor in enumerate(node.input):
                if tensor in halves and node.op_type != "Shape":
                    node.input[index] = convert(tensor, TensorProto.FLOAT)
        elif node.op_type == "Cast":
            node.attribute[0].i = TensorProto.FLOAT16
        else:
            for index, tensor in enumerate(node.input):
                if tensor and tensor not in halves and _has_the_outputs_type(node, index, opset):
                    node.input[index] = convert(tensor, TensorProto.FLOAT16)
        graph.node.append(node)
    drop_unused_constants(graph)
    return result


def _has_the_outputs_type(node: onnx.NodeProto, index: int, opset: int) -> bool:
    """Say whether ONNX ties this input's type to the output's, as it does for values but not for sizes or axes."""
    schema = onnx.defs.get_schema(node.op_type, opset)
    parameter = schema.inputs[min(index, len(schema.inputs) - 1)]  # the last may stand for many, as in Concat
    return bool(parameter.type_str == schema.outputs[0].type_str)


def _layer_outputs(graph: onnx.GraphProto) -> set[str]:
    """Return the tensors on a path from the pixels' values to the end of a layer with weights."""
    pixels = graph.input[0].name
    from_pixels = {pixels}
    for node in graph.node:
        if node.op_type not in ("Shape", "TopK") and from_pixels.intersection(node.input):
            from_pixels.update(node.output)
    to_weights: set[str] = set()
    for node in reversed(graph.node):
        # A head with many classes uses TopK to choose the inputs of its last kernel, which is part of decoding.
        if node.op_type in _WEIGHTED or (node.op_type != "TopK" and to_weights.intersection(node.output)):
            to_weights.update((*node.input, *node.output))
    return (from_pixels & to_weights) - {pixels}
