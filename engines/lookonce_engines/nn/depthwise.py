"""Runs some depthwise convolutions in fp32 during bf16 training on a CPU, because their bf16 gradients are slow.

oneDNN has fast bf16 gradients only for 3x3 depthwise kernels with stride 1. The others take 3 to 7 times as long as
in fp32, which was half of a MobileNet's training step.
"""

import torch
from torch import Tensor, nn
from typing_extensions import override

from lookonce_engines.nn.blocks import ConvolutionalBlock


class _InFp32(nn.Conv2d):
    """Convolves in fp32 even under autocast, and returns the type that it was given."""

    @override
    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)


def keep_depthwise_in_fp32(network: nn.Module) -> None:
    """Replace each trained depthwise convolution that is slow in bf16 with one that computes in fp32."""
    for block in network.modules():
        if isinstance(block, ConvolutionalBlock) and _is_slow_in_bf16(layer := block.convolution):
            geometry = (layer.kernel_size, layer.stride, layer.padding, layer.dilation, layer.groups)
            replacement = _InFp32(layer.in_channels, layer.out_channels, *geometry, device="meta")  # type: ignore[arg-type]
            replacement.weight = layer.weight
            replacement.bias = layer.bias
            block.convolution = replacement


def _is_slow_in_bf16(layer: nn.Conv2d) -> bool:
    is_depthwise = layer.groups == layer.in_channels > 1
    has_fast_gradients = layer.kernel_size == (3, 3) and layer.stride == (1, 1)
    return is_depthwise and layer.weight.requires_grad and not has_fast_gradients
