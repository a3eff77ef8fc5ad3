"""Wraps another tool's network in the nodes that give it lookonce's input and outputs.

Boxes get their classes as in the code of each network's makers. The nodes are written in ONNX's text form, and the
tensors' names link the parts: `picture` is the network's input, and `answer` is its first output.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper

from lookonce_engines.core.geometry import Floats, Size
from lookonce_engines.models.contract import (
    CAPACITY,
    CAPACITY_IN_FILE,
    IMAGENET_DEVIATION,
    IMAGENET_MEAN,
    INPUT,
    OUTPUTS,
    OutputLayout,
)
from lookonce_engines.models.foreign.layouts import BEFORE_CLASSES, Recognised, grid_size
from lookonce_engines.models.foreign.node_text import needed_nodes, parse_nodes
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
    "past_last": np.array([np.iinfo(np.int32).max]),
    "halves": np.array([2, 2]),
    "half": np.float32(0.5),
    "nothing": np.float32(0),
    "per_255": np.float32(1 / 255),
    "mean": np.array(IMAGENET_MEAN, np.float32)[:, None, None],
    "deviation": np.array(IMAGENET_DEVIATION, np.float32)[:, None, None],
    "width_and_height": np.array([2, 1, 2, 1]),  # the axes of the contract's pixels, for each value of a box
}

# These nodes turn the contract's bytes into the network's `picture`.
_AS_FLOATS = f"""
    bytes = Cast <to = {TensorProto.FLOAT}> ({INPUT})
    floats = Transpose <perm = [0, 3, 1, 2]> (bytes)
"""
_AS_RGB_TO_ONE = "picture = Mul (floats, per_255)"
_AS_NORMALISED_RGB = """
    to_one = Mul (floats, per_255)
    centred = Sub (to_one, mean)
    picture = Div (centred, deviation)
"""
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
_ROWS_WITH_SCORES = """
    rows = Identity (answer)
    all_classes = Slice (rows, first_class, end, two)
    row_scores = ReduceMax <keepdims = 0> (all_classes, two)
"""
_ROWS_BY_SOFTMAX = """
    all_boxes = Slice (answer, zero, four, two)
    logits = Slice (answer, four, past_last, two)
    probabilities = Softmax <axis = 2> (logits)
    rows = Concat <axis = 2> (all_boxes, probabilities)
    all_classes = Slice (rows, first_class, end, two)
    row_scores = ReduceMax <keepdims = 0> (all_classes, two)
"""
# These two have a row for each pair of a box and a class, so a box may come with several classes.
_PAIRS_BY_SIGMOID = """
    logits = Slice (answer, four, past_last, two)
    probabilities = Sigmoid (logits)
    row_scores = Flatten (probabilities)
"""
_PAIRS_AS_GIVEN = """
    score_column = Slice (answer, four, five, two)
    row_scores = Squeeze (score_column, two)
"""

# From (batch, rows) `row_scores` to the best `scores`, their `places`, and the contract's cutoff. This is the rule of
# `nn.candidates.top_scores`, which cannot be used here because it needs torch. A test checks that the two agree.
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

# From `rows` and `places` to the raw `boxes` and the `class` of each chosen row.
_CHOSEN_ROWS = f"""
    indices = Unsqueeze (places, two)
    chosen = GatherND <batch_dims = 1> (rows, indices)
    boxes = Slice (chosen, zero, four, two)
    classes = Slice (chosen, first_class, end, two)
    numbers = ArgMax <axis = 2> (classes)
    class = Cast <to = {TensorProto.FLOAT}> (numbers)
"""
_CHOSEN_SIGMOID_PAIRS = f"""
    pairs = Unsqueeze (places, two)
    indices = Div (pairs, class_count)
    all_boxes = Slice (answer, zero, four, two)
    boxes = GatherND <batch_dims = 1> (all_boxes, indices)
    first_pairs = Mul (indices, class_count)
    numbers = Sub (pairs, first_pairs)
    class = Cast <to = {TensorProto.FLOAT}> (numbers)
"""
_CHOSEN_GIVEN_PAIRS = """
    indices = Unsqueeze (places, two)
    chosen = GatherND <batch_dims = 1> (answer, indices)
    boxes = Slice (chosen, zero, four, two)
    class = Slice (chosen, five, six, two)
"""

# From `boxes` to `centres` and `sides` in pixels.
_BOXES_IN_PIXELS = "centres, sides = Split <axis = 2> (boxes, halves)"
_FRACTIONS_TO_PIXELS = f"""
    input_shape = Shape ({INPUT})
    whole_lengths = Gather (input_shape, width_and_height)
    lengths = Cast <to = {TensorProto.FLOAT}> (whole_lengths)
    scaled = Mul (boxes, lengths)
"""
_BOXES_IN_FRACTIONS = _FRACTIONS_TO_PIXELS + "centres, sides = Split <axis = 2> (scaled, halves)"
_BOXES_IN_CELLS = """
    xy, wh = Split <axis = 2> (boxes, halves)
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
_CANDIDATES_FROM_CORNERS = f"""
    score = Unsqueeze (scores, two)
    {OUTPUTS[0]} = Concat <axis = 2> (scaled, score, class)
"""

