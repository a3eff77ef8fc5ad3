"""Wraps another tool's network in the nodes that give it lookonce's input and outputs.

As in the code of these networks' makers, a box has only its best class. The nodes are written in ONNX's text form, and
the tensors' names link the parts: `picture` is the network's input, and `answer` is its first output.
"""

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper, parser

from lookonce_engines.core.geometry import Floats, Size
from lookonce_engines.models.contract import CAPACITY, CAPACITY_IN_FILE, INPUT, OUTPUTS, OutputLayout
from lookonce_engines.models.foreign.layouts import BEFORE_CLASSES, Recognised, grid_size
from lookonce_engines.models.onnx_file import drop_unused_constants

_PREFIX = "network/"
_CONSTANTS = {
    CAPACITY: np.int64(CAPACITY_IN_FILE),
    # ONNX takes axes and the bounds of slices as tensors.
    "zero": np.array([0]),
    "one": np.array([1]),
    "two": np.array([2]),
    "four": np.array([4]),
    "five": np.array([5]),
    "six": np.array([6]),
    "halves": np.array([2, 2]),
    "half": np.float32(0.5),
    "nothing": np.float32(0),
    "per_255": np.float32(1 / 255),
}

# From the contract's bytes to the network's `picture`.
_AS_FLOATS = f"""
    bytes = Cast <to = {TensorProto.FLOAT}> ({INPUT})
    floats = Transpose <perm = [0, 3, 1, 2]> (bytes)
"""
_AS_RGB_TO_ONE = "picture = Mul (floats, per_255)"
_AS_BGR_TO_255 = "picture = Gather <axis = 1> (floats, reversed)"

# From the `answer` to `rows`, which begin with a box, and the score of each row's best class.
_ROWS_WITH_OBJECTNESS = """
    rows = Identity (answer)
    objectness = Slice (rows, four, five, two)
    all_classes = Slice (rows, first_class, end, two)
    best_class = ReduceMax (all_classes, two)
    product = Mul (objectness, best_class)
    row_scores = Squeeze (product, two)
"""
_ROWS_FROM_COLUMNS = """
    rows = Transpose <perm = [0, 2, 1]> (answer)
    all_classes = Slice (answer, first_class, end, one)
    row_scores = ReduceMax <keepdims = 0> (all_classes, one)
"""

# From (batch, rows) `row_scores` to the best `scores`, their `places`, and the contract's cutoff. This is the rule of
# `nn.candidates.top_scores`, which cannot be used here because it needs torch. A test holds the two together.
TOP_SCORES = f"""
    offered = Shape <start = 1> (row_scores)
    room = Unsqueeze ({CAPACITY}, zero)
    count = Min (room, offered)
    scores, places = TopK <axis = 1> (row_scores, count)
    lowest = ReduceMin <keepdims = 0> (scores, one)
    is_cut = Less (count, offered)
    zero_if_all_kept = Cast <to = {TensorProto.FLOAT}> (is_cut)
    {OUTPUTS[1]} = Mul (lowest, zero_if_all_kept)
"""

# From `rows` and `places` to the raw `xy` and `wh`, and the `class`, of each chosen row.
_CHOSEN_ROWS = f"""
    indices = Unsqueeze (places, two)
    chosen = GatherND <batch_dims = 1> (rows, indices)
    boxes = Slice (chosen, zero, four, two)
    xy, wh = Split <axis = 2> (boxes, halves)
    classes = Slice (chosen, first_class, end, two)
    numbers = ArgMax <axis = 2> (classes)
    class = Cast <to = {TensorProto.FLOAT}> (numbers)
"""

# From `xy` and `wh` to `centres` and `sides` in pixels.
_BOXES_IN_PIXELS = """
    centres = Identity (xy)
    sides = Identity (wh)
"""
_BOXES_IN_CELLS = """
    cells = Gather (all_cells, places)
    strides = Gather (all_strides, places)
    shifted = Add (xy, cells)
    centres = Mul (shifted, strides)
    grown = Exp (wh)
    sides = Mul (grown, strides)
"""

_CANDIDATES = f"""
    reach = Mul (sides, half)
    low = Sub (centres, reach)
    high = Add (centres, reach)
    score = Unsqueeze (scores, two)
    {OUTPUTS[0]} = Concat <axis = 2> (low, high, score, class)
"""

