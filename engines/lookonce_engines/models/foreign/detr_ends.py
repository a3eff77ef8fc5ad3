"""Edits an ONNX file of the DETR family to have one input, and one output with a row for each box, as a YOLO's has.

The family's exporters are recognised by the names of their inputs and outputs.
"""

from typing import Literal

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from lookonce_engines.models.foreign.node_text import parse_nodes

# These inputs take the size to scale boxes to, and a mask of the pixels that are not padding. When both are all ones,
# the network sees no padding, and gives its boxes as fractions of the picture.
EXTRA_INPUTS = ("orig_target_sizes", "pixel_mask")

# A row of `logits` is a centre, a size and each class's logit. A row of `corners` is a box, a score and a class.
JoinedRows = Literal["logits", "corners"]

_LOGITS = "joined = Concat <axis = 2> (first, second)"
_CORNERS = f"""
    joined_axis = Constant <value = int64[1] {{2}}> ()
    joined_scores = Unsqueeze (second, joined_axis)
    joined_numbers = Unsqueeze (third, joined_axis)
    joined_classes = Cast <to = {TensorProto.FLOAT}> (joined_numbers)
    joined = Concat <axis = 2> (first, joined_scores, joined_classes)
"""
_OUTPUTS: dict[tuple[str, ...], JoinedRows] = {
    ("boxes", "scores", "labels"): "corners",  # RT-DETR's and D-FINE's makers
    ("dets", "labels"): "logits",  # RF-DETR
    ("pred_boxes", "logits"): "logits",  # Hugging Face
    ("pred_boxes", "pred_logits"): "logits",  # DETR's makers
}


def detr_outputs(graph: onnx.GraphProto) -> tuple[str, ...]:
    """Return the names of the outputs that describe boxes, or () if the graph is not of the DETR family."""
    names = {output.name for output in graph.output}
    has_sizes = any(each.name == EXTRA_INPUTS[0] for each in graph.input)
    for known, rows in _OUTPUTS.items():
        if names.issuperset(known) and has_sizes == (rows == "corners"):
            return known
    return ()


def join_ends(graph: onnx.GraphProto) -> JoinedRows:
    """Feed the extra inputs with ones, join the `detr_outputs` into one, and return the form of its rows."""
    outputs = detr_outputs(graph)
    rows = _OUTPUTS[outputs]
    picture, *extras = graph.input
    feeding = [node for extra in extras for node in _ones_for(extra, picture.name)]
    renamed = dict(zip(("first", "second", "third"), outputs, strict=False))
    joining = parse_nodes((_LOGITS if rows == "logits" else _CORNERS,), renamed)
    nodes = [*feeding, *graph.node, *joining]
    other_outputs = [output for output in graph.output if output.name not in outputs]
    del graph.node[:], graph.input[1:], graph.output[:]
    graph.node.extend(nodes)
    graph.output.extend([helper.make_tensor_value_info("joined", TensorProto.FLOAT, None), *other_outputs])
    return rows


def _ones_for(extra: onnx.ValueInfoProto, picture: str) -> list[onnx.NodeProto]:
    """Return nodes that replace an extra input by a tensor of ones, with the batch size of the input `picture`.

    A side of any length becomes 1, which is enough because the network resizes its mask.
    """
    name = extra.name
    tensor = extra.type.tensor_type
    sides = [max(1, side.dim_value) for side in tensor.shape.dim[1:]]
    one = numpy_helper.from_array(np.ones(1, helper.tensor_dtype_to_np_dtype(tensor.elem_type)))
    return [
        helper.make_node("Shape", [picture], [f"{name}/batch"], end=1),
        helper.make_node("Constant", [], [f"{name}/sides"], value=numpy_helper.from_array(np.array(sides, np.int64))),
        helper.make_node("Concat", [f"{name}/batch", f"{name}/sides"], [f"{name}/shape"], axis=0),
        helper.make_node("ConstantOfShape", [f"{name}/shape"], [name], value=one),
    ]
