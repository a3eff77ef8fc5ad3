"""Tiny ONNX files in other tools' layouts. Each finds the stride-32 cells of its 64x96 input that are red."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

WIDTH, HEIGHT, STRIDES = 96, 64, (8, 16, 32)
GRID = np.float32([(x, y, s) for s in STRIDES for y in range(HEIGHT // s) for x in range(WIDTH // s)])
CELLS = len(GRID)


def write_foreign(path, layout, batch=1, classes=3, tail="output = Identity (out)", outputs="float output", **metadata):
    """The last class is the one that is found. `tail` may spoil `out`."""
    is_yolox, columns = layout.startswith("yolox"), 5 + classes
    redness = np.float32([-1, -1, 1]) / 255 if is_yolox else np.float32([1, -1, -1])
    kernel, bias = np.zeros((1 + classes, 3, 1, 1), np.float32), np.full(1 + classes, -9, np.float32)
    kernel[[0, -1], :, 0, 0], bias[[0, -1]] = 20 * redness, -12
    boxes = np.column_stack(((GRID[:, :2] + 0.5) * GRID[:, 2:], GRID[:, 2], GRID[:, 2]))
    constants = {
        "kernel": kernel,
        "bias": bias,
        "flat": np.array([batch, 1 + classes, -1]),
        "coarse": np.float32(GRID[:, 2] == 32) * 0.9 + np.linspace(0.001, 0.01, CELLS, dtype=np.float32),
        "boxes": (np.tile([0.5, 0.5, 0, 0], (CELLS, 1)) if layout == "yolox" else boxes).T.astype(np.float32),
        "naught": np.zeros((4, 1), np.float32),
        "parts": np.array([1, classes]),
    }
    text = "".join(
        f"p{s} = AveragePool <kernel_shape = [{s}, {s}], strides = [{s}, {s}]> (images)\n"
        f"c{s} = Conv (p{s}, kernel, bias)  s{s} = Sigmoid (c{s})  r{s} = Reshape (s{s}, flat)\n"
        for s in STRIDES
    )
    text += """joined = Concat <axis = 2> (r8, r16, r32)  all = Mul (joined, coarse)
        sure, scores = Split <axis = 1> (all, parts)  blank = Mul (sure, naught)  places = Add (blank, boxes)\n"""
    if layout == "yolov8":
        text += "out = Concat <axis = 1> (places, scores)"
    elif layout == "end-to-end":
        corners = np.hstack((boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2))
        constants |= {"corners": np.repeat(corners, classes, 0).astype(np.float32), "count": np.array(classes)}
        constants |= {"k": np.array([20]), "two": np.array([2])}
        text += """turned = Transpose <perm = [0, 2, 1]> (scores)  pairs = Flatten (turned)  best, at = TopK (pairs, k)
            box = Gather (corners, at)  number = Mod (at, count)  label = Cast <to = 1> (number)
            b = Unsqueeze (best, two)  l = Unsqueeze (label, two)  out = Concat <axis = 2> (box, b, l)"""
    else:
        constants["weak"] = np.float32([1] * 4 + [0.001] * (columns - 4))
        text += "stacked = Concat <axis = 1> (places, all)  rows = Transpose <perm = [0, 2, 1]> (stacked)\n"
        text += (
            "other = Mul (rows, weak)  out = Concat <axis = 1> (other, rows, other)"
            if layout == "yolov5"
            else "out = Identity (rows)"
        )
    header = f'<ir_version: 7, opset_import: ["" : 13]> g (float[{batch}, 3, {HEIGHT}, {WIDTH}] images) => ({outputs})'
    model = parser.parse_model(f"{header} {{ {text} {tail} }}")
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, path)
    return path