# Such a network has chosen its candidates itself, and a larger capacity would bring no more. So its cutoff is zero.
_END_TO_END = f"""
    {OUTPUTS[0]} = Slice (answer, zero, six, two)
    scores = Slice (answer, four, five, two)
    score = Squeeze (scores, two)
    lowest = ReduceMin <keepdims = 0> (score, one)
    {OUTPUTS[1]} = Mul (lowest, nothing)
"""


def wrap_network(
    network: onnx.ModelProto, found: Recognised, size: Size, channels: int, free_batch: bool
) -> onnx.ModelProto:
    """Return a copy of the network that takes the contract's pixels and gives its candidates and cutoff."""
    model = compose.add_prefix(network, _PREFIX)
    graph = model.graph
    ends = {"picture": graph.input[0].name, "answer": graph.output[0].name}
    before = _parse_nodes(_parts_before(found.layout), ends)
    after = _parse_nodes(_parts_after(found.layout), ends)
    nodes = _needed([*before, *graph.node, *after])

    del graph.node[:], graph.input[:], graph.output[:]
    batch = "batch" if free_batch else 1
    graph.input.append(helper.make_tensor_value_info(INPUT, TensorProto.UINT8, (batch, "height", "width", channels)))
    graph.output.append(helper.make_tensor_value_info(OUTPUTS[0], TensorProto.FLOAT, (batch, "k", 6)))
    graph.output.append(helper.make_tensor_value_info(OUTPUTS[1], TensorProto.FLOAT, (batch,)))
    graph.node.extend(nodes)
    graph.initializer.extend(_constants(found, size, channels))
    drop_unused_constants(graph)
    model.ir_version = max(model.ir_version, 8)  # the version that goes with opset 18
    return model


def _parts_before(layout: OutputLayout) -> tuple[str, ...]:
    colours = _AS_BGR_TO_255 if layout.startswith("yolox") else _AS_RGB_TO_ONE
    return _AS_FLOATS, colours


def _parts_after(layout: OutputLayout) -> tuple[str, ...]:
    if layout == "end-to-end":
        return (_END_TO_END,)
    rows = _ROWS_FROM_COLUMNS if layout == "yolov8" else _ROWS_WITH_OBJECTNESS
    boxes = _BOXES_IN_CELLS if layout == "yolox" else _BOXES_IN_PIXELS
    return rows, TOP_SCORES, _CHOSEN_ROWS, boxes, _CANDIDATES


def _constants(found: Recognised, size: Size, channels: int) -> list[onnx.TensorProto]:
    """Return every constant that the parts may name."""
    first_class = BEFORE_CLASSES[found.layout]
    values = _CONSTANTS | {
        "first_class": np.array([first_class]),
        "end": np.array([first_class + (found.classes or 0)]),
        "reversed": np.arange(channels)[::-1],
    }
    if found.layout == "yolox":
        values["all_cells"], values["all_strides"] = _grid(size, found.strides)
    return [numpy_helper.from_array(np.asarray(value), name) for name, value in values.items()]


def _parse_nodes(parts: tuple[str, ...], renamed: dict[str, str]) -> list[onnx.NodeProto]:
    """Return the nodes that these texts describe, with some tensors renamed."""
    nodes = list(parser.parse_graph(f"part () => () {{ {' '.join(parts)} }}").node)
    for node in nodes:
        for tensors in (node.input, node.output):
            tensors[:] = [renamed.get(tensor, tensor) for tensor in tensors]
    return nodes


def _needed(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Return only the nodes that lead to the contract's outputs, which drops those of masks, for instance."""
    wanted = set(OUTPUTS)
    kept = []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(node.input)
            kept.append(node)
    return kept[::-1]


def _grid(size: Size, strides: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Return the (rows, 2) x and y of each row's cell, and its (rows, 1) stride."""
    rows: list[tuple[int, int, int]] = []
    for stride in strides:
        across, down = grid_size(size, stride)
        rows += [(x, y, stride) for y in range(down) for x in range(across)]
    table = np.array(rows, np.float32)
    return table[:, :2], table[:, 2:]
