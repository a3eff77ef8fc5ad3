"""Makes nodes from ONNX's text form, and drops those that nothing needs."""

from collections.abc import Iterator

import onnx
from onnx import parser

from lookonce_engines.models.contract import OUTPUTS


def parse_nodes(parts: tuple[str, ...], renamed: dict[str, str]) -> list[onnx.NodeProto]:
    """Return the nodes that these texts describe, with some tensors renamed."""
    nodes = list(parser.parse_graph(f"part () => () {{ {' '.join(parts)} }}").node)
    for node in nodes:
        for tensors in (node.input, node.output):
            tensors[:] = [renamed.get(tensor, tensor) for tensor in tensors]
    return nodes


def needed_nodes(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Return only the nodes that lead to the contract's outputs, which drops those of masks, for instance."""
    wanted = set(OUTPUTS)
    kept = []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(_tensors_read(node))
            kept.append(node)
    return kept[::-1]


def _tensors_read(node: onnx.NodeProto) -> Iterator[str]:
    """Yield the node's inputs, and those of the nodes in its branches if it has any."""
    yield from node.input
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _tensors_read(inner)
