"""Recognises a network's output layout from its metadata, its output's shape, and its output for a test picture.

docs/other-models.md describes each layout. Where the signs are ambiguous or contradict each other, the file is refused.
"""

import math
from typing import NamedTuple

import numpy as np

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Floats, Size
from lookonce_engines.models.contract import OutputLayout
from lookonce_engines.models.foreign.detr_layouts import DETR_LAYOUTS, DetrRows, is_detr, recognise_detr
from lookonce_engines.models.foreign.network import ForeignNetwork

# The strides of the heads in the networks that these exporters offer. Their cells add up to the output's rows.
_PYRAMIDS = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
_ANCHORS = 3  # for each cell, in YOLOv5 and YOLOv7
_LARGEST_FRACTION = 4  # an unclipped box can reach well past the picture
_LEAST_SHARE_OF_CORNERS = 0.25  # a size exceeds the centre only near the top left, while a corner nearly always does
# The columns ahead of the classes: a box and, in all but YOLOv8's layout, its objectness or score.
BEFORE_CLASSES = {"yolox": 5, "yolox-decoded": 5, "yolov5": 5, "yolov8": 4, "end-to-end": 5}
_OTHER_TASKS = {"segment": "segmentation", "pose": "pose", "classify": "classification", "obb": "oriented-box"}
_CHOICES = "yolox, yolox-decoded, yolov5, yolov8, end-to-end, detr, rt-detr or rf-detr"
_ADVICE = f"If it is a detector's after all, name its layout with --layout: {_CHOICES}."


class Recognised(NamedTuple):
    """Holds what was found out about a network's output."""

    layout: OutputLayout
    classes: int | None  # an end-to-end output does not show how many there are
    strides: tuple[int, ...] = ()  # of the heads, if the output has one row for each of their cells
    rows: DetrRows | None = None  # what each row of the output holds; only for the DETR family


def recognise(network: ForeignNetwork, given: OutputLayout | None) -> Recognised:
    """Return the network's layout, or check the `given` one. Raise `InputError` if it does not fit the output."""
    if given in DETR_LAYOUTS or is_detr(network):
        detr_layout, classes, form = recognise_detr(network, given)
        return Recognised(detr_layout, classes, rows=form)
    _check_task(network, given)
    layout = given or _only_layout(network)
    rows, columns = _rows(network, layout).shape
    names = network.names
    strides = strides_for(rows, network.size)
    # Mask weights or keypoints then follow the classes.
    has_more = len(network.model.graph.output) > 1 or network.metadata.get("task") in ("segment", "pose")
    if layout == "end-to-end":
        classes = None
        fits = columns == 6 or (has_more and columns > 6)
    else:
        room = columns - BEFORE_CLASSES[layout]
        classes = min(len(names), room) if names and has_more else room
        fits = room > 0 and (not names or len(names) == classes) and (layout != "yolox" or bool(strides))
    if not (fits and _has_scores(network, layout, classes)):
        named = f" with its {len(names)} class names" if names else ""
        hint = f"--layout can be {_CHOICES}." if given else f"Is it a pose model? {_ADVICE}"
        raise InputError(f"The output of {network.path}, {_shape(network)}, is not that of {layout}{named}. {hint}")
    if contradiction := _contradiction(network, layout):
        raise InputError(f"The output of {network.path}, {_shape(network)}, is not that of {layout}: {contradiction}.")
    return Recognised(layout, classes, strides)


def _rows(network: ForeignNetwork, layout: OutputLayout) -> Floats:
    """Return the network's output for one picture, with a row for each box."""
    answer = network.answers[0]
    return answer.T if layout == "yolov8" else answer


