"""One PyTorch module for each kind of layer."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookonce_engines.darknet import layers
from lookonce_engines.darknet.layers import Activation, Shape

_ACTIVATIONS: dict[Activation, Callable[[], nn.Module]] = {
    "linear": nn.Identity,
    "leaky": lambda: nn.LeakyReLU(0.1),
    "relu": nn.ReLU,
    "relu6": nn.ReLU6,
    "logistic": nn.Sigmoid,
    "swish": nn.SiLU,
    "mish": nn.Mish,
    "tanh": nn.Tanh,
}


class Convolutional(nn.Module):
    def __init__(self, layer: layers.Convolutional, inputs: Sequence[Shape]) -> None:
        super().__init__()
        geometry = (layer.size, layer.stride, layer.padding, layer.dilation, layer.groups)
        self.convolution = nn.Conv2d(inputs[0].channels, layer.filters, *geometry, bias=not layer.batch_norm)
        # Epsilon and momentum are those of Darknet's GPU training.
        self.norm = nn.BatchNorm2d(layer.filters, eps=1e-5, momentum=0.01) if layer.batch_norm else None
        self.activation = _ACTIVATIONS[layer.activation]()

    def forward(self, features: Tensor) -> Any:
        features = self.convolution(features)
        return self.activation(features if self.norm is None else self.norm(features))

    def arrays(self) -> dict[str, Any]:
        """The tensors behind the arrays of a .weights file, by the graph's names for them."""
        kernel, norm = self.convolution.weight, self.norm
        if norm is None:
            return {"bias": self.convolution.bias, "kernel": kernel}
        statistics = {"mean": norm.running_mean, "variance": norm.running_var}
        return {"bias": norm.bias, "scale": norm.weight, **statistics, "kernel": kernel}


class MaxPool(nn.Module):
    def __init__(self, layer: layers.MaxPool, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, features: Tensor) -> Any:
        before = self.layer.padding // 2
        pool = _OnnxMaxPool.apply if torch.onnx.is_in_onnx_export() else _max_pool
        return pool(features, self.layer.size, self.layer.stride, before, self.layer.padding - before)


def _max_pool(features: Tensor, size: int, stride: layers.Pair, before: int, after: int) -> Tensor:
    # Not zeros: cells outside the picture must never win, and leaky outputs can be negative.
    return functional.max_pool2d(functional.pad(features, (before, after) * 2, value=-torch.inf), size, stride)


class _OnnxMaxPool(torch.autograd.Function):
    """ONNX can pad a pool's sides unequally, which PyTorch cannot; that spares the engine a padded copy."""

    @staticmethod
    def forward(context: Any, *arguments: Any) -> Tensor:
        return _max_pool(*arguments)

    @staticmethod
    def symbolic(graph: Any, features: Any, size: int, stride: layers.Pair, before: int, after: int) -> Any:
        pads = (before, before, after, after)
        return graph.op("MaxPool", features, kernel_shape_i=(size, size), strides_i=stride, pads_i=pads)


class Route(nn.Module):
    def __init__(self, layer: layers.Route, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.layer = layer
        self.block_sizes = [shape.channels // layer.groups for shape in inputs]

    def forward(self, *sources: Tensor) -> Tensor:
        if self.layer.groups > 1:
            sources = tuple(
                source[:, size * self.layer.group_id : size * (self.layer.group_id + 1)]
                for source, size in zip(sources, self.block_sizes, strict=True)
            )
        return sources[0] if len(sources) == 1 else torch.cat(sources, dim=1)


class Shortcut(nn.Module):
    def __init__(self, layer: layers.Shortcut, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.own_channels, *self.other_channels = (shape.channels for shape in inputs)
        self.activation = _ACTIVATIONS[layer.activation]()

    def forward(self, total: Tensor, *others: Tensor) -> Any:
        for other, channels in zip(others, self.other_channels, strict=True):
            if channels < self.own_channels:
                total = torch.cat((total[:, :channels] + other, total[:, channels:]), dim=1)
            else:
                total = total + (other if channels == self.own_channels else other[:, : self.own_channels])
        return self.activation(total)


class Gate(nn.Module):
    def __init__(self, layer: layers.Gate, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.activation = _ACTIVATIONS[layer.activation]()

    def forward(self, gate: Tensor, features: Tensor) -> Any:
        return self.activation(gate * features)


class Upsample(nn.Module):
    def __init__(self, layer: layers.Upsample, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, features: Tensor) -> Tensor:
        if self.layer.scale != 1:
            features = features * self.layer.scale
        return functional.interpolate(features, scale_factor=float(self.layer.stride), mode="nearest")


class Reorg(nn.Module):
    def __init__(self, layer: layers.Reorg, inputs: Sequence[Shape]) -> None:
        super().__init__()
        self.layer = layer
        self.channels = inputs[0].channels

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
    layers.Convolutional: Convolutional,
    layers.MaxPool: MaxPool,
    layers.AvgPool: lambda layer, inputs: nn.AdaptiveAvgPool2d(1),
    layers.Route: Route,
    layers.Shortcut: Shortcut,
    layers.Gate: Gate,
    layers.Upsample: Upsample,
    layers.Reorg: Reorg,
    layers.Dropout: lambda layer, inputs: nn.Dropout(layer.probability),
}
