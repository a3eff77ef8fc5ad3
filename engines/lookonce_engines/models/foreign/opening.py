"""Describes an ONNX file, and converts one from another tool into lookonce's contract.

That is slow, and runs in the child process that builds cache entries.
"""

import json
from pathlib import Path
from typing import NamedTuple

import onnx
from onnx import numpy_helper

from lookonce_engines.core.errors import InputError
from lookonce_engines.models import onnx_file
from lookonce_engines.models.contract import DEFAULT_CONF, DETR_CONF, METADATA_KEY, ModelInfo, OutputLayout
from lookonce_engines.models.foreign.batch import with_free_batch
from lookonce_engines.models.foreign.late_boxes import wrapped_with_late_boxes
from lookonce_engines.models.foreign.layouts import Recognised, recognise
from lookonce_engines.models.foreign.network import ForeignNetwork, read_network
from lookonce_engines.models.foreign.resizing import with_free_size
from lookonce_engines.models.foreign.wrapping import wrap_network
from lookonce_engines.models.zoo.class_names import COCO_AS_PUBLISHED, COCO_BY_ID

_PADDING = 114  # the grey with which all of the YOLOs' projects letterbox a picture


class OpenedOnnx(NamedTuple):
    """Holds what is known of an ONNX file, and its form in lookonce's contract if it is another tool's."""

    # JSON with the `ModelInfo` as `info`. For another tool's file it also has the `layout`, and whether COCO's class
    # names were `assumed`.
    description: bytes
    wrapped: bytes = b""


def open_onnx(path: Path, given: OutputLayout | None) -> OpenedOnnx:
    """Describe an ONNX file, and wrap it if it is another tool's. Only wrapping shows which input sizes it can take."""
    model = onnx_file.load(path)
    if own := [entry.value for entry in model.metadata_props if entry.key == METADATA_KEY]:
        return OpenedOnnx(json.dumps({"info": own[0]}).encode())
    network = read_network(path, model)
    found = recognise(network, given)
    free_batch = with_free_batch(network)
    if free_batch is None and network.input_shape[0] > 1:
        raise InputError(f"{path} takes only batches of {network.input_shape[0]}. Export it for one picture, or any.")
    wrapped, fixed_size = _wrapped(network, found, free_batch)
    count = found.classes or (len(network.names) if network.names else _classes_before_choosing(network))
    is_detr = found.rows is not None
    coco = COCO_BY_ID if is_detr and count == len(COCO_BY_ID) else COCO_AS_PUBLISHED
    assumed = coco if count == len(coco) else tuple(map(str, range(count)))
    is_published_detr = found.layout == "detr" and coco is COCO_BY_ID  # one trained on other data may score lower
    info = ModelInfo(
        size=network.size,
        channels=network.channels,
        stride=_stride(network, found),
        resize="stretch" if is_detr else "letterbox",
        names=network.names or assumed,
        bflops=network.bflops,
        weights=network.weights,
        fixed_size=fixed_size,
        fixed_batch=free_batch is None,
        padding=_PADDING,
        centred=not found.layout.startswith("yolox"),
        needs_nms=not is_detr and found.layout != "end-to-end",
        conf=DETR_CONF if is_published_detr else DEFAULT_CONF,
    )
    is_assumed = not network.names and assumed is coco
    description = json.dumps({"info": info.to_json(), "layout": found.layout, "assumed": is_assumed})
    return OpenedOnnx(description.encode(), wrapped.SerializeToString())


def _wrapped(
    network: ForeignNetwork, found: Recognised, free_batch: onnx.ModelProto | None
) -> tuple[onnx.ModelProto, bool]:
    """Return the whole network in lookonce's contract, and whether it takes only one input size.

    `free_batch` is its form for any batch size, if it has one.
    """
    # The faster form adds tables of cells for one size, so it is used only if those can be made to follow the input.
    faster = wrapped_with_late_boxes(network, free_batch or network.model, found, bool(free_batch))
    if faster and (resizable := with_free_size(faster, network.size, _stride(network, found))):
        return resizable, False
    model = wrap_network(free_batch or network.model, found, network.size, network.channels, bool(free_batch))
    has_one_size = any(network.input_shape[2:]) or found.layout == "yolox"  # the wrapping adds YOLOX's fixed grid
    is_detr = found.rows is not None  # it is stretched, and so has no padding to save
    if has_one_size and not is_detr and (resizable := with_free_size(model, network.size, _stride(network, found))):
        return resizable, False
    return model, has_one_size


def _stride(network: ForeignNetwork, found: Recognised) -> int:
    """Return the number that the input's sides must be multiples of."""
    return max((network.stride, *found.strides))


def _classes_before_choosing(network: ForeignNetwork) -> int:
    """Return an end-to-end network's number of classes, which is the divisor of its last division of integers.

    Such a network ranks all pairs of a box and a class, and finds each pair's class as the remainder of that division.
    """
    constants = {constant.name: constant for constant in network.model.graph.initializer}
    ranks = {node.output[1] for node in network.model.graph.node if node.op_type == "TopK"}
    for node in reversed(network.model.graph.node):
        divides = node.op_type == "Mod" or (node.op_type == "Div" and node.input[0] in ranks)
        if divides and node.input[1] in constants:
            return int(numpy_helper.to_array(constants[node.input[1]]).max())
    raise InputError(f"{network.path} does not say how many classes it has. Export it with its `names` as metadata.")
