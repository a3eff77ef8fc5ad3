"""Exports a Darknet network, or DETR, to ONNX, through PyTorch."""

import io
import warnings
from pathlib import Path

import onnx
import torch

from lookonce_engines.models.contract import CAPACITY_IN_FILE, INPUT, OPSET, OUTPUTS
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.foreign.layouts import Recognised
from lookonce_engines.models.foreign.network import read_network
from lookonce_engines.models.foreign.wrapping import wrap_network
from lookonce_engines.models.zoo.class_names import COCO_IDS
from lookonce_engines.nn.candidates import CandidateNetwork
from lookonce_engines.nn.detr import Detr
from lookonce_engines.nn.network import loaded_network


def export_onnx(graph: Graph, weights: Path | None) -> bytes:
    """Return the network as an ONNX file that takes any batch and size. Without `weights`, it is untrained."""
    network = loaded_network(graph, weights)
    example = torch.zeros(1, graph.size.height, graph.size.width, graph.channels, dtype=torch.uint8)
    free_axes = {
        INPUT: {0: "batch", 1: "height", 2: "width"},
        OUTPUTS[0]: {0: "batch", 1: "k"},
        OUTPUTS[1]: {0: "batch"},
    }
    return _traced(CandidateNetwork(network, CAPACITY_IN_FILE), example, free_axes)


def export_detr(weights: Path) -> bytes:
    """Return DETR with the weights of this safetensors file, as an ONNX file that takes any batch and size."""
    example = torch.zeros(1, 3, 64, 64)
    free_axes = {"picture": {0: "batch", 2: "height", 3: "width"}, "rows": {0: "batch"}}
    exported = onnx.load_from_string(_traced(Detr(weights), example, free_axes))
    network = read_network(weights, exported)
    found = Recognised("detr", classes=len(COCO_IDS), rows="logits")
    return bytes(wrap_network(network.model, found, network.size, channels=3, free_batch=True).SerializeToString())


def _traced(module: torch.nn.Module, example: torch.Tensor, free_axes: dict[str, dict[int, str]]) -> bytes:
    """Return a module as an ONNX file. `free_axes` names its input, and then each of its outputs."""
    input_name, *output_names = free_axes
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore", DeprecationWarning)
        # The tracing exporter is deprecated, but its successor takes 10 to 25 seconds where this takes one. That one
        # also drops the constant `capacity` from networks of a fixed size, and pads ahead of some pools.
        torch.onnx.export(
            module.eval(),
            (example,),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=[input_name],
            output_names=output_names,
            dynamic_axes=free_axes,
        )
    return file.getvalue()
