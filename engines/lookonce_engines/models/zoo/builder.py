"""A short way to write a layer graph."""

from typing import Any

from lookonce_engines.core.geometry import Size
from lookonce_engines.models.darknet import heads, layers
from lookonce_engines.models.darknet.graph import Graph


class GraphBuilder:
    """Each call adds a layer after the last one, unless it names its sources, and returns that layer's number."""

    def __init__(self, side: int, batch_norm: bool = True) -> None:
        self._size, self._batch_norm = Size(side, side), batch_norm
        self._layers: list[layers.Layer] = []

    @property
    def last(self) -> int:
        return len(self._layers) - 1

    def add(self, kind: type[layers.Layer], *sources: int, **settings: Any) -> int:
        self._layers.append(kind(sources=sources or (self.last,), **settings))
        return self.last

    def conv(self, filters: int, size: int = 3, stride: int = 1, **other: Any) -> int:
        settings = {"batch_norm": self._batch_norm, "activation": "leaky", **other}
        return self.add(
            layers.Convolutional, filters=filters, size=size, stride=(stride,) * 2, padding=size // 2, **settings
        )

    def linear(self, filters: int) -> int:
        return self.conv(filters, 1, batch_norm=False, activation="linear")

    def bottlenecks(self, filters: int, count: int) -> int:
        """Pairs of a narrow 1x1 and a wide 3x3 convolution."""
        for _ in range(count):
            self.conv(filters // 2, 1)
            self.conv(filters)
        return self.last

    def pool(self, size: int = 2, stride: int = 2) -> int:
        return self.add(layers.MaxPool, size=size, stride=(stride,) * 2, padding=size - 1)

    def pooled_convs(self, *widths: int) -> int:
        """A convolution and a pool for each width. Returns the last convolution."""
        for filters in widths:
            unpooled = self.conv(filters)
            self.pool()
        return unpooled

    def route(self, *sources: int, **settings: int) -> int:
        return self.add(layers.Route, *sources, **settings)

    def join_finer(self, branch: int, filters: int, finer: int) -> int:
        """YOLOv3's way up: coarse features, narrowed and upsampled, beside finer ones."""
        self.route(branch)
        self.conv(filters, 1)
        return self.route(self.add(layers.Upsample), finer)

    def anchored_head(self, kind: type[heads.AnchoredHead], **settings: Any) -> int:
        """The head, and the convolution that its classes and anchors call for."""
        self.linear(kind(sources=(), **settings).values_for(settings["classes"]))
        return self.add(kind, **settings)

    def grid_head(self, classes: int, boxes: int) -> int:
        head = heads.Detection(sources=(), classes=classes, boxes=boxes)
        self.add(layers.Connected, outputs=head.values_for(classes))
        return self.add(heads.Detection, classes=classes, boxes=boxes)

    def graph(self) -> Graph:
        return Graph(self._size, 3, tuple(self._layers))
