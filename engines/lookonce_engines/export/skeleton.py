"""Strips an ONNX file of its layers' weights, and fills them in again from a .weights file.

The built-in model and the zoo's ship as such skeletons, so that they need no torch.
"""

import hashlib
from collections.abc import Iterator
from pathlib import Path

import onnx
from onnx import numpy_helper

from lookonce_engines.models import onnx_file
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.weights import read_weights, with_norm_folded
from lookonce_engines.models.foreign.node_text import needed_nodes

_LOCAL_PRODUCT = "MatMul"  # a local layer exports as this, and then an Add of its bias


def skeleton_of(exported: bytes) -> bytes:
    """Return an exported ONNX file without its kernels and biases."""
    model = onnx.load_from_string(exported)
    for kernel_node, bias_node in _weighted_layers(model):
        del kernel_node.input[1:]
        del bias_node.input[1:]
    nodes = needed_nodes(list(model.graph.node))  # the exporter has further nodes to share biases that are equal
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    onnx_file.drop_unused_constants(model.graph)
    return bytes(model.SerializeToString())


def stamped(skeleton: bytes, graph: Graph) -> bytes:
    """Return the skeleton with a digest of the graph that it was made from, which shows when it is out of date."""
    model = onnx.load_from_string(skeleton)
    model.graph.doc_string = hashlib.sha256(repr((graph.size, graph.layers)).encode()).hexdigest()
    return bytes(model.SerializeToString())


def filled(skeleton: Path, graph: Graph, weights: Path) -> bytes:
    """Return the skeleton with its weights filled in. They are matched to layers by order, which export keeps."""
    model = onnx_file.load(skeleton)
    layers_with_weights = [arrays for arrays in read_weights(weights, graph) if arrays]
    for (kernel_node, bias_node), arrays in zip(_weighted_layers(model), layers_with_weights, strict=True):
        folded = with_norm_folded(arrays)
        if kernel_node.op_type == _LOCAL_PRODUCT:  # the exporter has folded the transposition into the constant
            folded["kernel"] = folded["kernel"].transpose(0, 2, 1)
        for node, name in ((kernel_node, "kernel"), (bias_node, "bias")):
            node.input.append(f"{node.name}/{name}")
            model.graph.initializer.append(numpy_helper.from_array(folded[name], node.input[-1]))
    return bytes(model.SerializeToString())


def _weighted_layers(model: onnx.ModelProto) -> Iterator[tuple[onnx.NodeProto, onnx.NodeProto]]:
    """Yield the node that takes the kernel and the node that takes the bias, for each layer with weights."""
    nodes = iter(model.graph.node)
    for node in nodes:
        if node.op_type in ("Conv", "Gemm"):
            yield node, node
        elif node.op_type == _LOCAL_PRODUCT:
            yield node, next(later for later in nodes if later.op_type == "Add")
