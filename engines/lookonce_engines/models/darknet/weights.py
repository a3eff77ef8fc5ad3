"""The .weights format: a short header, then bare floats that only the graph gives meaning to."""

import itertools
import math
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import require_file
from lookonce_engines.core.geometry import Floats
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import BoxHead
from lookonce_engines.models.darknet.layers import NORM_EPSILON, Connected, Convolutional

Weights = list[dict[str, Floats]]  # for each layer, its arrays by name

LONGEST_HEADER = 20

_IMPOSTORS = {
    b"<": "a web page. Download the file itself, not the page that links to it",
    b"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to fetch the real file",
    b"PK\x03\x04": "a zip archive or a PyTorch checkpoint",
    b"\x1f\x8b": "a gzip archive. Unpack it first",
}


class Header(NamedTuple):
    length: int
    transposed: bool  # connected layers are stored input by input


def check_weights(path: Path, graph: Graph) -> Header:
    """Refuse a file that does not fit the graph, without loading it."""
    header = _read_header(path)
    floats, spare_bytes = divmod(path.stat().st_size - header.length, 4)
    if floats != graph.floats or spare_bytes:
        raise InputError(
            f"{path} holds {floats:,} weights, but {graph.origin} needs {graph.floats:,}. "
            + _explain_mismatch(graph, floats, spare_bytes)
        )
    return header


def read_weights(path: Path, graph: Graph) -> Weights:
    return _read(path, graph, check_weights(path, graph), len(graph.layers))


def read_backbone(path: Path, graph: Graph) -> Weights:
    """A file of the graph's first layers only, such as darknet53.conv.74. The other layers' entries are empty."""
    ends = list(itertools.accumulate(map(graph.floats_in, range(len(graph.layers)))))
    if (floats := floats_in_file(path)) not in ends:
        raise InputError(f"{path} does not end with a layer of {graph.origin}. Put its own .cfg beside it.")
    return _read(path, graph, _read_header(path), ends.index(floats) + 1)


def floats_in_file(path: Path) -> int:
    header = _read_header(path)
    return (path.stat().st_size - header.length) // 4


def weights_file(graph: Graph, weights: Weights, pictures_seen: int = 0) -> bytes:
    """In version 0.2.0, which every fork reads."""
    arrays = (layer[name] for shapes, layer in zip(graph.arrays, weights, strict=True) for name in shapes)
    return b"".join((struct.pack("<3IQ", 0, 2, 0, pictures_seen), *(array.astype("<f4").tobytes() for array in arrays)))


def _read(path: Path, graph: Graph, header: Header, layers: int) -> Weights:
    values = np.fromfile(path, "<f4", offset=header.length)
    weights: Weights = []
    start = 0
    for index, shapes in enumerate(graph.arrays[:layers]):
        if not np.isfinite(values[start : start + graph.floats_in(index)]).all():
            raise InputError(
                f"{path} holds NaN or infinite weights for {graph.locate(index)}. "
                "The file is damaged or its training diverged; use an earlier checkpoint."
            )
        weights.append({})
        for name, shape in shapes.items():
            weights[-1][name] = values[start : (start := start + math.prod(shape))].reshape(shape)
        if header.transposed and isinstance(graph.layers[index], Connected):
            weights[-1]["kernel"] = weights[-1]["kernel"].reshape(shapes["kernel"][::-1]).T
    return weights + [{} for _ in graph.layers[layers:]]


def _read_header(path: Path) -> Header:
    require_file(path)
    with path.open("rb") as file:
        start = file.read(256)
    for signature, what in _IMPOSTORS.items():
        if start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(signature):
            raise InputError(f"{path} is not a Darknet weights file but {what}.")
    if len(start) < LONGEST_HEADER:
        raise InputError(f"{path} has only {len(start)} bytes, too few for a weights file. Download it again.")
    major, minor = struct.unpack_from("<II", start)
    if max(major, minor) > 1 << 16:
        raise InputError(f"{path} is not a Darknet weights file: it does not start with a version number.")
    # The count of pictures seen grew to 64 bits in version 0.2. Versions past 1000 are flags of older files.
    return Header(20 if 10 * major + minor >= 2 and max(major, minor) < 1000 else 16, max(major, minor) > 1000)


def _explain_mismatch(graph: Graph, floats: int, spare_bytes: int) -> str:
    if not spare_bytes and (classes := class_count_that_fits(graph, floats)):
        settings = {head.setting_for(classes) for head in graph.heads.values() if isinstance(head, BoxHead)}
        return (
            f"The file fits {classes} classes, not {graph.classes}: use the cfg that it was trained with, "
            f"which has classes={classes} in each head and {' or '.join(sorted(settings))} before it."
        )
    ends = itertools.accumulate(map(graph.floats_in, range(len(graph.layers))))
    for index, end in enumerate(ends):
        if end == floats and not spare_bytes and end < graph.floats:
            return f"It ends after layer {index}: it is a backbone to start training from, and cannot detect."
        if end > floats:
            return f"It ends inside layer {index}: the download was cut short, or the file is for another cfg."
    return "The file is for another cfg."


def class_count_that_fits(graph: Graph, floats: int) -> int | None:
    """Each class adds the same number of floats, all in the layers that feed the heads."""
    per_class = 0
    for head in graph.heads.values():
        feeder = graph.layers[head.sources[0]]
        if not (isinstance(head, BoxHead) and isinstance(feeder, Convolutional | Connected)):
            return None
        per_class += graph.floats_in(head.sources[0]) // graph.shapes[head.sources[0]].channels * head.values_per_class
    extra, remainder = divmod(floats - graph.floats, per_class)
    return graph.classes + extra if not remainder and graph.classes + extra > 0 else None


def with_norm_folded(arrays: dict[str, Floats]) -> dict[str, Floats]:
    """The kernel and bias that compute the same without batch norm."""
    if "scale" not in arrays:
        return arrays
    gain = arrays["scale"] / np.sqrt(arrays["variance"] + NORM_EPSILON)
    return {"bias": arrays["bias"] - arrays["mean"] * gain, "kernel": (arrays["kernel"].T * gain).T}
