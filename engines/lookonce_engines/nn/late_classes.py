"""Speeds up a head with very many classes, by computing class values only for the likeliest boxes."""

from typing import Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import AnchoredHead
from lookonce_engines.models.darknet.layers import Convolutional
from lookonce_engines.nn.network import Network

WIDE_CLASSES = 1000  # with fewer, the whole convolution is a small part of a network


class LateClasses(nn.Module):
    """Splits the convolution before a head in two: boxes for every cell, and classes for chosen cells only."""

    box_kernel: Tensor
    box_bias: Tensor

    def __init__(self, kernel: Tensor, bias: Tensor, anchors: int) -> None:
        super().__init__()
        self.anchors = anchors
        kernel = kernel.detach().float().flatten(1).unflatten(0, (anchors, -1))  # (anchors, 5 + classes, channels)
        bias = bias.detach().float().unflatten(0, (anchors, -1))
        self.register_buffer("box_kernel", kernel[:, :5].flatten(0, 1)[..., None, None].clone())
        self.register_buffer("box_bias", bias[:, :5].flatten().clone())
        for anchor in range(anchors):
            self.register_buffer(f"class_kernel{anchor}", kernel[anchor, 5:].clone())
            self.register_buffer(f"class_bias{anchor}", bias[anchor, 5:].clone())

    @classmethod
    def of(cls, network: Network) -> Self | None:
        """Return the network's last convolution split in two, or None if that is impossible or would save no time."""
        graph = network.graph
        if not _has_one_wide_head(graph):
            return None
        ((index, head),) = graph.heads.items()
        arrays = network.arrays()[index - 1]
        return cls(arrays["kernel"], arrays["bias"], len(cast(AnchoredHead, head).used_anchors))

    def boxes(self, features: Tensor) -> Tensor:
        """Return the raw x, y, w, h and objectness of every box, as (batch, anchors, cells, 5)."""
        values = functional.conv2d(features, self.box_kernel, self.box_bias).permute(0, 2, 3, 1)
        return values.reshape(-1, features.shape[2] * features.shape[3], self.anchors, 5).transpose(1, 2)

    def classes(self, features: Tensor) -> Tensor:
        """Turn the (batch, anchors, k, channels) features of chosen cells into (batch, anchors x k, classes)."""
        values = [
            functional.linear(features[:, n], getattr(self, f"class_kernel{n}"), getattr(self, f"class_bias{n}"))
            for n in range(self.anchors)
        ]
        return torch.cat(values, dim=1)


def _has_one_wide_head(graph: Graph) -> bool:
    """Say whether the graph ends in its only head, with many classes, after a plain 1x1 convolution."""
    (index, head), *others = graph.heads.items()
    if others or not isinstance(head, AnchoredHead) or head.classes < WIDE_CLASSES or index < len(graph.layers) - 1:
        return False
    feeder = graph.layers[index - 1]
    return (
        isinstance(feeder, Convolutional)
        and (feeder.size, feeder.stride, feeder.padding, feeder.groups) == (1, (1, 1), 0, 1)
        and (feeder.activation, feeder.batch_norm) == ("linear", False)
    )
