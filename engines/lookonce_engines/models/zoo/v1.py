"""YOLOv1 and Fast YOLO: as the paper has them, and as the published weights do."""

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.layers import Connected, Dropout, Local
from lookonce_engines.models.zoo.builder import GraphBuilder


def yolov1_paper(classes: int) -> Graph:
    net = _24_convolutions(GraphBuilder(448, batch_norm=False))
    return _through_4096(net, classes)


def yolov1(classes: int) -> Graph:
    net = _24_convolutions(GraphBuilder(448))
    net.add(Local, filters=256, size=3, padding=1, activation="leaky")
    net.add(Dropout, probability=0.5)
    net.grid_head(classes, boxes=3)
    return net.graph()


def fast_yolo(classes: int) -> Graph:
    """The paper says only that it has 9 convolutions, with fewer filters. The widths are those of its successors."""
    net = GraphBuilder(448, batch_norm=False)
    net.pooled_convs(16, 32, 64, 128, 256, 512)
    for _ in range(3):
        net.conv(1024)
    net.add(Connected, outputs=256)
    return _through_4096(net, classes)


def yolov1_tiny(classes: int) -> Graph:
    net = GraphBuilder(448)
    net.pooled_convs(16, 32, 64, 128, 256, 512)
    net.conv(1024)
    net.conv(256)
    net.grid_head(classes, boxes=2)
    return net.graph()


def _24_convolutions(net: GraphBuilder) -> GraphBuilder:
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


def _through_4096(net: GraphBuilder, classes: int) -> Graph:
    net.add(Connected, outputs=4096, activation="leaky")
    net.add(Dropout, probability=0.5)
    net.grid_head(classes, boxes=2)
    return net.graph()
