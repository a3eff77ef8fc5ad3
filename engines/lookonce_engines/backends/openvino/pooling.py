"""Speeds up the max pools that follow a network's first int8 layers, without changing any value.

OpenVINO pools bytes with one call for each pixel, which takes as long as the convolution itself when a pixel has few
channels. So the convolution is split in two, for the even columns and for the odd ones. The four values of each window
then lie at the same place in four rows of pixels, and a whole row can be pooled as if it were one pixel.
"""

from typing import Any

from lookonce_engines.backends.openvino.graphs import (
    channels_first,
    channels_last,
    fold_float_constants,
    is_2x2_pool,
    only_reader,
    reading,
    reshape,
)
from lookonce_engines.backends.openvino.library import ops
from lookonce_engines.backends.openvino.winograd.layers import is_plain_3x3_node

_MOST_FILTERS = 32  # with more, the pool is a small part of the layer's time
_ACTIVATIONS = ("PRelu", "Relu")
# What stands between a quantised layer's activation and its pool: QuantizeLinear is the first two nodes, and
# DequantizeLinear the others. The offset is subtracted only if it is not zero.
_ROUNDINGS = (
    ["FakeQuantize", "Convert", "Convert", "Subtract", "Multiply"],
    ["FakeQuantize", "Convert", "Convert", "Multiply"],
)
_MOST_NODES_BEFORE_POOL = 2 + len(_ROUNDINGS[0])  # the bias, the activation and the longer rounding


def pool_whole_rows(model: Any) -> None:
    """Rewrite a quantised OpenVINO model in place, so that each narrow 3x3 layer's max pool works on whole rows."""
    if not any(map(is_2x2_pool, model.get_ops())):
        return
    fold_float_constants(model)
    for node in model.get_ordered_ops():
        is_narrow = is_plain_3x3_node(node) and node.output(0).shape[1] <= _MOST_FILTERS
        if is_narrow and (followers := _followers_up_to_pool(node)):
            _split_by_columns(node, followers)


def _followers_up_to_pool(convolution: Any) -> list[Any] | None:
    """Return a layer's bias, activation, rounding and 2x2 pool, or None unless those alone read it, in that order."""
    followers: list[Any] = []
    node = only_reader(convolution)
    while node is not None and not is_2x2_pool(node) and len(followers) < _MOST_NODES_BEFORE_POOL:
        followers.append(node)
        node = only_reader(node)
    if node is None or not is_2x2_pool(node):
        return None
    kinds = [follower.get_type_name() for follower in followers]
    is_quantised_layer = kinds[2:] in _ROUNDINGS and kinds[0] == "Add" and kinds[1] in _ACTIVATIONS
    sides = list(convolution.output(0).shape)[2:]
    halves_the_sides = [2 * side for side in list(node.output(0).shape)[2:]] == sides
    return [*followers, node] if is_quantised_layer and halves_the_sides else None


def _split_by_columns(convolution: Any, followers: list[Any]) -> None:
    """Replace a convolution and its `followers`, up to the pool, by nodes that pool whole rows."""
    bias, activation, rounding, *_, pool = followers
    batch, filters, height, width = convolution.output(0).shape
    halves = []
    for first_column in (0, 1):
        values = ops.convolution(
            *convolution.input_values(),
            strides=[1, 2],
            pads_begin=[1, 1 - first_column],
            pads_end=[1, first_column],
            dilations=[1, 1],
        )
        for step in (bias, activation, rounding):
            values = reading(values, step)
        halves.append(reshape(channels_last(values), batch, 1, height, -1))
    rows = channels_first(ops.concat(halves, axis=1))  # two pixels high, `height` wide, and a row's values deep
    pooled = ops.max_pool(rows, [2, 2], [1, 1], [0, 0], [0, 0], [2, 2]).output(0)
    whole_numbers = channels_first(reshape(channels_last(pooled), batch, height // 2, width // 2, filters))
    # This undoes the rounding. OpenVINO folds a FakeQuantize into the next layer, which it does not do for plain
    # arithmetic.
    least, greatest, least_byte, greatest_byte = rounding.input_values()[1:]
    restored = ops.fake_quantize(whole_numbers, least_byte, greatest_byte, least, greatest, levels=256)
    pool.output(0).replace(restored.output(0))
