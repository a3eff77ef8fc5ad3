"""Strips an ONNX file of its convolutions' weights, and fills them in again from a .weights file.

The built-in model ships as such a skeleton, so that it needs neither torch nor a second copy of its weights.
"""

from pathlib import Path

import onnx
from onnx import numpy_helper

from lookonce_engines.models import onnx_file
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.weights import read_weights, with_norm_folded


def skeleton_of(exported: bytes) -> bytes:
    """Return an exported ONNX file without its kernels and biases."""
    model = onnx.load_from_string(exported)
    for node in _convolutions(model):
        del node.input[1:]
    onnx_file.drop_unused_constants(model.graph)
    return bytes(model.SerializeToString())


def filled(skeleton: Path, graph: Graph, weights: Path) -> bytes:
    """Return the whole ONNX file. Weights are matched to layers by their order, which the exporter keeps."""
    model = onnx_file.load(skeleton)
    layers_with_weights = [arrays for arrays in read_weights(weights, graph) if arrays]
    for node, arrays in zip(_convolutions(model), layers_with_weights, strict=True):
        folded = with_norm_folded(arrays)
        for name in ("kernel", "bias"):
            node.input.append(f"{node.name}/{name}")
            model.graph.initializer.append(numpy_helper.from_array(folded[name], node.input[-1]))
    return bytes(model.SerializeToString())


def _convolutions(model: onnx.ModelProto) -> list[onnx.NodeProto]:
    return [node for node in model.graph.node if node.op_type == "Conv"]
