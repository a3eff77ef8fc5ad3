"""Tells apart the ONNX files of the DETR family, whose boxes are fractions of the picture and need no NMS.

The layout says how the input is scaled and how logits become scores. docs/other-models.md describes each.
"""

from typing import Literal, get_args

import numpy as np

from lookonce_engines.core.errors import InputError
from lookonce_engines.models.contract import DetrLayout, OutputLayout
from lookonce_engines.models.foreign.detr_ends import JoinedRows
from lookonce_engines.models.foreign.network import ForeignNetwork

DETR_LAYOUTS = get_args(DetrLayout)

# Ultralytics's rows are a centre and a size, and then either a score and a class (`centres`) or each class's score.
DetrRows = Literal[JoinedRows, "centres", "scores"]

_LARGEST_FRACTION = 1.5  # a corner lies at most half a picture past the edge
_DEFORMABLE_ATTENTION = "GridSample"  # every member of the family has it, except for DETR itself


def is_detr(network: ForeignNetwork) -> bool:
    """Say whether the file comes from one of the family's exporters."""
    return bool(network.joined) or _is_ultralytics_detr(network)


def recognise_detr(network: ForeignNetwork, given: OutputLayout | None) -> tuple[OutputLayout, int | None, DetrRows]:
    """Return the layout, the number of classes if the output shows it, and the form of the rows.

    Raise `InputError` if the layout is in doubt, or if the `given` one does not fit.
    """
    path = network.path
    answer = network.answers[0]
    if not _begins_with_fractions(network):
        raise InputError(f"The output of {path} is not that of a DETR, whose rows begin with fractions of the picture.")
    if not given and any("mask" in output.name for output in network.model.graph.output):
        raise InputError(f"{path} is a segmentation model. For its boxes alone, give --layout rf-detr or detr.")
    rows = network.joined or _ultralytics_rows(network)
    possible = _possible_layouts(network)
    if given and given not in possible:
        raise InputError(f"The output of {path} is not that of {given}. Try --layout {' or '.join(possible)}.")
    layout = given or _only_layout(network, possible)
    if rows in ("corners", "centres"):
        return layout, None, rows
    classes = answer.shape[1] - 4
    if layout == "detr":
        classes -= 1  # its last logit stands for "no object"
    if network.names and len(network.names) != classes:
        raise InputError(f"The output of {path} is not that of {layout} with its {len(network.names)} class names.")
    return layout, classes, rows


def _is_ultralytics_detr(network: ForeignNetwork) -> bool:
    """Say whether this is Ultralytics's RT-DETR, by the file's metadata or, for older releases, by its nodes."""
    if "head" in network.metadata:
        return bool(network.metadata["head"] == "RTDETRDecoder")
    is_theirs = network.metadata.get("author") == "Ultralytics"
    return is_theirs and network.has_operation(_DEFORMABLE_ATTENTION) and _begins_with_fractions(network)


def _begins_with_fractions(network: ForeignNetwork) -> bool:
    answer = network.answers[0]
    return bool(answer.ndim == 2 and answer.shape[1] > 4 and np.abs(answer[:, :4]).max() <= _LARGEST_FRACTION)


def _ultralytics_rows(network: ForeignNetwork) -> DetrRows:
    """Return the form of a single output's rows, or raise `InputError` if they hold no scores."""
    answer = network.answers[0]
    has_class_numbers = answer.shape[1] == 6 and bool((answer[:, 5] % 1 == 0).all())
    scores = answer[:, 4:5] if has_class_numbers else answer[:, 4:]
    if scores.min() < 0 or scores.max() > 1:
        raise InputError(f"The output of {network.path} is not that of a DETR: its boxes are not followed by scores.")
    return "centres" if has_class_numbers else "scores"


def _possible_layouts(network: ForeignNetwork) -> tuple[OutputLayout, ...]:
    if network.joined != "logits":
        return ("rt-detr",)
    if network.has_operation(_DEFORMABLE_ATTENTION):
        return "rt-detr", "rf-detr"
    return "detr", "rt-detr", "rf-detr"


def _only_layout(network: ForeignNetwork, possible: tuple[OutputLayout, ...]) -> OutputLayout:
    """Return the one `possible` layout that fits the file, or raise `InputError` if that is in doubt.

    The outputs' names are not enough, since Hugging Face uses the same ones for the whole family.
    """
    if len(possible) == 1:
        return possible[0]
    if any("dets" in node.input for node in network.model.graph.node):
        return "rf-detr"
    # DETR's last logit, "no object", wins in most rows. Where each class has its own sigmoid, all are far below zero.
    logits = network.answers[0][:, 4:]
    says_no_object = (logits.argmax(axis=1) == logits.shape[1] - 1) & (logits[:, -1] > 0)
    if "detr" in possible and says_no_object.mean() > 0.5:
        return "detr"
    raise InputError(
        f"The output of {network.path} is ambiguous, since the DETRs differ in their inputs and scores. Give --layout "
        "rt-detr for RT-DETR or D-FINE, rf-detr for RF-DETR or Deformable DETR, or detr for DETR itself."
    )
