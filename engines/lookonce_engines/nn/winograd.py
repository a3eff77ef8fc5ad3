"""Computes 3x3 convolutions by Winograd's method, forwards and backwards, for training on a CPU in fp32.

The picture is cut into tiles of 4x4 outputs, each of which depends on a window of 6x6 inputs. Once the windows and the
kernel are transformed, a tile needs 36 products for each pair of channels instead of 144.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lookonce_engines.nn.toom_cook import transforms

_TILE = 4
_WINDOW = _TILE + 2
_POINTS = _WINDOW**2
# A Kronecker product applies a transform along both sides of a flattened window at once.
_INPUT, _KERNEL, _OUTPUT = (torch.tensor(np.kron(matrix, matrix), dtype=torch.float32) for matrix in transforms(_TILE))
# Below these, the transforms cost more than they save.
_MIN_CHANNELS = 64
_MIN_PIXELS = 256  # in the whole batch


class WinogradConv2d(nn.Conv2d):
    """Stands in for a 3x3 `Conv2d` with a stride and a padding of 1."""

    def forward(self, input: Tensor) -> Tensor:
        """Convolve by Winograd's method, or directly where that is quicker: on a GPU, in bf16, or for few pixels."""
        if not input.is_cpu or torch.is_autocast_enabled("cpu") or input[:, 0].numel() < _MIN_PIXELS:
            return super().forward(input)
        output: Tensor = _Convolve.apply(input, self.weight)  # type: ignore[no-untyped-call]
        return output if self.bias is None else output + self.bias[:, None, None]


def use_winograd(network: nn.Module) -> None:
    """Replace each convolution that gains by it with a `WinogradConv2d` that has the same parameters."""
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.Conv2d) and _gains_by_winograd(child):
                # On the meta device, no weights are allocated and no random numbers are drawn.
                replacement = WinogradConv2d(child.in_channels, child.out_channels, 3, padding=1, device="meta")
                replacement.weight = child.weight
                replacement.bias = child.bias
                parent.add_module(name, replacement)


def _gains_by_winograd(layer: nn.Conv2d) -> bool:
    return (
        layer.kernel_size == (3, 3)
        and layer.stride == layer.padding == layer.dilation == (1, 1)
        and layer.groups == 1
        and min(layer.in_channels, layer.out_channels) >= _MIN_CHANNELS
    )


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, kernel: Tensor) -> Tensor:
        """Convolve (batch, channels, height, width) features with a (filters, channels, 3, 3) kernel."""
        batch, channels, height, width = features.shape
        kernels = (_KERNEL @ kernel.permute(0, 2, 3, 1).reshape(-1, 9, channels)).permute(1, 2, 0)
        windows = (_INPUT @ _windows(features, margin=1)).view(_POINTS, -1, channels)
        context.save_for_backward(windows, kernels)
        tiles = _OUTPUT @ (windows @ kernels).view(_POINTS, -1)
        output = _by_position(tiles, _TILE, batch, height, width).flatten(3, 4).flatten(1, 2)
        return output[:, :height, :width].contiguous().permute(0, 3, 1, 2)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        """Return the gradients by the features and by the kernel.

        Every step of `forward` is linear, so this takes each one transposed, in reverse order.
        """
        windows, kernels = context.saved_tensors
        batch, filters, height, width = gradient.shape
        products = (_OUTPUT.T @ _windows(gradient, margin=0)).view(_POINTS, -1, filters)
        by_kernel = (_KERNEL.T @ (products.mT @ windows).transpose(0, 1)).view(filters, 3, 3, -1).permute(0, 3, 1, 2)
        if not context.needs_input_grad[0]:
            return None, by_kernel
        by_window = _by_position(_INPUT.T @ (products @ kernels.mT).view(_POINTS, -1), _WINDOW, batch, height, width)
        return _overlapped(by_window)[:, 1 : height + 1, 1 : width + 1].contiguous().permute(0, 3, 1, 2), by_kernel


def _windows(features: Tensor, margin: int) -> Tensor:
    """Cut the features into tiles with `margin` pixels around each, as (point of a window, tile x channel)."""
    height, width = features.shape[2:]
    side = _TILE + 2 * margin
    right = margin + -width % _TILE  # up to a whole number of tiles
    bottom = margin + -height % _TILE
    padded = functional.pad(features.permute(0, 2, 3, 1), (0, 0, margin, right, margin, bottom))
    return padded.unfold(1, side, _TILE).unfold(2, side, _TILE).permute(4, 5, 0, 1, 2, 3).reshape(side**2, -1)


def _by_position(points: Tensor, side: int, batch: int, height: int, width: int) -> Tensor:
    """Rearrange (point, tile x channel) as (batch, tile row, y, tile column, x, channel)."""
    rows = math.ceil(height / _TILE)
    columns = math.ceil(width / _TILE)
    return points.view(side, side, batch, rows, columns, -1).permute(2, 3, 0, 4, 1, 5)


def _overlapped(windows: Tensor) -> Tensor:
    """Add windows up into (batch, y, x, channel). Each reaches two pixels into the next tile."""
    batch, rows, _, columns, _, channels = windows.shape
    total = windows.new_zeros(batch, rows + 1, _TILE, columns + 1, _TILE, channels)
    total[:, :-1, :, :-1] = windows[:, :, :_TILE, :, :_TILE]
    total[:, 1:, :2, :-1] += windows[:, :, _TILE:, :, :_TILE]
    total[:, :-1, :, 1:, :2] += windows[:, :, :_TILE, :, _TILE:]
    total[:, 1:, :2, 1:, :2] += windows[:, :, _TILE:, :, _TILE:]
    return total.flatten(3, 4).flatten(1, 2)
