"""An ONNX file without its convolutions' weights. A .weights file makes it whole again, without torch."""

from pathlib import Path

import onnx
from onnx import numpy_helper

from lookonce_engines.export import onnx_file
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.weights import read_weights, with_norm_folded


def skeleton_of(exported: bytes) -> bytes:
    model = onnx.load_from_string(exported)
    for node in _convolutions(model):
        del node.input[1:]
    onnx_file.drop_unused_constants(model.graph)
    return bytes(model.SerializeToString())


def filled(skeleton: Path, graph: Graph, weights: Path) -> bytes:
    """The exporter keeps the order of the layers."""
    model = onnx_file.load(skeleton)
    for node, arrays in zip(_convolutions(model), filter(None, read_weights(weights, graph)), strict=True):
        folded = with_norm_folded(arrays)
        for name in ("kernel", "bias"):
            node.input.append(f"{node.name}/{name}")
            model.graph.initializer.append(numpy_helper.from_array(folded[name], node.input[-1]))
    return bytes(model.SerializeToString())


def _convolutions(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [node for node in model.graph.node if node.op_type == "Conv"]