# Such a network has chosen its candidates itself, and a larger capacity would bring no more. So its cutoff is zero.
_END_TO_END = f"""
    {OUTPUTS[0]} = Slice (answer, zero, six, two)
    scores = Slice (answer, four, five, two)
    score = Squeeze (scores, two)
    lowest = ReduceMin <keepdims = 0> (score, one)
    {OUTPUTS[1]} = Mul (lowest, nothing)
"""


class Decoding(NamedTuple):
    """Describes the nodes that turn some of a network's tensors into the contract's candidates and cutoff."""

    parts: tuple[str, ...]  # the nodes' texts
    sources: dict[str, str]  # the network's tensor for each name that the texts read
    constants: dict[str, Any]  # those that only these texts read


def wrap_network(
    network: onnx.ModelProto,
    found: Recognised,
    size: Size,
    channels: int,
    free_batch: bool,
    decoding: Decoding | None = None,
) -> onnx.ModelProto:
    """Return a copy of the network that takes the contract's pixels and gives its candidates and cutoff.

    Without a `decoding`, those come from the network's first output.
    """
    if decoding is None:
        parts = _parts_after_detr(found) if found.rows else _parts_after(found.layout)
        decoding = Decoding(parts, {"answer": network.graph.output[0].name}, {})
    model = compose.add_prefix(network, _PREFIX)
    graph = model.graph
    before = parse_nodes(_parts_before(found.layout), {"picture": graph.input[0].name})
    after = parse_nodes(decoding.parts, {name: _PREFIX + tensor for name, tensor in decoding.sources.items()})
    nodes = needed_nodes([*before, *graph.node, *after])

    del graph.node[:], graph.input[:], graph.output[:]
    batch = "batch" if free_batch else 1
    graph.input.append(helper.make_tensor_value_info(INPUT, TensorProto.UINT8, (batch, "height", "width", channels)))
    graph.output.append(helper.make_tensor_value_info(OUTPUTS[0], TensorProto.FLOAT, (batch, "k", 6)))
    graph.output.append(helper.make_tensor_value_info(OUTPUTS[1], TensorProto.FLOAT, (batch,)))
    graph.node.extend(nodes)
    constants = _constants(found, size, channels) | decoding.constants
    graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items())
    drop_unused_constants(graph)
    model.ir_version = max(model.ir_version, 8)  # the version that goes with opset 18
    return model


def _parts_before(layout: OutputLayout) -> tuple[str, ...]:
    """Return the texts of the nodes that turn the contract's pixels into the network's input."""
    if layout in ("detr", "rf-detr"):
        return _AS_FLOATS, _AS_NORMALISED_RGB
    colours = _AS_BGR_TO_255 if layout.startswith("yolox") else _AS_RGB_TO_ONE
    return _AS_FLOATS, colours


def _parts_after(layout: OutputLayout) -> tuple[str, ...]:
    """Return the texts of the nodes that turn a YOLO's output into the contract's candidates."""
    if layout == "end-to-end":
        return (_END_TO_END,)
    rows = _ROWS_FROM_COLUMNS if layout == "yolov8" else _ROWS_WITH_OBJECTNESS
    boxes = _BOXES_IN_CELLS if layout == "yolox" else _BOXES_IN_PIXELS
    return rows, TOP_SCORES, _CHOSEN_ROWS, boxes, _CANDIDATES


def _parts_after_detr(found: Recognised) -> tuple[str, ...]:
    """Return the texts of the nodes that turn a DETR's output into the contract's candidates."""
    if found.rows == "corners":
        return _PAIRS_AS_GIVEN, TOP_SCORES, _CHOSEN_GIVEN_PAIRS, _FRACTIONS_TO_PIXELS, _CANDIDATES_FROM_CORNERS
    if found.rows == "centres":
        choosing = (_PAIRS_AS_GIVEN, TOP_SCORES, _CHOSEN_GIVEN_PAIRS)
    elif found.rows == "scores":
        choosing = (_ROWS_WITH_SCORES, TOP_SCORES, _CHOSEN_ROWS)
    elif found.layout == "detr":
        choosing = (_ROWS_BY_SOFTMAX, TOP_SCORES, _CHOSEN_ROWS)
    else:
        choosing = (_PAIRS_BY_SIGMOID, TOP_SCORES, _CHOSEN_SIGMOID_PAIRS)
    return *choosing, _BOXES_IN_FRACTIONS, _CANDIDATES


def _constants(found: Recognised, size: Size, channels: int) -> dict[str, Any]:
    """Return every constant that the added nodes may read."""
    first_class = 4 if found.rows else BEFORE_CLASSES[found.layout]
    values = _CONSTANTS | {
        "first_class": np.array([first_class]),
        "end": np.array([first_class + (found.classes or 0)]),
        "class_count": np.array([found.classes or 0]),
        "reversed": np.arange(channels)[::-1],
    }
    if found.strides:
        values["all_cells"], values["all_strides"] = _grid(size, found.strides)
    return values


def _grid(size: Size, strides: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Return the (rows, 2) x and y of each row's cell, and its (rows, 1) stride."""
    rows: list[tuple[int, int, int]] = []
    for stride in strides:
        across, down = grid_size(size, stride)
        rows += [(x, y, stride) for y in range(down) for x in range(across)]
    table = np.array(rows, np.float32)
    return table[:, :2], table[:, 2:]
