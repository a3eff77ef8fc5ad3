"""Prepares an ONNX graph to run in int8 with Winograd's method.

That combination is the fastest on CPUs without the VNNI instructions, whose int8 products are not even twice as fast as
their float products.
"""

import onnx

from lookonce_engines.backends.openvino.winograd.layers import LEAST_CHANNELS_AMONG_INT8, is_plain_3x3, narrower_side
from lookonce_engines.export.quantise import quantise
from lookonce_engines.models.contract import Precision, Ranges
from lookonce_engines.models.onnx_file import attributes_of, convolutions_with_kernels, head_layers


def quantised_around_winograd(model: onnx.ModelProto, ranges: Ranges) -> onnx.ModelProto:
    """Quantise the network to int8, except for its heads and the layers that `apply_winograd` will rewrite.

    `apply_winograd` quantises those layers itself. Keeping the heads in floats wins back the accuracy that they lose.
    """
    spared = winograd_layers(model, "int8") | head_layers(model.graph)
    return quantise(model, ranges, spared=spared)


def winograd_layers(model: onnx.ModelProto, precision: Precision) -> set[str]:
    """Return the output names of the convolutions that Winograd's method may compute in a network of this precision."""
    least_channels = LEAST_CHANNELS_AMONG_INT8 if precision == "int8" else 1
    return {
        node.output[0]
        for node, kernel in convolutions_with_kernels(model.graph)
        if _can_rewrite(node, list(kernel.dims)) and narrower_side(kernel.dims) >= least_channels
    }


def _can_rewrite(convolution: onnx.NodeProto, kernel_shape: list[int]) -> bool:
    settings = attributes_of(convolution)
    keeps_size = settings.get("auto_pad", b"").startswith(b"SAME")
    pads = [1] * 4 if keeps_size else settings.get("pads", [0] * 4)
    strides = settings.get("strides", [1, 1])
    dilations = settings.get("dilations", [1, 1])
    return is_plain_3x3(kernel_shape, strides, dilations, pads, settings.get("group", 1))
