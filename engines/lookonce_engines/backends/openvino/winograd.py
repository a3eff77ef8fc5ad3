"""Rewrites 3x3 convolutions by Winograd's method, which OpenVINO's CPU kernels do not use.

The picture is cut into overlapping tiles. In a transformed space, a tile of m x n outputs costs (m + 2)(n + 2)
products for each pair of channels, where the direct way costs 9mn. Every step is a row lookup or a matrix product,
on tensors with channels last. The transforms are in fp32, and the products in fp32 or int8.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.backends.openvino.library import ops, ov
from lookonce_engines.backends.openvino.tiles import FP32, INT8, Tile, best_tile, tiling
from lookonce_engines.core.toom_cook import transforms
from lookonce_engines.export.int8_kernels import quantised_kernel

# In an int8 network, a layer with so many channels does as well this way in fp32, and with the second better in int8.
LEAST_CHANNELS, _INT8_CHANNELS = 64, 256
_MAX_KERNEL_BYTES = 10**9  # transformed kernels are up to four times as large
_ELEMENTWISE = ("PRelu", "Relu", "Clamp", "Sigmoid", "Tanh", "Mish", "Swish")


def apply_winograd(model: Any, int8: bool = False) -> None:
    """Only layers with float kernels are rewritten. With `int8`, wide ones get their products in int8."""
    for node in model.get_ops():
        if node.get_type_name() == "Convert" and node.input_value(0).element_type == ov.Type.i8:
            node.get_rt_info()["DisableConstantFolding_0"] = True  # or int8 kernels would turn back into floats
    folding = ov.passes.Manager()
    folding.register_pass(ov.passes.ConstantFolding())
    folding.run_passes(model)
    kernel_bytes = 0
    for node in model.get_ordered_ops():
        if not _is_plain_3x3(node):
            continue
        kernel = node.input_value(1).node.data
        in_int8 = int8 and min(kernel.shape[:2]) >= _INT8_CHANNELS
        if tile := best_tile(node, INT8 if in_int8 else FP32):
            kernel_bytes += kernel.size // 9 * tile.points * (1 if in_int8 else 4)
            if kernel_bytes <= _MAX_KERNEL_BYTES:
                _replace(node, tile, in_int8, among_bytes=int8)
    model.validate_nodes_and_infer_types()


def _is_plain_3x3(node: Any) -> bool:
    if node.get_type_name() != "Convolution" or list(node.input_value(1).shape)[2:] != [3, 3]:
        return False
    settings = node.get_attributes()
    is_plain = all(list(settings[name]) == [1, 1] for name in ("strides", "dilations", "pads_begin", "pads_end"))
    return is_plain and bool(node.input_value(1).node.get_type_name() == "Constant")


def _replace(convolution: Any, tile: Tile, in_int8: bool, among_bytes: bool) -> None:
    batch, inputs, height, width = convolution.input_value(0).shape
    kernel = convolution.input_value(1).node.data
    filters, points = len(kernel), tile.points
    input_transform, kernel_transform, output_transform = map(np.kron, *map(transforms, tile))
    tile_pixels, output_rows = tiling(batch, height, width, tile)
    tiles = len(tile_pixels)

    pixels = _reshape(ops.transpose(convolution.input_value(0), _integers([0, 2, 3, 1])), -1, inputs)
    if among_bytes:  # it changes nothing, but keeps OpenVINO from looking pixels up as bytes, where 0 would pad wrongly
        pixels = ops.maximum(pixels, _floats(-1e30))
    values = ops.matmul(_floats(input_transform[None]), _lookup(pixels, tile_pixels), False, False)
    weights = (kernel_transform.astype(np.float32) @ kernel.reshape(-1, 9).T).reshape(points, filters, inputs, 1, 1)
    back = _floats(output_transform[None])
    if in_int8:
        values, steps = _products_in_int8(values, weights)
        back = ops.multiply(back, _reshape(steps, tiles, 1, points))
    else:
        values = _products(values, _floats(weights))
    values = ops.matmul(back, values, False, False)

    # What follows is done here, where it fuses with the product or spares a change of layout.
    last = convolution
    if (bias := _bias_after(last)) is not None:
        last, values = _only_reader(last), ops.add(values, _floats(bias))
    if (reader := _only_reader(last)) is not None and reader.get_type_name() in _ELEMENTWISE:
        last = reader
        values = _applied_to(values, activation=last)
    values = _reshape(values, -1, filters)
    for pool in filter(_is_2x2_pool, [reader.get_node() for reader in last.output(0).get_target_inputs()]):
        # Past the edge the last pixel comes again, which changes no maximum.
        rows = np.pad(output_rows, ((0, 0), (0, 1), (0, 1)), "edge")
        stride, (_, _, down, across) = pool.get_attributes()["strides"][0], pool.output(0).shape
        a, b, c, d = (_lookup(values, rows[:, y::stride, x::stride][:, :down, :across]) for y in (0, 1) for x in (0, 1))
        _take_the_place_of(pool, ops.maximum(ops.maximum(a, b), ops.maximum(c, d)))
    _take_the_place_of(last, _lookup(values, output_rows))


def _take_the_place_of(node: Any, channels_last: Any) -> None:
    node.output(0).replace(ops.transpose(channels_last, _integers([0, 3, 1, 2])).output(0))


def _products(values: Any, weights: Any, biases: NDArray[Any] | None = None) -> Any:
    """(tiles, points, channels) on both sides. As a grouped convolution, each point's weights are packed only once."""
    tiles, points, _ = values.shape
    values = ops.transpose(_reshape(values, 1, 1, tiles, -1), _integers([0, 3, 1, 2]))
    values = ops.group_convolution(values, weights, [1, 1], [0, 0], [0, 0], [1, 1])
    if biases is not None:
        values = ops.add(values, _floats(biases.reshape(1, -1, 1, 1)))
    return _reshape(ops.transpose(values, _integers([0, 2, 3, 1])), tiles, points, -1)


