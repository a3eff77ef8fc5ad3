"""How Winograd's method cuts a layer's input into tiles."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_ACTIVATION_COST = 12  # of moving one, in fp32 multiply-adds


class Arithmetic(NamedTuple):
    """The costs are fitted to layer timings on AVX2."""

    tile_sides: tuple[int, ...]  # larger tiles lose digits, and their transforms eat the saving
    product_cost: float  # in fp32 multiply-adds
    weight_cost: int  # of fetching one with all cores busy, in products


FP32, INT8 = Arithmetic((2, 3, 4), 1, 16), Arithmetic((2, 3), 0.55, 4)


class Tile(NamedTuple):
    height: int
    width: int

    @property
    def window(self) -> tuple[int, int]:
        return self.height + 2, self.width + 2

    @property
    def points(self) -> int:
        return math.prod(self.window)


def best_tile(convolution: Any, arithmetic: Arithmetic) -> Tile | None:
    """The tile that costs least, or None where the direct way is about as good."""
    batch, inputs, height, width = convolution.input_value(0).shape
    filters = convolution.output(0).shape[1]

    def cost(tile: Tile) -> float:
        tiles, points = len(tiling(batch, height, width, tile)[0]), tile.points
        transforms = inputs * (points + _ACTIVATION_COST) + filters * (math.prod(tile) + _ACTIVATION_COST)
        products = (tiles + arithmetic.weight_cost) * arithmetic.product_cost * inputs * filters
        return float(points * (tiles * transforms + products))

    best = min(itertools.starmap(Tile, itertools.product(arithmetic.tile_sides, repeat=2)), key=cost)
    return best if cost(best) < 0.9 * 9 * batch * height * width * inputs * filters else None


def tiling(batch: int, height: int, width: int, tile: Tile) -> tuple[NDArray[Any], NDArray[Any]]:
    """The input pixel at each point of each tile, and the row of the tiled output that holds each output pixel.

    Strips of one tile's height are laid end to end, with padding between them. A tile can then run on from one strip
    into the next, where it would otherwise hang over the picture's edge.
    """
    strips = math.ceil(height / tile.height)
    pitch = width + (1 if width % tile.width else tile.width)
    padding = batch * height * width  # Gather returns zeros for an index past the end
    padded = np.full((batch, strips * tile.height + 2, pitch), padding)
    padded[:, 1 : height + 1, 1 : width + 1] = np.arange(padding).reshape(batch, height, width)
    stacked = sliding_window_view(padded, tile.height + 2, axis=1)[:, :: tile.height].reshape(-1, tile.height + 2)
    ribbon = np.pad(stacked.T, ((0, 0), (0, tile.width + 1)), constant_values=padding)
    windows = sliding_window_view(ribbon, tile.window)[0, :: tile.width].reshape(-1, tile.points)

    picture, y, x = np.indices((batch, height, width))
    along = (picture * strips + y // tile.height) * pitch + x
    used, number = np.unique(along // tile.width, return_inverse=True)
    return windows[used], (number * tile.height + y % tile.height) * tile.width + along % tile.width
