"""Implements each kind of Darknet layer as a PyTorch module, called a block.

Blocks take and give (batch, channels, height, width). Each is made from its layer and the shapes of its inputs.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from typing_extensions import override

from lookonce_engines.models.darknet import layers
from lookonce_engines.models.darknet.layers import Activation, Shape

_ACTIVATIONS: dict[Activation, Callable[[], nn.Module]] = {
    "linear": nn.Identity,
    "leaky": lambda: nn.LeakyReLU(0.1, inplace=True),
    "relu": lambda: nn.ReLU(inplace=True),
    "relu6": nn.ReLU6,
    "logistic": nn.Sigmoid,
    "swish": nn.SiLU,
    "mish": nn.Mish,
    "tanh": nn.Tanh,
    "hard_swish": nn.Hardswish,
    "hard_sigmoid": nn.Hardsigmoid,
}


class WeightedBlock(nn.Module):
    """Is the base of the blocks that have arrays in a .weights file."""

    def arrays(self) -> dict[str, Any]:
        """Return the block's tensors, by the names that the graph gives its arrays."""
        raise NotImplementedError


class ConvolutionalBlock(WeightedBlock):
    """Applies a convolution, batch normalisation if the layer has it, and an activation."""

    def __init__(self, layer: layers.Convolutional, inputs: Sequence[Shape]) -> None:
        super().__init__()
        geometry = (layer.size, layer.stride, layer.padding, layer.dilation, layer.groups)
        self.convolution = nn.Conv2d(inputs[0].channels, layer.filters, *geometry, bias=not layer.batch_norm)
        self.norm = _norm(layer.filters, layer.batch_norm)
        self.activation = _ACTIVATIONS[layer.activation]()

    @override
    def forward(self, features: Tensor) -> Any:
        return self.activation(self.norm(self.convolution(features)))

    @override
    def arrays(self) -> dict[str, Any]:
        return _arrays_of(self.convolution, self.norm)


