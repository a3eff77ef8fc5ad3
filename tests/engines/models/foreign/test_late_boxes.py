"""A YOLOv8's boxes are decoded for its best cells only, unless its own decoding is unusual."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

from lookonce_engines.models.foreign.opening import open_onnx
from support.foreign_networks import CELLS, GRID, HEIGHT, STRIDES, WIDTH

_HEADS = "".join(
    f"""
    p{s} = AveragePool <kernel_shape = [{s}, {s}], strides = [{s}, {s}]> (images)
    b{s} = Conv (p{s}, box_kernel, box_bias)
    c{s} = Conv (p{s}, class_kernel, class_bias)
    flat_b{s} = Reshape (b{s}, box_rows)
    flat_c{s} = Reshape (c{s}, class_rows)
    """
    for s in STRIDES
)
_TAIL = """
    all_b = Concat <axis = 2> (flat_b8, flat_b16, flat_b32)
    all_c = Concat <axis = 2> (flat_c8, flat_c16, flat_c32)
    by_side = Reshape (all_b, sides)
    shares = Softmax <axis = 2> (by_side)
    weighted = Mul (shares, bins)
    distances = ReduceSum <keepdims = 0> (weighted, two)
    moves = MatMul (to_centre_and_size, distances)
    in_cells = Add (moves, centres)
    boxes = Mul (in_cells, strides)
    scores = Sigmoid (all_c)
    output = Concat <axis = 1> (boxes, scores)
"""


def write_yolov8(path, first_bin):
    header = f'<ir_version: 8, opset_import: ["" : 17]> g (float[1, 3, {HEIGHT}, {WIDTH}] images) => (float output)'
    model = parser.parse_model(f"{header} {{ {_HEADS} {_TAIL} }}")
    random = np.random.default_rng(0)
    floats = {
        "box_kernel": random.normal(0, 4, (64, 3, 1, 1)),
        "box_bias": random.normal(size=64),
        "class_kernel": random.normal(0, 2, (3, 3, 1, 1)),
        "class_bias": np.zeros(3),
        "bins": first_bin + np.arange(16)[:, None],
        "to_centre_and_size": [[-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5], [1, 0, 1, 0], [0, 1, 0, 1]],
        "centres": np.vstack((GRID[:, :2].T + 0.5, np.zeros((2, CELLS)))),
        "strides": GRID[:, 2],
    }
    shapes = {"box_rows": [1, 64, -1], "class_rows": [1, 3, -1], "sides": [1, 4, 16, CELLS], "two": [2]}
    constants = {name: np.float32(value) for name, value in floats.items()} | shapes
    model.graph.initializer.extend(numpy_helper.from_array(np.array(value), name) for name, value in constants.items())
    model.graph.output[0].type.tensor_type.ClearField("shape")
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(("first_bin", "is_late"), [(0, True), (1, False)])
def test_the_candidates_are_the_networks_own_either_way(tmp_path, first_bin, is_late):
    path = write_yolov8(tmp_path / "m.onnx", first_bin)
    wrapped = open_onnx(path, "yolov8").wrapped
    pixels = np.random.default_rng(1).integers(0, 256, (2, 8, 12, 3), np.uint8).repeat(8, 1).repeat(8, 2)
    candidates = onnxruntime.InferenceSession(wrapped).run(None, {"pixels": pixels})[0][1]

    picture = pixels[1:].transpose(0, 3, 1, 2) / np.float32(255)
    rows = onnxruntime.InferenceSession(path).run(None, {"images": picture})[0][0].T
    rows = rows[np.argsort(-rows[:, 4:].max(axis=1))]
    corners = np.hstack((rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2))
    expected = np.column_stack((corners, rows[:, 4:].max(axis=1), rows[:, 4:].argmax(axis=1)))
    np.testing.assert_allclose(candidates, expected, atol=0.01)
    assert (b"network/shares" not in wrapped) == is_late