def _has_rows_for_anchors(rows: int, size: Size) -> bool:
    """Say whether this many rows are three, one for each anchor, for every cell of a known set of heads."""
    return rows % _ANCHORS == 0 and bool(strides_for(rows // _ANCHORS, size))


def _contradiction(network: ForeignNetwork, layout: OutputLayout) -> str | None:
    """Return why the output's boxes or its number of rows rule out this layout, or None if they do not."""
    rows = _rows(network, layout)
    boxes = rows[rows[:, :4].any(axis=1), :4]  # some exporters pad with zeros
    if not len(boxes):
        return None
    if layout == "yolox":
        if _in_pixels(network, boxes):
            return "its boxes are in pixels, not in cells. Try --layout yolox-decoded"
        return None
    if strides_for(len(rows), network.size) and not _in_pixels(network, boxes) and layout != "yolov8":
        return "its boxes are not in pixels. If they are in cells, try --layout yolox; fractions cannot be used"
    if np.abs(boxes).max() < _LARGEST_FRACTION:
        return "its boxes are fractions of the picture, not pixels. Export it with boxes in pixels"
    if layout == "yolox-decoded" and _has_rows_for_anchors(len(rows), network.size):
        return "it has three rows for each cell. Try --layout yolov5"
    are_corners = (boxes[:, 2:] >= boxes[:, :2]).all(axis=1)
    if layout == "end-to-end":
        is_wrong = are_corners.mean() < _LEAST_SHARE_OF_CORNERS
        return "its boxes are centres and sizes, not corners. Export it with corners" if is_wrong else None
    if rows.shape[1] == 6 and are_corners.all() and (rows[:, 5] % 1 == 0).all():
        return "its rows are corners, a score and a class's number. Try --layout end-to-end"
    return None


def _in_pixels(network: ForeignNetwork, rows: Floats) -> bool:
    """Say whether the rows of a whole grid begin with places in pixels, rather than within a cell or as fractions."""
    return bool(np.median(rows[:, :2]) > min(network.size) / 16)


def _check_task(network: ForeignNetwork, given: OutputLayout | None) -> None:
    """Raise `InputError` unless the network is a detector, or a layout was given for using only its boxes."""
    path = network.path
    task = str(network.metadata.get("task", "detect"))
    outputs = len(network.model.graph.output)
    if task in ("segment", "pose"):
        if not given:
            layout = "end-to-end" if network.metadata.get("end2end") else "yolov8"
            raise InputError(f"{path} is a {_OTHER_TASKS[task]} model. For its boxes alone, give --layout {layout}.")
    elif task != "detect":
        kind = _OTHER_TASKS.get(task, f"'{task:.30}'")
        raise InputError(f"{path} is for the {kind} task. Only detectors of upright boxes have a --layout.")
    if network.answers[0].ndim != 2:
        kind = "a classifier's" if network.answers[0].ndim < 2 else "a raw head. Export it with its decoding (--grid)"
        raise InputError(f"The output of {path}, {_shape(network)}, fits no --layout: it looks like {kind}.")
    if outputs > 1 and not given:
        raise InputError(f"{path} has {outputs} outputs, as a segmentation model does. {_ADVICE} The first is used.")


def _only_layout(network: ForeignNetwork) -> OutputLayout:
    """Return the one layout that the output can have. Raise `InputError` if there is none, or several."""
    answer = network.answers[0]
    size = network.size
    rows, columns = answer.shape
    if strides_for(columns, size):
        return "yolov8"
    if _has_rows_for_anchors(rows, size):
        return "yolov5"
    if strides_for(rows, size):
        if not _in_pixels(network, answer):
            return "yolox"
        raise InputError(
            f"The output of {network.path}, {_shape(network)}, is ambiguous, since its exporters differ in colours and "
            "scaling. Give --layout yolox-decoded if it is YOLOX's, or --layout yolov5 if it takes RGB from 0 to 1."
        )
    selects_rows = network.metadata.get("end2end") or network.has_operation("TopK")
    if columns == 6 and selects_rows and np.abs(answer[:, :4]).max() > min(size) / 16:
        return "end-to-end"
    raise InputError(f"The output of {network.path}, {_shape(network)}, has no layout that lookonce knows. {_ADVICE}")


def _has_scores(network: ForeignNetwork, layout: OutputLayout, classes: int | None) -> bool:
    """Say whether the columns for scores hold probabilities, and not keypoints, mask weights or logits."""
    rows = _rows(network, layout)
    scores = rows[:, 4 : BEFORE_CLASSES[layout] + (classes or 0)]
    has_classes = layout != "end-to-end" or bool(((rows[:, 5] % 1 == 0) & (rows[:, 5] >= 0)).all())
    return has_classes and bool(((scores >= 0) & (scores <= 1)).all())


def strides_for(cells: int, size: Size) -> tuple[int, ...]:
    """Return the strides of the known set of heads that has this many cells at this input size, or () if none has."""
    for strides in _PYRAMIDS:
        if cells == sum(math.prod(grid_size(size, stride)) for stride in strides):
            return strides
    return ()


def grid_size(size: Size, stride: int) -> Size:
    """Return the numbers of cells across and down in the head at this stride."""
    return Size(math.ceil(size.width / stride), math.ceil(size.height / stride))


def _shape(network: ForeignNetwork) -> str:
    return " x ".join(map(str, network.answers[0].shape))
