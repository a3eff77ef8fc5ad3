"""Reads and writes .weights files: a short header, then bare floats whose shapes only the layer graph knows."""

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

LONGEST_HEADER = 20  # bytes: three numbers of a version, and a 64-bit count of the pictures seen in training
_SHORT_HEADER = 16  # before version 0.2 that count had 32 bits
_FLAG_VERSION = 1000  # in old files, a version number above this is a flag for transposed connected layers

# How other files begin that people take for weights, and what to tell them.
_OTHER_FORMATS = {
    b"<": "a web page. Download the file itself, not the page that links to it",
    b"version https://git-lfs": "a Git LFS pointer. Run `git lfs pull` to fetch the real file",
    b"PK\x03\x04": "a zip archive or a PyTorch checkpoint",
    b"\x1f\x8b": "a gzip archive. Unpack it first",
}


class Header(NamedTuple):
    """Holds what the start of a .weights file says about the rest."""

    length: int  # in bytes
    transposed: bool  # connected layers are stored input by input


def check_weights(path: Path, graph: Graph) -> Header:
    """Return the file's header, or raise `InputError` if its size does not fit the graph. No weights are read."""
    header = _read_header(path)
    floats, spare_bytes = divmod(path.stat().st_size - header.length, 4)
    if floats != graph.floats or spare_bytes:
        raise InputError(
            f"{path} holds {floats:,} weights, but {graph.origin} needs {graph.floats:,}. "
            + _explain_mismatch(graph, floats, spare_bytes)
        )
    return header


def read_weights(path: Path, graph: Graph) -> Weights:
    """Return the arrays of every layer, from a file that must fit the graph exactly."""
    return _read(path, graph, check_weights(path, graph), len(graph.layers))


def read_backbone(path: Path, graph: Graph) -> Weights:
    """Read a file with only the graph's first layers, such as darknet53.conv.74. Later layers get empty entries."""
    ends = _layer_ends(graph)
    floats = floats_in_file(path)
    if floats not in ends:
        raise InputError(f"{path} does not end with a layer of {graph.origin}. Put its own .cfg beside it.")
    return _read(path, graph, _read_header(path), ends.index(floats) + 1)


def floats_in_file(path: Path) -> int:
    """Return the number of floats that follow the file's header."""
    header = _read_header(path)
    return (path.stat().st_size - header.length) // 4


def weights_file(graph: Graph, weights: Weights, pictures_seen: int = 0) -> bytes:
    """Return the content of a .weights file in version 0.2.0, which every fork of Darknet reads."""
    header = struct.pack("<3IQ", 0, 2, 0, pictures_seen)
    arrays = (layer[name] for shapes, layer in zip(graph.arrays, weights, strict=True) for name in shapes)
    return b"".join((header, *(array.astype("<f4").tobytes() for array in arrays)))


def _layer_ends(graph: Graph) -> list[int]:
    """Return, for each layer, the number of floats in a file that ends with that layer."""
    return list(itertools.accumulate(map(graph.floats_in, range(len(graph.layers)))))


def _read(path: Path, graph: Graph, header: Header, layers: int) -> Weights:
    """Return the arrays of the graph's first `layers` layers, and an empty entry for each of the others."""
    values = np.fromfile(path, "<f4", offset=header.length)
    weights: Weights = []
    start = 0
    for index, shapes in enumerate(graph.arrays[:layers]):
        if not np.isfinite(values[start : start + graph.floats_in(index)]).all():
            raise InputError(
                f"{path} holds NaN or infinite weights for {graph.locate(index)}. "
                "The file is damaged or its training diverged; use an earlier checkpoint."
            )
        arrays = {}
        for name, shape in shapes.items():
            end = start + math.prod(shape)
            arrays[name] = values[start:end].reshape(shape)
            start = end
        if header.transposed and isinstance(graph.layers[index], Connected):
            arrays["kernel"] = arrays["kernel"].reshape(shapes["kernel"][::-1]).T
        weights.append(arrays)
    return weights + [{} for _ in graph.layers[layers:]]


def _read_header(path: Path) -> Header:
    require_file(path)
    with path.open("rb") as file:
        start = file.read(256)
    for signature, what in _OTHER_FORMATS.items():
        if start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(signature):
            raise InputError(f"{path} is not a Darknet weights file but {what}.")
    if len(start) < LONGEST_HEADER:
        raise InputError(f"{path} has only {len(start)} bytes, too few for a weights file. Download it again.")
    major, minor = struct.unpack_from("<II", start)
    if max(major, minor) > 1 << 16:
        raise InputError(f"{path} is not a Darknet weights file: it does not start with a version number.")
    has_long_count = 10 * major + minor >= 2 and max(major, minor) < _FLAG_VERSION
    length = LONGEST_HEADER if has_long_count else _SHORT_HEADER
    return Header(length, transposed=max(major, minor) > _FLAG_VERSION)


def _explain_mismatch(graph: Graph, floats: int, spare_bytes: int) -> str:
    """Return the likely reason why a weights file does not fit the graph.

    It has `floats`, and `spare_bytes` left over.
    """
    classes = None if spare_bytes else class_count_that_fits(graph, floats)
    if classes:
        settings = {head.setting_for(classes) for head in graph.heads.values() if isinstance(head, BoxHead)}
        return (
            f"The file fits {classes} classes, not {graph.classes}: use the cfg that it was trained with, "
            f"which has classes={classes} in each head and {' or '.join(sorted(settings))} before it."
        )
    for index, end in enumerate(_layer_ends(graph)):
        if end == floats and not spare_bytes and end < graph.floats:
            return f"It ends after layer {index}: it is a backbone to start training from, and cannot detect."
        if end > floats:
            return f"It ends inside layer {index}: the download was cut short, or the file is for another cfg."
    return "The file is for another cfg."


def class_count_that_fits(graph: Graph, floats: int) -> int | None:
    """Return the number of classes with which the graph would have this many floats, if there is one.

    Each class adds the same number of floats, all in the layers that feed the heads.
    """
    per_class = 0
    for head in graph.heads.values():
        feeder = graph.layers[head.sources[0]]
        if not (isinstance(head, BoxHead) and isinstance(feeder, Convolutional | Connected)):
            return None
        per_channel = graph.floats_in(head.sources[0]) // graph.shapes[head.sources[0]].channels
        per_class += per_channel * head.values_per_class
    extra, remainder = divmod(floats - graph.floats, per_class)
    return graph.classes + extra if not remainder and graph.classes + extra > 0 else None


def with_norm_folded(arrays: dict[str, Floats]) -> dict[str, Floats]:
    """Return a layer's kernel and bias with its batch normalisation folded in, so that they alone compute the same."""
    if "scale" not in arrays:
        return arrays
    gain = arrays["scale"] / np.sqrt(arrays["variance"] + NORM_EPSILON)
    return {"bias": arrays["bias"] - arrays["mean"] * gain, "kernel": (arrays["kernel"].T * gain).T}
