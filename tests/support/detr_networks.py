"""Writes tiny ONNX files with the inputs and outputs of the DETR family's exporters.

One query gives class 1 a score of 0.9, but only if the picture is all `COLOUR` and was scaled as that exporter expects.
"""

import numpy as np
import onnx
from onnx import numpy_helper, parser

COLOUR = (200, 120, 40)  # red, green and blue
_QUERIES = 5
_SURE_QUERY = 3

# In ONNX's text form. This gives `centres` (batch, queries, 4) and `values` (batch, queries, classes).
_BODY = """
    colour = ReduceMean <axes = [2, 3], keepdims = 0> (images)
    difference = Sub (colour, expected)
    error = ReduceL1 <axes = [1]> (difference)
    errors = Unsqueeze (error, two)
    loss = Mul (errors, steepness)
    values = Sub (best_values, loss)
    blank = Sub (errors, errors)
    centres = Add (blank, all_boxes)
"""
_BEST_PAIRS = """
    probabilities = Sigmoid (values)
    pairs = Flatten (probabilities)
    scores, ranks = TopK (pairs, k)
    queries = Div (ranks, count)
    first_ranks = Mul (queries, count)
    labels = Sub (ranks, first_ranks)
    rows = Unsqueeze (queries, two)
    chosen = GatherND <batch_dims = 1> (centres, rows)
"""
_PICTURE = "float[N, 3, 64, 96] images"
# Each exporter's inputs, outputs and last nodes.
_ENDS = {
    "detr": (
        "float[N, C, 64, 96] images, int64[N, 64, 64] pixel_mask",
        "float logits, float pred_boxes",
        """
        mask = Cast <to = 1> (pixel_mask)
        unmasked = ReduceMin <axes = [1, 2]> (mask)
        logits = Mul (values, unmasked)
        pred_boxes = Identity (centres)
        """,
    ),
    "hub-rt-detr": (
        _PICTURE,
        "float logits, float pred_boxes",
        "logits = Identity (values) pred_boxes = Abs (centres)",
    ),
    "rf-detr": (
        "float[1, 3, 64, 96] images",
        "float dets, float labels",
        "labels = Identity (values) dets = Abs (centres)",
    ),
    "rt-detr": (
        f"{_PICTURE}, int64[N, 2] orig_target_sizes",
        "int64 labels, float boxes, float scores",
        _BEST_PAIRS
        + """
        corners = MatMul (chosen, to_corners)
        sizes = Cast <to = 1> (orig_target_sizes)
        twice = Concat <axis = 1> (sizes, sizes)
        scale = Unsqueeze (twice, one)
        boxes = Mul (corners, scale)
        """,
    ),
    "ultralytics": (
        _PICTURE,
        "float output0",
        _BEST_PAIRS
        + """
        score = Unsqueeze (scores, two)
        number = Unsqueeze (labels, two)
        label = Cast <to = 1> (number)
        output0 = Concat <axis = 2> (chosen, score, label)
        """,
    ),
    "older-ultralytics": (
        _PICTURE,
        "float output0",
        "scores = Sigmoid (values) output0 = Concat <axis = 2> (centres, scores)",
    ),
}


def write_detr(path, exporter, classes=3):
    """Write a network as this exporter would, and return its path."""
    inputs, outputs, ending = _ENDS[exporter]
    model = parser.parse_model(
        f'<ir_version: 8, opset_import: ["" : 16]> g ({inputs}) => ({outputs}) {{ {_BODY} {ending} }}'
    )
    constants = _constants(exporter, classes)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    if exporter == "ultralytics":
        onnx.helper.set_model_props(model, {"author": "Ultralytics", "head": "RTDETRDecoder"})
    if exporter == "older-ultralytics":  # which is known by its deformable attention
        onnx.helper.set_model_props(model, {"author": "Ultralytics"})
        model.graph.node.append(onnx.helper.make_node("GridSample", ["images", "grid"], ["sampled"]))
    onnx.save(model, path)
    return path


def _constants(exporter, classes):
    expected = np.array(COLOUR) / 255
    if exporter in ("detr", "rf-detr"):
        expected = (expected - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    best_values = np.linspace(-9, -8, _QUERIES * classes).reshape(_QUERIES, classes)
    best_values[_SURE_QUERY, 1] = np.log(9)  # the odds of 0.9
    if exporter == "detr":
        no_object = np.zeros((_QUERIES, 1))
        best_values = np.hstack((best_values, no_object)) + 3  # which changes a sigmoid, but not a softmax
    steepness = np.zeros_like(best_values)
    steepness[_SURE_QUERY, 1] = 3
    all_boxes = np.full((_QUERIES, 4), 0.6)
    all_boxes[_SURE_QUERY] = (0.25, 0.5, 0.3, 0.4)
    to_corners = [[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]]
    return {
        "expected": np.float32(expected),
        "best_values": np.float32(best_values),
        "steepness": np.float32(steepness),
        "all_boxes": np.float32(all_boxes),
        "to_corners": np.float32(to_corners),
        "grid": np.zeros((1, 1, 1, 2), np.float32),
        "count": np.array(classes),
        "k": np.array([_QUERIES]),
        "one": np.array([1]),
        "two": np.array([2]),
    }
