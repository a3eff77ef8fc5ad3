"""Exports a layer graph and its weights to ONNX, through PyTorch."""

import io
import warnings
from pathlib import Path

import torch

from lookonce_engines.models.contract import CAPACITY_IN_FILE, INPUT, OPSET, OUTPUTS
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.nn.candidates import CandidateNetwork
from lookonce_engines.nn.network import loaded_network


def export_onnx(graph: Graph, weights: Path | None) -> bytes:
    """Return the network as an ONNX file that takes any batch and size. Without `weights`, it is untrained."""
    network = loaded_network(graph, weights)
    example = torch.zeros(1, graph.size.height, graph.size.width, graph.channels, dtype=torch.uint8)
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore", DeprecationWarning)
        # The tracing exporter is deprecated, but its successor takes 10 to 25 seconds where this takes one. That one
        # also drops the constant `capacity` from networks of a fixed size, and pads ahead of some pools.
        torch.onnx.export(
            CandidateNetwork(network, CAPACITY_IN_FILE).eval(),
            (example,),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=OPSET,
            input_names=[INPUT],
            output_names=list(OUTPUTS),
            dynamic_axes={
                INPUT: {0: "batch", 1: "height", 2: "width"},
                OUTPUTS[0]: {0: "batch", 1: "k"},
                OUTPUTS[1]: {0: "batch"},
            },
        )
    return file.getvalue()