def _products_in_int8(values: Any, weights: NDArray[Any]) -> tuple[Any, Any]:
    """In units of the step of each tile's point, and those steps.

    The way back magnifies rounding errors, so each step is as fine as that point's own values allow.
    """
    steps = ops.maximum(ops.reduce_max(ops.absolute(values), _integers([2]), True), _floats(1e-12))
    steps = ops.multiply(steps, _floats(1 / 127))
    values = ops.multiply(values, ops.divide(_floats(1), steps))
    unsigned = ops.fake_quantize(values, *map(_floats, (-128, 127, 0, 255)), 256)  # the biases take the 128 off again
    whole, scale = quantised_kernel(weights.reshape(-1, *weights.shape[2:]))
    kernel = ops.multiply(ops.convert(ops.constant(whole), "f32"), _floats(scale[:, None, None, None]))
    return _products(unsigned, _reshape(kernel, *weights.shape), -128 * scale * whole.sum(axis=(1, 2, 3))), steps


def _only_reader(node: Any) -> Any:
    readers = node.output(0).get_target_inputs()
    return next(iter(readers)).get_node() if len(readers) == 1 else None


def _bias_after(convolution: Any) -> NDArray[Any] | None:
    reader = _only_reader(convolution)
    if reader is None or reader.get_type_name() != "Add":
        return None
    addend = reader.input_value(1)
    is_bias = addend.node.get_type_name() == "Constant" and list(addend.shape) == [1, reader.output(0).shape[1], 1, 1]
    return addend.node.data.ravel() if is_bias else None


def _applied_to(values: Any, activation: Any) -> Any:
    settings = [source.node for source in activation.input_values()[1:]]
    factory = ov.utils.node_factory.NodeFactory("opset13")
    return factory.create(activation.get_type_name(), [values, *settings], activation.get_attributes())


def _is_2x2_pool(node: Any) -> bool:
    if node.get_type_name() != "MaxPool":
        return False
    settings = node.get_attributes()
    shape = [list(settings[name]) for name in ("kernel", "strides", "pads_begin")]
    return shape in ([[2, 2], [stride] * 2, [0, 0]] for stride in (1, 2)) and max(settings["pads_end"]) < 2


def _lookup(table: Any, rows: NDArray[Any]) -> Any:
    return ops.gather(table, _integers(rows), _integers(0))


def _reshape(tensor: Any, *shape: int) -> Any:
    return ops.reshape(tensor, _integers(shape), False)


def _floats(values: Any) -> Any:
    return ops.constant(np.ascontiguousarray(values, np.float32))


def _integers(values: Any) -> Any:
    return ops.constant(np.array(values, np.int32, order="C"))
