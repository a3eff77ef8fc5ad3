"""Reading and editing lookonce's ONNX files. No torch."""

import copy
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.contract import CAPACITY, METADATA_KEY, ModelInfo


def load(path: Path) -> onnx.ModelProto:
    try:
        return onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        raise InputError(f"{path} is not an ONNX file, or it was cut short.") from None


def with_info(model: onnx.ModelProto, info: ModelInfo) -> onnx.ModelProto:
    """Other entries stay: one may state the model's licence."""
    others = {entry.key: entry.value for entry in model.metadata_props}
    helper.set_model_props(model, others | {METADATA_KEY: info.to_json()})
    return model


def specialised(
    model: onnx.ModelProto, size: Size, capacity: int | None = None, any_batch: bool = False
) -> onnx.ModelProto:
    """A copy for one size, so that an engine can work out every shape when it is built."""
    result = copy.deepcopy(model)
    batch, height, width, _ = result.graph.input[0].type.tensor_type.shape.dim
    height.dim_value, width.dim_value = size.height, size.width
    if not any_batch:
        batch.dim_value = 1
    for constant in result.graph.initializer:
        if constant.name == CAPACITY and capacity is not None:
            constant.CopyFrom(numpy_helper.from_array(np.array(capacity, np.int64), CAPACITY))
    return result


def edited_copy(model: onnx.ModelProto) -> tuple[onnx.ModelProto, list[onnx.NodeProto]]:
    """A copy without nodes, and copies of those, to be changed and put back."""
    result = copy.deepcopy(model)
    del result.graph.node[:]
    return result, [copy.deepcopy(node) for node in model.graph.node]


def drop_unused_constants(graph: onnx.GraphProto) -> None:
    used = {tensor for node in graph.node for tensor in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in used:
            del graph.initializer[index]