class ConnectedBlock(WeightedBlock):
    """Applies a fully connected layer to its flattened input, and gives (batch, outputs, 1, 1)."""

    def __init__(self, layer: layers.Connected, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.linear = nn.Linear(math.prod(inputs[0]), layer.outputs, bias=not layer.batch_norm)
        self.norm = _norm(layer.outputs, layer.batch_norm)
        self.activation = _ACTIVATIONS[layer.activation]()

    @override
    def forward(self, features: Tensor) -> Any:
        return self.activation(self.norm(self.linear(features.flatten(1))[..., None, None]))

    @override
    def arrays(self) -> dict[str, Any]:
        return _arrays_of(self.linear, self.norm)


class LocalBlock(WeightedBlock):
    """Applies a convolution that has separate weights at every position."""

    def __init__(self, layer: layers.Local, inputs: Sequence[Shape]) -> None:
        super().__init__()
        shapes = layer.arrays(inputs)
        self.layer = layer
        self.output = layer.output(inputs)
        self.kernel = nn.Parameter(torch.randn(shapes["kernel"]) * math.sqrt(2 / shapes["kernel"][-1]))
        self.bias = nn.Parameter(torch.zeros(shapes["bias"]))
        self.activation = _ACTIVATIONS[layer.activation]()

    @override
    def forward(self, features: Tensor) -> Any:
        windows = functional.unfold(features, self.layer.size, padding=self.layer.padding, stride=self.layer.stride)
        products = windows.permute(2, 0, 1) @ self.kernel.transpose(1, 2)  # (position, batch, filter)
        return self.activation(products.permute(1, 2, 0).reshape(-1, *self.output) + self.bias)

    @override
    def arrays(self) -> dict[str, Any]:
        return {"bias": self.bias, "kernel": self.kernel}


def _norm(channels: int, wanted: bool) -> nn.Module:
    return nn.BatchNorm2d(channels, eps=layers.NORM_EPSILON) if wanted else nn.Identity()


def _arrays_of(product: nn.Conv2d | nn.Linear, norm: nn.Module) -> dict[str, Any]:
    if not isinstance(norm, nn.BatchNorm2d):
        return {"bias": product.bias, "kernel": product.weight}
    statistics = {"mean": norm.running_mean, "variance": norm.running_var}
    return {"bias": norm.bias, "scale": norm.weight, **statistics, "kernel": product.weight}


class CropBlock(nn.Module):
    """Cuts out the centre of its input."""

    def __init__(self, layer: layers.Crop, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.layer = layer
        self.top = (inputs[0].height - layer.height) // 2
        self.left = (inputs[0].width - layer.width) // 2

    @override
    def forward(self, features: Tensor) -> Tensor:
        centre = features[:, :, self.top : self.top + self.layer.height, self.left : self.left + self.layer.width]
        return 2 * centre - 1 if self.layer.adjust else centre


class MaxPoolBlock(nn.Module):
    """Takes the maximum of each window, with Darknet's padding, which can be unequal on the two sides."""

    def __init__(self, layer: layers.MaxPool, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.layer = layer

    @override
    def forward(self, features: Tensor) -> Any:
        before = self.layer.padding // 2
        pool = _OnnxMaxPool.apply if torch.onnx.is_in_onnx_export() else _max_pool
        return pool(features, self.layer.size, self.layer.stride, before, self.layer.padding - before)


def _max_pool(features: Tensor, size: int, stride: layers.Pair, before: int, after: int) -> Tensor:
    # The two common forms need no padded copy.
    if before == after <= size // 2:
        return functional.max_pool2d(features, size, stride, before)
    if (before, after, *stride) == (0, 1, 2, 2) and size == 2:
        return functional.max_pool2d(features, size, stride, ceil_mode=True)
    # Not zeros: cells outside the picture must never win, and leaky outputs can be negative.
    return functional.max_pool2d(functional.pad(features, (before, after) * 2, value=-torch.inf), size, stride)


class _OnnxMaxPool(torch.autograd.Function):
    """Exports a max pool as one ONNX node with unequal padding, which spares the engine a padded copy."""

    @staticmethod
    @override
    def forward(context: Any, *arguments: Any) -> Tensor:
        return _max_pool(*arguments)

    @staticmethod
    def symbolic(graph: Any, features: Any, size: int, stride: layers.Pair, before: int, after: int) -> Any:
        pads = (before, before, after, after)
        return graph.op("MaxPool", features, kernel_shape_i=(size, size), strides_i=stride, pads_i=pads)


class AvgPoolBlock(nn.Module):
    """Takes the mean of each whole channel."""

    @override
    def forward(self, features: Tensor) -> Tensor:
        if not self.training:
            return functional.adaptive_avg_pool2d(features, 1)
        # The pool's own gradient is not channels-last, and slows the layers before it severalfold.
        return features.sum((2, 3), keepdim=True) / (features.shape[2] * features.shape[3])


class RouteBlock(nn.Module):
    """Concatenates the channels of its sources, or one group of channels from each."""

    def __init__(self, layer: layers.Route, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.layer = layer
        self.block_sizes = [shape.channels // layer.groups for shape in inputs]

    @override
    def forward(self, *sources: Tensor) -> Tensor:
        if self.layer.groups > 1:
            sources = tuple(
                source[:, size * self.layer.group_id : size * (self.layer.group_id + 1)]
                for source, size in zip(sources, self.block_sizes, strict=True)
            )
        return sources[0] if len(sources) == 1 else torch.cat(sources, dim=1)


class ShortcutBlock(nn.Module):
    """Adds its other sources to the first, over the channels that they share with it."""

    def __init__(self, layer: layers.Shortcut, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.own_channels, *self.other_channels = (shape.channels for shape in inputs)
        self.activation = _ACTIVATIONS[layer.activation]()

    @override
    def forward(self, total: Tensor, *others: Tensor) -> Any:
        for other, channels in zip(others, self.other_channels, strict=True):
            if channels < self.own_channels:
                total = torch.cat((total[:, :channels] + other, total[:, channels:]), dim=1)
            else:
                total = total + (other if channels == self.own_channels else other[:, : self.own_channels])
        return self.activation(total)


class GateBlock(nn.Module):
    """Multiplies features by a gate, which is broadcast over their positions or channels."""

    def __init__(self, layer: layers.Gate, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.activation = _ACTIVATIONS[layer.activation]()

    @override
    def forward(self, gate: Tensor, features: Tensor) -> Any:
        return self.activation(gate * features)


class UpsampleBlock(nn.Module):
    """Enlarges its input by repeating each value."""

    def __init__(self, layer: layers.Upsample, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.layer = layer

    @override
    def forward(self, features: Tensor) -> Tensor:
        if self.layer.scale != 1:
            features = features * self.layer.scale
        return functional.interpolate(features, scale_factor=float(self.layer.stride), mode="nearest")


class ReorgBlock(nn.Module):
    """Moves each square of neighbouring positions into the channels, as YOLOv2's passthrough does."""

    def __init__(self, layer: layers.Reorg, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.layer = layer
        self.channels = inputs[0].channels

    @override
    def forward(self, features: Tensor) -> Tensor:
        batch, _, height, width = features.shape
        stride = self.layer.stride
        if self.layer.space_to_depth:
            blocks = features.reshape(batch, self.channels, height // stride, stride, width // stride, stride)
        else:
            # Darknet reads the memory as if it held fewer, larger channels. Trained weights depend on that.
            blocks = features.reshape(batch, self.channels // stride**2, height, stride, width, stride)
        return blocks.permute(0, 3, 5, 1, 2, 4).reshape(
            batch, self.channels * stride**2, height // stride, width // stride
        )


BLOCKS: dict[type[layers.Layer], Callable[[Any, Sequence[Shape]], nn.Module]] = {
    layers.Convolutional: ConvolutionalBlock,
    layers.Connected: ConnectedBlock,
    layers.Local: LocalBlock,
    layers.Crop: CropBlock,
    layers.MaxPool: MaxPoolBlock,
    layers.AvgPool: lambda layer, inputs: AvgPoolBlock(),
    layers.Route: RouteBlock,
    layers.Shortcut: ShortcutBlock,
    layers.Gate: GateBlock,
    layers.Upsample: UpsampleBlock,
    layers.Reorg: ReorgBlock,
    layers.Dropout: lambda layer, inputs: nn.Dropout(layer.probability),
}
