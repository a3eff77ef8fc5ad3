"""Decides which convolutions Winograd's method applies to, for both an ONNX graph and OpenVINO's."""

from collections.abc import Sequence
from typing import Any

# With this many input channels and filters, a layer is as fast by Winograd's method in fp32 as it is directly in int8.
LEAST_CHANNELS_AMONG_INT8 = 64
# With this many, Winograd's method is faster still with its products in int8.
LEAST_CHANNELS_FOR_INT8_PRODUCTS = 256


def is_plain_3x3(
    kernel_shape: Sequence[int], strides: Sequence[int], dilations: Sequence[int], pads: Sequence[int], groups: int
) -> bool:
    """Say whether a convolution is 3x3, keeps its input's size, and has no stride, dilation or groups.

    `kernel_shape` is (filters, inputs, height, width), and `pads` has all four sides.
    """
    return list(kernel_shape[2:]) == [3, 3] and all(value == 1 for value in (*strides, *dilations, *pads, groups))


def is_plain_3x3_node(node: Any) -> bool:
    """Say whether a node of an OpenVINO graph is a convolution that `is_plain_3x3` accepts."""
    if node.get_type_name() != "Convolution":  # one with groups is a node of another type
        return False
    settings = node.get_attributes()
    pads = [*settings["pads_begin"], *settings["pads_end"]]
    return is_plain_3x3(list(node.input_value(1).shape), settings["strides"], settings["dilations"], pads, groups=1)


def narrower_side(kernel_shape: Sequence[int]) -> int:
    """Return a convolution's number of filters or of input channels, whichever is less."""
    return min(kernel_shape[:2])
