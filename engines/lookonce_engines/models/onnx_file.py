"""Reads and edits lookonce's ONNX files, without torch."""

import copy
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.contract import CAPACITY, METADATA_KEY, ModelInfo


def load(path: Path) -> onnx.ModelProto:
    """Read an ONNX file, but no weights that it keeps in other files."""
    try:
        return onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        raise InputError(f"{path} is not an ONNX file, or it was cut short.") from None


def with_info(model: onnx.ModelProto, info: ModelInfo) -> onnx.ModelProto:
    """Store `info` in the model's metadata, and return the model. Other entries stay: one may state its licence."""
    others = {entry.key: entry.value for entry in model.metadata_props}
    helper.set_model_props(model, others | {METADATA_KEY: info.to_json()})
    return model


def specialised(
    model: onnx.ModelProto, size: Size, capacity: int | None = None, any_batch: bool = False
) -> onnx.ModelProto:
    """Return a copy for one input size and capacity, so that a runtime can work out every shape when it builds.

    The copy takes one picture at a time, unless `any_batch` is set.
    """
    result = copy.deepcopy(model)
    batch, height, width, _ = result.graph.input[0].type.tensor_type.shape.dim
    height.dim_value = size.height
    width.dim_value = size.width
    if not any_batch:
        batch.dim_value = 1
    for constant in result.graph.initializer:
        if constant.name == CAPACITY and capacity is not None:
            constant.CopyFrom(numpy_helper.from_array(np.array(capacity, np.int64), CAPACITY))
    return result


def copy_for_editing(model: onnx.ModelProto) -> tuple[onnx.ModelProto, list[onnx.NodeProto]]:
    """Return a copy of the model without its nodes, and copies of those nodes, to be changed and appended again."""
    result = copy.deepcopy(model)
    del result.graph.node[:]
    return result, [copy.deepcopy(node) for node in model.graph.node]


def drop_unused_constants(graph: onnx.GraphProto) -> None:
    """Remove the initialisers that no node reads."""
    used = {tensor for node in graph.node for tensor in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]


def convolutions_with_kernels(graph: onnx.GraphProto) -> list[tuple[onnx.NodeProto, onnx.TensorProto]]:
    """Return each convolution whose kernel is an initialiser, with that kernel."""
    constants = {constant.name: constant for constant in graph.initializer}
    return [
        (node, constants[node.input[1]]) for node in graph.node if node.op_type == "Conv" and node.input[1] in constants
    ]


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    """Return a node's attributes by their names."""
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def groups_of(convolution: onnx.NodeProto) -> int:
    """Return the number of groups into which a convolution splits its channels."""
    return int(attributes_of(convolution).get("group", 1))


def head_layers(graph: onnx.GraphProto) -> set[str]:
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
