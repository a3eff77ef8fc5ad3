"""Decodes the boxes of YOLOv8 and its successors only for the cells that score highest.

Their exported networks turn every cell's values into a box and probabilities, and reorder them several times, which
takes a seventh of YOLO11n's time on a CPU. Here the cells are chosen first, straight from the last convolutions.
"""

import numpy as np
import onnx
from onnx import TensorProto

from lookonce_engines.core.geometry import Floats
from lookonce_engines.models.contract import CAPACITY_IN_FILE, OUTPUTS
from lookonce_engines.models.foreign.layouts import Recognised
from lookonce_engines.models.foreign.network import ForeignNetwork, compiled_in_fp32
from lookonce_engines.models.foreign.wrapping import TOP_SCORES, Decoding, wrap_network
from lookonce_engines.models.onnx_file import convolutions_with_kernels, head_layers, specialised

# A cell gives its distance to each side of its box as logits for this many whole numbers. YOLO26 gives the distance.
_BINS = 16
_CHECKED_CANDIDATES = 64
_PIXEL_TOLERANCE = 0.25
_SCORE_TOLERANCE = 0.01  # as a share of the score

_CHOOSING = f"""
    best_logits = ReduceMax <keepdims = 0> (logits, two)
    row_scores = Sigmoid (best_logits)
    {TOP_SCORES}
    indices = Unsqueeze (places, two)
    chosen_logits = GatherND <batch_dims = 1> (logits, indices)
    numbers = ArgMax <axis = 2> (chosen_logits)
    class = Cast <to = {TensorProto.FLOAT}> (numbers)
    chosen_sides = GatherND <batch_dims = 1> (sides, indices)
"""
# Not a MatMul, which runtimes would compute in the reduced precision of the layers.
_DISTANCES_FROM_BINS = """
    bins = Reshape (chosen_sides, by_side)
    shares = Softmax <axis = 3> (bins)
    weighted = Mul (shares, bin_numbers)
    distances = ReduceSum <keepdims = 0> (weighted, three)
"""
_DISTANCES_AS_GIVEN = "distances = Identity (chosen_sides)"
_CANDIDATES = f"""
    before, after = Split <axis = 2> (distances, halves)
    cells = Gather (all_cells, places)
    strides = Gather (all_strides, places)
    centres = Add (cells, half)
    low_in_cells = Sub (centres, before)
    high_in_cells = Add (centres, after)
    low = Mul (low_in_cells, strides)
    high = Mul (high_in_cells, strides)
    score = Unsqueeze (scores, two)
    {OUTPUTS[0]} = Concat <axis = 2> (low, high, score, class)
"""
_CONSTANTS = {
    "three": np.array([3]),
    "by_side": np.array([0, 0, 4, _BINS]),
    "bin_numbers": np.arange(_BINS, dtype=np.float32),
}


def wrapped_with_late_boxes(
    network: ForeignNetwork, model: onnx.ModelProto, found: Recognised, free_batch: bool
) -> onnx.ModelProto | None:
    """Wrap the network as `wrap_network` does, but decode only the best cells. `model` is its graph or an edited copy.

    Return None if the network lacks the usual heads, or if the result disagrees with the network's own output.
    """
    decoding = _decoding_for(model.graph, found) if found.layout == "yolov8" and found.strides else None
    if decoding is None:
        return None
    wrapped = wrap_network(model, found, network.size, network.channels, free_batch, decoding)
    try:
        run = compiled_in_fp32(specialised(wrapped, network.size, CAPACITY_IN_FILE))
        candidates = run(network.pixels[:1])[0][0]
    except RuntimeError:
        return None
    return wrapped if _agree(candidates, network.answers[0].T[:, : 4 + (found.classes or 0)]) else None


def _decoding_for(graph: onnx.GraphProto, found: Recognised) -> Decoding | None:
    """Return the decoding of a network that ends in a layer for boxes and one for classes at each stride, or None."""
    last_layers = head_layers(graph)
    by_filters: dict[int, list[str]] = {}
    for node, kernel in convolutions_with_kernels(graph):
        if node.output[0] in last_layers:
            by_filters.setdefault(kernel.dims[0], []).append(node.output[0])
    classes = found.classes or 0
    has_bins = 4 * _BINS in by_filters and classes != 4 * _BINS
    box_filters = 4 * _BINS if has_bins else 4
    heads = {"sides": by_filters.get(box_filters, []), "logits": by_filters.get(classes, [])}
    if any(len(layers) != len(found.strides) for layers in heads.values()):
        return None

    parts = [_as_rows(name, len(layers)) for name, layers in heads.items()]
    parts += [_CHOOSING, _DISTANCES_FROM_BINS if has_bins else _DISTANCES_AS_GIVEN, _CANDIDATES]
    sources = {f"{name}_{level}": layer for name, layers in heads.items() for level, layer in enumerate(layers)}
    shapes = {"sides_shape": np.array([0, -1, box_filters]), "logits_shape": np.array([0, -1, classes])}
    return Decoding(tuple(parts), sources, _CONSTANTS | shapes)


def _as_rows(name: str, levels: int) -> str:
    """Return the text of the nodes that join the maps NAME_0, NAME_1 and so on into NAME, with a row for each cell."""
    lines = []
    for level in range(levels):
        lines.append(f"{name}_{level}_last = Transpose <perm = [0, 2, 3, 1]> ({name}_{level})")
        lines.append(f"{name}_{level}_rows = Reshape ({name}_{level}_last, {name}_shape)")
    joined = ", ".join(f"{name}_{level}_rows" for level in range(levels))
    return "\n".join([*lines, f"{name} = Concat <axis = 1> ({joined})"])


def _agree(candidates: Floats, rows: Floats) -> bool:
    """Say whether the best candidates are those of the network's own `rows` of a centre, a size and class scores."""
    best = candidates[:_CHECKED_CANDIDATES]
    corners = np.hstack((rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2))
    has_same_box = np.abs(best[:, None, :4] - corners).max(axis=2) < _PIXEL_TOLERANCE
    scores_of_class = rows[:, 4 + best[:, 5].astype(int)].T
    has_same_score = np.isclose(scores_of_class, best[:, 4:5], rtol=_SCORE_TOLERANCE, atol=0)
    own_best_scores = np.sort(rows[:, 4:].max(axis=1))[::-1][: len(best)]
    misses_none = np.allclose(best[:, 4], own_best_scores, rtol=_SCORE_TOLERANCE, atol=0)
    return bool(misses_none and (has_same_box & has_same_score).any(axis=1).all())
