"""Writes tiny ONNX files in other tools' layouts. Each finds the red stride-32 cells of its 96x64 input."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

WIDTH = 96
HEIGHT = 64
STRIDES = (8, 16, 32)
GRID = np.float32([(x, y, s) for s in STRIDES for y in range(HEIGHT // s) for x in range(WIDTH // s)])
CELLS = len(GRID)
BOXES = np.column_stack(((GRID[:, :2] + 0.5) * GRID[:, 2:], GRID[:, 2], GRID[:, 2]))  # each cell's centre and size

# In ONNX's text form. This gives `places`, `sure` and `scores`, each as (batch, values, cells).
_BODY = "".join(
    f"""
    p{s} = AveragePool <kernel_shape = [{s}, {s}], strides = [{s}, {s}]> (images)
    c{s} = Conv (p{s}, kernel, bias)
    s{s} = Sigmoid (c{s})
    r{s} = Reshape (s{s}, flat)
    """
    for s in STRIDES
) + (
    """
    joined = Concat <axis = 2> (r8, r16, r32)
    all = Mul (joined, coarse)
    sure, scores = Split <axis = 1> (all, parts)
    blank = Mul (sure, naught)
    places = Add (blank, boxes)
    """
)
_ROWS = """
    stacked = Concat <axis = 1> (places, all)
    rows = Transpose <perm = [0, 2, 1]> (stacked)
"""
# Each of these gives `out`.
_HEADS = {
    "yolox": _ROWS + "out = Identity (rows)",
    "yolox-decoded": _ROWS + "out = Identity (rows)",
    "yolov5": _ROWS + "other = Mul (rows, weak)\n out = Concat <axis = 1> (other, rows, other)",
    "yolov8": "out = Concat <axis = 1> (places, scores)",
    "end-to-end": """
        turned = Transpose <perm = [0, 2, 1]> (scores)
        pairs = Flatten (turned)
        best, at = TopK (pairs, k)
        box = Gather (corners, at)
        number = Mod (at, count)
        label = Cast <to = 1> (number)
        b = Unsqueeze (best, two)
        l = Unsqueeze (label, two)
        out = Concat <axis = 2> (box, b, l)
    """,
}


def write_foreign(path, layout, batch=1, classes=3, tail="output = Identity (out)", outputs="float output", **metadata):
    """Write a network that gives red cells its last class. `tail` turns `out` into the outputs, and may spoil it."""
    header = f'<ir_version: 7, opset_import: ["" : 13]> g (float[{batch}, 3, {HEIGHT}, {WIDTH}] images) => ({outputs})'
    model = parser.parse_model(f"{header} {{ {_BODY} {_HEADS[layout]} {tail} }}")
    constants = _constants(layout, batch, classes)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path


def _constants(layout, batch, classes):
    redness = np.float32([-1, -1, 1]) / 255 if layout.startswith("yolox") else np.float32([1, -1, -1])
    objectness_and_last_class = [0, -1]
    kernel = np.zeros((1 + classes, 3, 1, 1), np.float32)
    kernel[objectness_and_last_class, :, 0, 0] = 20 * redness
    bias = np.full(1 + classes, -9, np.float32)
    bias[objectness_and_last_class] = -12
    boxes = np.tile([0.5, 0.5, 0, 0], (CELLS, 1)) if layout == "yolox" else BOXES
    constants = {
        "kernel": kernel,
        "bias": bias,
        "flat": np.array([batch, 1 + classes, -1]),
        "coarse": np.float32(np.where(GRID[:, 2] == 32, 0.9, 0) + np.linspace(0.001, 0.01, CELLS)),
        "boxes": boxes.T.astype(np.float32),
        "naught": np.zeros((4, 1), np.float32),
        "parts": np.array([1, classes]),
    }
    if layout == "yolov5":
        constants["weak"] = np.float32([1] * 4 + [0.001] * (1 + classes))
    if layout == "end-to-end":
        corners = np.hstack((BOXES[:, :2] - BOXES[:, 2:] / 2, BOXES[:, :2] + BOXES[:, 2:] / 2))
        constants["corners"] = np.repeat(corners, classes, 0).astype(np.float32)
        constants["count"] = np.array(classes)
        constants["k"] = np.array([20])
        constants["two"] = np.array([2])
    return constants
