"""Builds YOLOv1 and Fast YOLO, both as the paper describes them and as the published weights need them."""

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.layers import Connected, Dropout, Local
from lookonce_engines.models.zoo.builder import GraphBuilder


def yolov1_paper(classes: int) -> Graph:
    """Return YOLOv1 as in its paper: 24 convolutions without batch normalisation, and two connected layers."""
    net = _with_24_convolutions(GraphBuilder(448, batch_norm=False))
    return _with_papers_head(net, classes)


def yolov1(classes: int) -> Graph:
    """Return YOLOv1 as its published weights need it, with a local layer and three boxes a cell."""
    net = _with_24_convolutions(GraphBuilder(448))
    net.add(Local, filters=256, size=3, padding=1, activation="leaky")
    net.add(Dropout, probability=0.5)
    net.grid_head(classes, boxes=3)
    return net.graph()


def fast_yolo(classes: int) -> Graph:
    """Return the paper's Fast YOLO.

    The paper says only that it has 9 convolutions, with fewer filters. The widths here are those of its successors.
    """
    net = GraphBuilder(448, batch_norm=False)
    net.pooled_convs(16, 32, 64, 128, 256, 512)
    for _ in range(3):
        net.conv(1024)
    net.add(Connected, outputs=256)
    return _with_papers_head(net, classes)


def yolov1_tiny(classes: int) -> Graph:
    """Return tiny YOLOv1 as its published weights need it."""
    net = GraphBuilder(448)
    net.pooled_convs(16, 32, 64, 128, 256, 512)
    net.conv(1024)
    net.conv(256)
    net.grid_head(classes, boxes=2)
    return net.graph()


def _with_24_convolutions(net: GraphBuilder) -> GraphBuilder:
    net.conv(64, 7, stride=2)
    net.pool()
    net.conv(192)
    net.pool()
    net.bottlenecks(256, 1)
    net.bottlenecks(512, 1)
    net.pool()
    net.bottlenecks(512, 4)
    net.bottlenecks(1024, 1)
    net.pool()
    net.bottlenecks(1024, 2)
    for stride in (1, 2, 1, 1):
        net.conv(1024, stride=stride)
    return net


def _with_papers_head(net: GraphBuilder, classes: int) -> Graph:
    net.add(Connected, outputs=4096, activation="leaky")
    net.add(Dropout, probability=0.5)
    net.grid_head(classes, boxes=2)
    return net.graph()
