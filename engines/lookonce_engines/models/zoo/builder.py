"""Offers a short way to write a layer graph in Python."""

from typing import Any

from lookonce_engines.core.geometry import Size
from lookonce_engines.models.darknet import heads, layers
from lookonce_engines.models.darknet.graph import Graph


class GraphBuilder:
    """Collects the layers of a network with a square RGB input.

    Each method appends layers and returns the number of the last one, unless it says otherwise. A layer reads from the
    one before it, unless its sources are given.
    """

    def __init__(self, side: int, batch_norm: bool = True) -> None:
        self._size = Size(side, side)
        self._batch_norm = batch_norm
        self._layers: list[layers.Layer] = []

    @property
    def last(self) -> int:
        """Return the number of the latest layer."""
        return len(self._layers) - 1

    def add(self, kind: type[layers.Layer], *sources: int, **settings: Any) -> int:
        """Append a layer of any kind."""
        self._layers.append(kind(sources=sources or (self.last,), **settings))
        return self.last

    def conv(self, filters: int, size: int = 3, stride: int = 1, **other: Any) -> int:
        """Append a padded convolution, which is leaky unless `other` says otherwise."""
        settings = {"batch_norm": self._batch_norm, "activation": "leaky", **other}
        return self.add(
            layers.Convolutional, filters=filters, size=size, stride=(stride,) * 2, padding=size // 2, **settings
        )

    def linear(self, filters: int) -> int:
        """Append a 1x1 convolution with no batch normalisation and no activation."""
        return self.conv(filters, 1, batch_norm=False, activation="linear")

    def bottlenecks(self, filters: int, count: int) -> int:
        """Append `count` pairs of a 1x1 convolution of half the width and a 3x3 one of the full width."""
        for _ in range(count):
            self.conv(filters // 2, 1)
            self.conv(filters)
        return self.last

    def pool(self, size: int = 2, stride: int = 2) -> int:
        """Append a max pool with Darknet's default padding."""
        return self.add(layers.MaxPool, size=size, stride=(stride,) * 2, padding=size - 1)

    def pooled_convs(self, *widths: int) -> int:
        """Append a convolution and a pool for each width, and return the number of the last convolution."""
        for filters in widths:
            unpooled = self.conv(filters)
            self.pool()
        return unpooled

    def route(self, *sources: int, **settings: int) -> int:
        """Append a route, which concatenates its sources or goes back to one."""
        return self.add(layers.Route, *sources, **settings)

    def join_finer(self, branch: int, filters: int, finer: int) -> int:
        """Narrow the layer `branch` to `filters`, upsample it, and concatenate it with the layer `finer`.

        This is how YOLOv3 passes from one head to the next.
        """
        self.route(branch)
        self.conv(filters, 1)
        return self.route(self.add(layers.Upsample), finer)

    def anchored_head(self, kind: type[heads.AnchoredHead], **settings: Any) -> int:
        """Append a head with anchors, after the convolution that its classes and anchors call for."""
        self.linear(kind(sources=(), **settings).values_for(settings["classes"]))
        return self.add(kind, **settings)

    def grid_head(self, classes: int, boxes: int) -> int:
        """Append YOLOv1's head, after the connected layer that its classes and boxes call for."""
        head = heads.Detection(sources=(), classes=classes, boxes=boxes)
        self.add(layers.Connected, outputs=head.values_for(classes))
        return self.add(heads.Detection, classes=classes, boxes=boxes)

    def graph(self) -> Graph:
        """Return the finished graph."""
        return Graph(self._size, 3, tuple(self._layers))
