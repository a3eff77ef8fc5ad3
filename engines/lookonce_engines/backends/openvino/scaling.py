"""Spares a float network two changes of layout at its input.

A network's pixels come with channels last. It transposes them, scales them and convolves them, and OpenVINO's
convolution transposes them back. If the scaling comes first, the two transposes meet and cancel.
"""

import math
from typing import Any

from lookonce_engines.backends.openvino.graphs import channels_first, only_reader, readers, reshape
from lookonce_engines.backends.openvino.library import ops


def scale_before_transposing(model: Any) -> None:
    """Rewrite an OpenVINO model in place, if it begins by scaling its transposed pixels for a float convolution."""
    (pixels,) = model.get_parameters()
    for floats in _readers_of_type(pixels, "Convert"):
        transposed = only_reader(floats)
        if transposed is None or transposed.get_type_name() != "Transpose":
            continue
        for scaled in _readers_of_type(transposed, "Multiply"):
            factor = scaled.input_value(1)
            if math.prod(factor.shape) == 1 and _readers_of_type(scaled, "Convolution"):
                # The pixels are scaled as one long row, which keeps OpenVINO from moving the transpose ahead again.
                row = ops.multiply(reshape(floats, 1, -1), reshape(factor, 1))
                scaled.output(0).replace(channels_first(reshape(row, *pixels.shape)).output(0))


def _readers_of_type(node: Any, type_name: str) -> list[Any]:
    return [reader for reader in readers(node) if reader.get_type_name() == type_name]
