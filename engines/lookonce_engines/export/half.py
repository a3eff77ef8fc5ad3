"""Turns the layers of a float ONNX graph into fp16. Box decoding stays in fp32."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from lookonce_engines.export.onnx_file import drop_unused_constants, edited_copy

_WEIGHTED = ("Conv", "Gemm", "MatMul")


def in_half(model: onnx.ModelProto) -> onnx.ModelProto:
    result, nodes = edited_copy(model)
    graph, opset = result.graph, next(entry.version for entry in model.opset_import if not entry.domain)
    constants = {constant.name: constant for constant in model.graph.initializer}
    halves = _layer_outputs(model.graph)
    converted: set[str] = set()

    def twin(tensor: str, kind: int) -> str:
        name = f"{tensor}/{TensorProto.DataType.Name(kind)}"
        if name not in converted and tensor in constants:
            values = numpy_helper.to_array(constants[tensor]).astype(np.float16)
            graph.initializer.append(numpy_helper.from_array(values, name))
        elif name not in converted:
            graph.node.append(helper.make_node("Cast", [tensor], [name], to=kind))
        converted.add(name)
        return name

    for node in nodes:
        if node.output[0] not in halves:
            if node.op_type != "Shape":
                node.input[:] = [twin(t, TensorProto.FLOAT) if t in halves else t for t in node.input]
        elif node.op_type == "Cast":
            node.attribute[0].i = TensorProto.FLOAT16
        else:
            schema = onnx.defs.get_schema(node.op_type, opset)
            for place, tensor in enumerate(node.input):
                formal = schema.inputs[min(place, len(schema.inputs) - 1)]
                if tensor and tensor not in halves and formal.type_str == schema.outputs[0].type_str:
                    node.input[place] = twin(tensor, TensorProto.FLOAT16)
        graph.node.append(node)
    drop_unused_constants(graph)
    return result


def _layer_outputs(graph: onnx.GraphProto) -> set[str]:
    """The tensors on a path from the pixels' values to the end of a layer with weights."""
    from_pixels, to_weights = {graph.input[0].name}, set[str]()
    for node in graph.node:
        if node.op_type not in ("Shape", "TopK") and from_pixels.intersection(node.input):
            from_pixels.update(node.output)
    for node in reversed(graph.node):
        # A wide head chooses the inputs of its last kernel, which is part of decoding.
        if node.op_type in _WEIGHTED or (node.op_type != "TopK" and to_weights.intersection(node.output)):
            to_weights.update((*node.input, *node.output))
    return (from_pixels & to_weights) - {graph.input[0].name}
