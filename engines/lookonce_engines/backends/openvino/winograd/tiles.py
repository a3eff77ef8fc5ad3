"""Chooses a layer's tile, the block of output pixels that Winograd's method computes at once.

It also works out where each pixel goes when the layer's input is cut into such tiles.
"""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_ACTIVATION_COST = 12  # of moving one activation, in fp32 multiply-adds
_WORTHWHILE_COST = 0.9  # as a share of the direct way's cost


class CostModel(NamedTuple):
    """Estimates what Winograd's method costs in one precision. The figures are fitted to layer timings on AVX2."""

    tile_sides: tuple[int, ...]  # larger tiles lose digits, and their transforms eat the saving
    product_cost: float  # in fp32 multiply-adds
    weight_cost: int  # of fetching one weight with all cores busy, in products


FP32_COSTS = CostModel(tile_sides=(2, 3, 4), product_cost=1, weight_cost=16)
INT8_COSTS = CostModel(tile_sides=(2, 3), product_cost=0.55, weight_cost=4)


class WinogradTile(NamedTuple):
    """Gives the size of a tile, the block of output pixels that Winograd's method computes at once."""

    height: int
    width: int

    @property
    def window(self) -> tuple[int, int]:
        """Return the height and width of the block of input pixels from which one block of output is computed."""
        return self.height + 2, self.width + 2

    @property
    def points(self) -> int:
        """Return how many input pixels the tile reads, which is also the number of values after their transform."""
        return math.prod(self.window)


class Tiling(NamedTuple):
    """Holds the indices that cut a layer's input into blocks for Winograd's method, and that reassemble its output."""

    input_pixels: NDArray[Any]  # (tiles, points): the input pixel at each point of each tile
    output_rows: NDArray[Any]  # (batch, height, width): the row of the tiled output that holds each output pixel


def best_tile(input_shape: Sequence[int], filters: int, costs: CostModel) -> WinogradTile | None:
    """Return the size of output block with which Winograd's method computes a layer most cheaply.

    Return None where direct convolution is about as cheap. `input_shape` is (batch, channels, height, width).
    """
    batch, inputs, height, width = input_shape

    def cost(tile: WinogradTile) -> float:
        tiles = len(tiling(batch, height, width, tile).input_pixels)
        input_transform = inputs * (tile.points + _ACTIVATION_COST)
        output_transform = filters * (tile.height * tile.width + _ACTIVATION_COST)
        products = (tiles + costs.weight_cost) * costs.product_cost * inputs * filters
        return tile.points * (tiles * (input_transform + output_transform) + products)

    choices = [WinogradTile(*sides) for sides in itertools.product(costs.tile_sides, repeat=2)]
    best = min(choices, key=cost)
    direct_cost = 9 * batch * height * width * inputs * filters
    return best if cost(best) < _WORTHWHILE_COST * direct_cost else None


def tiling(batch: int, height: int, width: int, tile: WinogradTile) -> Tiling:
    """Return the indices that cut a batch of feature maps into blocks of the size `tile`, and reassemble the output.

    Strips of one tile's height are laid end to end as a ribbon, with padding between them. A tile can then run on from
    one strip into the next, where it would otherwise hang over the map's edge.
    """
    strips = math.ceil(height / tile.height)
    gap = 1 if width % tile.width else tile.width
    strip_length = width + gap
    pixel_count = batch * height * width
    padding = pixel_count  # Gather returns zeros for an index past the end
    window_height, _ = tile.window

    padded = np.full((batch, strips * tile.height + 2, strip_length), padding)
    padded[:, 1 : height + 1, 1 : width + 1] = np.arange(pixel_count).reshape(batch, height, width)
    columns = sliding_window_view(padded, window_height, axis=1)[:, :: tile.height].reshape(-1, window_height)
    ribbon = np.pad(columns.T, ((0, 0), (0, tile.width + 1)), constant_values=padding)
    windows = sliding_window_view(ribbon, tile.window)[0, :: tile.width].reshape(-1, tile.points)

    picture, y, x = np.indices((batch, height, width))
    along_ribbon = (picture * strips + y // tile.height) * strip_length + x
    used_windows, tile_number = np.unique(along_ribbon // tile.width, return_inverse=True)
    output_rows = (tile_number * tile.height + y % tile.height) * tile.width + along_ribbon % tile.width
    return Tiling(windows[used_windows], output_rows)
