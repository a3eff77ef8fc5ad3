"""Replaces the 3x3 convolutions in an OpenVINO graph by the steps of Winograd's method."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.backends.openvino.graphs import (
    channels_first,
    channels_last,
    floats,
    fold_float_constants,
    integers,
    is_2x2_pool,
    only_reader,
    readers,
    reading,
    reshape,
)
from lookonce_engines.backends.openvino.library import ops
from lookonce_engines.backends.openvino.winograd.layers import (
    LEAST_CHANNELS_FOR_INT8_PRODUCTS,
    is_plain_3x3_node,
    narrower_side,
)
from lookonce_engines.backends.openvino.winograd.tiles import FP32_COSTS, INT8_COSTS, WinogradTile, best_tile, tiling
from lookonce_engines.export.int8_kernels import quantised_kernel
from lookonce_engines.nn.toom_cook import transforms

_MAX_KERNEL_BYTES = 10**9  # of all transformed kernels, which are up to four times as large as the plain ones
_ELEMENTWISE = ("PRelu", "Relu", "Clamp", "Sigmoid", "Tanh", "Mish", "Swish")


def apply_winograd(model: Any, int8: bool = False) -> None:
    """Rewrite an OpenVINO model in place, so that its 3x3 float convolutions use Winograd's method where it is faster.

    `int8` says that the rest of the network is quantised. Layers with many channels then multiply in int8 too.
    """
    fold_float_constants(model)
    kernel_bytes = 0
    for node in model.get_ordered_ops():
        if not _can_rewrite(node):
            continue
        kernel = node.input_value(1).node.data
        int8_products = int8 and narrower_side(kernel.shape) >= LEAST_CHANNELS_FOR_INT8_PRODUCTS
        tile = best_tile(node.input_value(0).shape, len(kernel), INT8_COSTS if int8_products else FP32_COSTS)
        if tile is None:
            continue
        bytes_a_weight = 1 if int8_products else 4
        kernel_bytes += kernel.size // 9 * tile.points * bytes_a_weight
        if kernel_bytes <= _MAX_KERNEL_BYTES:
            values, output_rows = _convolve_in_tiles(node, tile, int8_products, is_network_int8=int8)
            _replace_with_followers(node, values, output_rows)
    model.validate_nodes_and_infer_types()


def _can_rewrite(node: Any) -> bool:
    return is_plain_3x3_node(node) and node.input_value(1).node.get_type_name() == "Constant"


def _convolve_in_tiles(
    convolution: Any, tile: WinogradTile, int8_products: bool, is_network_int8: bool
) -> tuple[Any, NDArray[Any]]:
    """Build the nodes that compute a convolution by Winograd's method, in output blocks of the size `tile`.

    Return the last node, of shape (tiles, pixels of a tile, filters), and a (batch, height, width) array that gives
    each output pixel's row in that node once its first two axes are merged. `int8_products` makes this layer multiply
    in int8, and `is_network_int8` says that the layers around it are quantised.
    """
    batch, inputs, height, width = convolution.input_value(0).shape
    kernel = convolution.input_value(1).node.data
    input_transform, kernel_transform, output_transform = (
        np.kron(down, across) for down, across in zip(transforms(tile.height), transforms(tile.width), strict=True)
    )
    input_pixels, output_rows = tiling(batch, height, width, tile)

    pixels = reshape(channels_last(convolution.input_value(0)), -1, inputs)
    if is_network_int8:
        # This changes no value, but keeps OpenVINO from looking pixels up as quantised bytes. The lookup pads with 0,
        # and the byte 0 need not stand for the value 0.
        pixels = ops.maximum(pixels, floats(-1e30))
    values = ops.matmul(floats(input_transform[None]), _lookup(pixels, input_pixels), False, False)
    weights = kernel_transform.astype(np.float32) @ kernel.reshape(-1, 9).T
    weights = weights.reshape(tile.points, len(kernel), inputs, 1, 1)
    transform_back = floats(output_transform[None])
    if int8_products:
        values, steps = _products_in_int8(values, weights)
        transform_back = ops.multiply(transform_back, reshape(steps, len(input_pixels), 1, tile.points))
    else:
        values = _products(values, floats(weights))
    return ops.matmul(transform_back, values, False, False), output_rows


def _replace_with_followers(convolution: Any, values: Any, output_rows: NDArray[Any]) -> None:
    """Replace a convolution, and the bias, activation and 2x2 pools that follow it, by nodes that read `values`.

    `values` is the convolution's output by Winograd's method, block by block, and `output_rows` gives each pixel's row
    in it. In that layout, the following steps fuse with the matrix product or spare a change of layout.
    """
    filters = convolution.output(0).shape[1]
    last = convolution
    bias = _bias_after(convolution)
    if bias is not None:
        last = only_reader(convolution)
        values = ops.add(values, floats(bias))
    reader = only_reader(last)
    if reader is not None and reader.get_type_name() in _ELEMENTWISE:
        last = reader
        values = reading(values, reader)
    values = reshape(values, -1, filters)
    for pool in filter(is_2x2_pool, readers(last)):
        _replace(pool, _pooled(values, output_rows, pool))
    _replace(last, _lookup(values, output_rows))


def _pooled(values: Any, output_rows: NDArray[Any], pool: Any) -> Any:
    """Return a node with the output of the 2x2 max `pool`, made by looking up the four pixels of each window.

    `values` has one row of channels for each pixel of the pool's input, and `output_rows` gives each pixel's row.
    """
    rows = np.pad(output_rows, ((0, 0), (0, 1), (0, 1)), "edge")  # the last pixel comes again, which changes no maximum
    stride = pool.get_attributes()["strides"][0]
    _, _, height, width = pool.output(0).shape
    top_left, top_right, bottom_left, bottom_right = (
        _lookup(values, rows[:, y::stride, x::stride][:, :height, :width])
        for y, x in itertools.product((0, 1), repeat=2)
    )
    return ops.maximum(ops.maximum(top_left, top_right), ops.maximum(bottom_left, bottom_right))


def _products(values: Any, weights: Any, biases: NDArray[Any] | None = None) -> Any:
    """Return a node that does the multiplications of Winograd's method, between the two transforms.

    `values` and the result are (tiles, points, channels), where a point is one position in a transformed block of
    pixels. Each point's channels are multiplied by that point's matrix of `weights`. This is written as a grouped
    convolution, since OpenVINO then packs the weights only once.
    """
    tiles, points, _ = values.shape
    values = channels_first(reshape(values, 1, 1, tiles, -1))
    values = ops.group_convolution(values, weights, [1, 1], [0, 0], [0, 0], [1, 1])
    if biases is not None:
        values = ops.add(values, floats(biases.reshape(1, -1, 1, 1)))
    return reshape(channels_last(values), tiles, points, -1)


def _products_in_int8(values: Any, weights: NDArray[Any]) -> tuple[Any, Any]:
    """Do the multiplications of `_products` in int8, and return nodes with the products and the quantisation steps.

    `values` is (tiles, points, channels). The products must still be multiplied by the steps. The output transform
    magnifies rounding errors, so each point of each tile has its own step, as fine as its channels' values allow.
    """
    peaks = ops.maximum(ops.reduce_max(ops.absolute(values), integers([2]), True), floats(1e-12))
    steps = ops.multiply(peaks, floats(1 / 127))
    signed = ops.multiply(values, ops.divide(floats(1), steps))
    unsigned = ops.fake_quantize(signed, floats(-128), floats(127), floats(0), floats(255), 256)
    whole, scale = quantised_kernel(weights.reshape(-1, *weights.shape[2:]))
    kernel = ops.multiply(ops.convert(ops.constant(whole), "f32"), floats(scale[:, None, None, None]))
    biases = -128 * scale * whole.sum(axis=(1, 2, 3))  # they take off the 128 that made the values unsigned
    return _products(unsigned, reshape(kernel, *weights.shape), biases), steps


def _bias_after(convolution: Any) -> NDArray[Any] | None:
    reader = only_reader(convolution)
    if reader is None or reader.get_type_name() != "Add":
        return None
    addend = reader.input_value(1)
    is_bias = addend.node.get_type_name() == "Constant" and list(addend.shape) == [1, reader.output(0).shape[1], 1, 1]
    return addend.node.data.ravel() if is_bias else None


def _replace(node: Any, with_channels_last: Any) -> None:
    node.output(0).replace(channels_first(with_channels_last).output(0))


def _lookup(table: Any, rows: NDArray[Any]) -> Any:
    return ops.gather(table, integers(rows), integers(0))
