"""Puts a network between lookonce's input and its candidates. As in its maker's code, a box has one class."""

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper, parser

from lookonce_engines.core.geometry import Floats, Size
from lookonce_engines.export.onnx_file import drop_unused_constants
from lookonce_engines.models.contract import CAPACITY, CAPACITY_IN_FILE, INPUT, OUTPUTS
from lookonce_engines.models.foreign.layouts import BEFORE_CLASSES, Recognised

_PREFIX = "network/"
_CONSTANTS = {
    CAPACITY: np.int64(CAPACITY_IN_FILE),
    **{name: np.array([number]) for name, number in {"zero": 0, "one": 1, "two": 2, "four": 4, "five": 5}.items()},
    "six": np.array([6]),
    "halves": np.array([2, 2]),
    "half": np.float32(0.5),
    "nothing": np.float32(0),
    "full": np.float32(1 / 255),
}

# In ONNX's own text form. `floats` are the pixels, `picture` is the network's input, and `answer` its first output.
_AS_FLOATS = f"bytes = Cast <to = 1> ({INPUT})  floats = Transpose <perm = [0, 3, 1, 2]> (bytes)"
_RGB_TO_ONE, _BGR_TO_255 = "picture = Mul (floats, full)", "picture = Gather <axis = 1> (floats, reversed)"
# These give `rows`, which begin with a box, and each row's `merit`.
_ROWS_WITH_OBJECTNESS = """
    rows = Identity (answer)  objectness = Slice (rows, four, five, two)
    all_classes = Slice (rows, first_class, end, two)
    best_class = ReduceMax (all_classes, two)  product = Mul (objectness, best_class)  merit = Squeeze (product, two)
"""
_ROWS_FROM_COLUMNS = """
    rows = Transpose <perm = [0, 2, 1]> (answer)  all_classes = Slice (answer, first_class, end, one)
    merit = ReduceMax <keepdims = 0> (all_classes, one)
"""
_BEST_ROWS = f"""
    offered = Shape <start = 1> (merit)  room = Unsqueeze ({CAPACITY}, zero)  count = Min (room, offered)
    scores, places = TopK <axis = 1> (merit, count)
    indices = Unsqueeze (places, two)  chosen = GatherND <batch_dims = 1> (rows, indices)
    boxes = Slice (chosen, zero, four, two)  xy, wh = Split <axis = 2> (boxes, halves)
    classes = Slice (chosen, first_class, end, two)  numbers = ArgMax <axis = 2> (classes)
    class = Cast <to = 1> (numbers)
    lowest = ReduceMin <keepdims = 0> (scores, one)  is_cut = Less (count, offered)  if_cut = Cast <to = 1> (is_cut)
    {OUTPUTS[1]} = Mul (lowest, if_cut)
"""
_IN_PIXELS = "centres = Identity (xy)  sides = Identity (wh)"
_IN_CELLS = """
    cells = Gather (all_cells, places)  strides = Gather (all_strides, places)
    shifted = Add (xy, cells)  centres = Mul (shifted, strides)  grown = Exp (wh)  sides = Mul (grown, strides)
"""
_CANDIDATES = f"""
    reach = Mul (sides, half)  low = Sub (centres, reach)  high = Add (centres, reach)  score = Unsqueeze (scores, two)
    {OUTPUTS[0]} = Concat <axis = 2> (low, high, score, class)
"""
_END_TO_END = f"""
    {OUTPUTS[0]} = Slice (answer, zero, six, two)  scores = Slice (answer, four, five, two)
    score = Squeeze (scores, two)
    lowest = ReduceMin <keepdims = 0> (score, one)  {OUTPUTS[1]} = Mul (lowest, nothing)
"""


def wrapped(
    network: onnx.ModelProto, found: Recognised, size: Size, channels: int, free_batch: bool
) -> onnx.ModelProto:
    model, layout = compose.add_prefix(network, _PREFIX), found.layout
    graph, first_class = model.graph, BEFORE_CLASSES[layout]
    before = _AS_FLOATS, _BGR_TO_255 if layout.startswith("yolox") else _RGB_TO_ONE
    rows = _ROWS_FROM_COLUMNS if layout == "yolov8" else _ROWS_WITH_OBJECTNESS
    after = rows, _BEST_ROWS, _IN_CELLS if layout == "yolox" else _IN_PIXELS, _CANDIDATES
    ends = {"picture": graph.input[0].name, "answer": graph.output[0].name}
    nodes = [*_nodes(before, ends), *graph.node, *_nodes((_END_TO_END,) if layout == "end-to-end" else after, ends)]

    own = {"first_class": np.array([first_class]), "end": np.array([first_class + (found.classes or 0)])}
    if layout == "yolox":
        own["all_cells"], own["all_strides"] = _grid(size, found.strides)
    constants = _CONSTANTS | own | {"reversed": np.arange(channels)[::-1]}
    graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items())
    del graph.node[:], graph.input[:], graph.output[:]
    batch = "batch" if free_batch else 1
    graph.input.append(helper.make_tensor_value_info(INPUT, TensorProto.UINT8, (batch, "height", "width", channels)))
    graph.output.append(helper.make_tensor_value_info(OUTPUTS[0], TensorProto.FLOAT, (batch, "k", 6)))
    graph.output.append(helper.make_tensor_value_info(OUTPUTS[1], TensorProto.FLOAT, (batch,)))
    graph.node.extend(_needed(nodes))
    drop_unused_constants(graph)
    model.ir_version = max(model.ir_version, 8)
    return model


def _nodes(parts: tuple[str, ...], renamed: dict[str, str]) -> list[onnx.NodeProto]:
    nodes = list(parser.parse_graph(f"part () => () {{ {' '.join(parts)} }}").node)
    for node in nodes:
        for tensors in (node.input, node.output):
            tensors[:] = [renamed.get(tensor, tensor) for tensor in tensors]
    return nodes


def _needed(nodes: list[onnx.NodeProto]) -> list[onnx.NodeProto]:
    """Without those of further outputs, such as masks."""
    wanted, kept = set(OUTPUTS), []
    for node in reversed(nodes):
        if wanted.intersection(node.output):
            wanted.update(node.input)
            kept.append(node)
    return kept[::-1]


def _grid(size: Size, strides: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Each row's cell as x and y, and its stride."""
    rows = [(x, y, s) for s in strides for y in range(-(-size.height // s)) for x in range(-(-size.width // s))]
    table = np.array(rows, np.float32)
    return table[:, :2], table[:, 2:]
