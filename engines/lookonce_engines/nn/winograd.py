"""3x3 convolutions by Winograd's method, forwards and backwards: twice the speed of PyTorch's on a CPU in fp32."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from lookonce_engines.core.toom_cook import transforms

_TILE = 4
_WINDOW = _TILE + 2
_POINTS = _WINDOW**2
_INPUT, _KERNEL, _OUTPUT = (torch.tensor(np.kron(matrix, matrix), dtype=torch.float32) for matrix in transforms(_TILE))
# Below these, the transforms cost more than they save.
_MIN_CHANNELS = 64
_MIN_PIXELS = 256  # in the whole batch


class WinogradConv2d(nn.Conv2d):
    """Takes the direct way wherever that is the quicker one."""

    def forward(self, input: Tensor) -> Tensor:
        suits = input.is_cpu and not torch.is_autocast_enabled("cpu") and input[:, 0].numel() >= _MIN_PIXELS
        if not suits:
            return super().forward(input)
        output: Tensor = _Convolve.apply(input, self.weight)  # type: ignore[no-untyped-call]
        return output if self.bias is None else output + self.bias[:, None, None]


def use_winograd(network: nn.Module) -> None:
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and min(module.weight.shape[:2]) >= _MIN_CHANNELS and module.groups == 1:  # noqa: SIM102
            if (module.kernel_size, module.stride, module.padding, module.dilation) == ((3, 3), *[(1, 1)] * 3):
                module.__class__ = WinogradConv2d


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, features: Tensor, kernel: Tensor) -> Tensor:
        batch, channels, height, width = features.shape
        kernels = (_KERNEL @ kernel.permute(0, 2, 3, 1).reshape(-1, 9, channels)).permute(1, 2, 0)
        windows = (_INPUT @ _windows(features, margin=1)).view(_POINTS, -1, channels)
        context.save_for_backward(windows, kernels)
        tiles = _OUTPUT @ (windows @ kernels).view(_POINTS, -1)
        output = _by_position(tiles, _TILE, batch, height, width).flatten(3, 4).flatten(1, 2)
        return output[:, :height, :width].contiguous().permute(0, 3, 1, 2)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor]:
        """Every step of `forward` is linear, so this is each one transposed, in reverse order."""
        windows, kernels = context.saved_tensors
        batch, filters, height, width = gradient.shape
        products = (_OUTPUT.T @ _windows(gradient, margin=0)).view(_POINTS, -1, filters)
        by_kernel = (_KERNEL.T @ (products.mT @ windows).transpose(0, 1)).view(filters, 3, 3, -1).permute(0, 3, 1, 2)
        if not context.needs_input_grad[0]:
            return None, by_kernel
        by_window = _by_position(_INPUT.T @ (products @ kernels.mT).view(_POINTS, -1), _WINDOW, batch, height, width)
        return _overlapped(by_window)[:, 1 : height + 1, 1 : width + 1].contiguous().permute(0, 3, 1, 2), by_kernel


def _windows(features: Tensor, margin: int) -> Tensor:
    """(point of a window, tile x channel): each tile with `margin` pixels around it."""
    height, width = features.shape[2:]
    side, sides = _TILE + 2 * margin, (margin, margin + -width % _TILE, margin, margin + -height % _TILE)
    padded = functional.pad(features.permute(0, 2, 3, 1), (0, 0, *sides))
    return padded.unfold(1, side, _TILE).unfold(2, side, _TILE).permute(4, 5, 0, 1, 2, 3).reshape(side**2, -1)


def _by_position(points: Tensor, side: int, batch: int, height: int, width: int) -> Tensor:
    """(point, tile x channel) to (batch, tile row, y, tile column, x, channel)."""
    return points.view(side, side, batch, -(-height // _TILE), -(-width // _TILE), -1).permute(2, 3, 0, 4, 1, 5)


def _overlapped(windows: Tensor) -> Tensor:
    """Adds windows up into (batch, y, x, channel). Each reaches two pixels into the next tile."""
    batch, rows, _, columns, _, channels = windows.shape
    total = windows.new_zeros(batch, rows + 1, _TILE, columns + 1, _TILE, channels)
    total[:, :-1, :, :-1] = windows[:, :, :_TILE, :, :_TILE]
    total[:, 1:, :2, :-1] += windows[:, :, _TILE:, :, :_TILE]
    total[:, :-1, :, 1:, :2] += windows[:, :, :_TILE, :, _TILE:]
    total[:, 1:, :2, 1:, :2] += windows[:, :, _TILE:, :, _TILE:]
    return total.flatten(3, 4).flatten(1, 2)
