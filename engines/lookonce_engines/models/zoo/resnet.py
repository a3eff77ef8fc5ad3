"""Builds ResNet-18 from Darknet's layers, as a classifier and under each of the three YOLO heads."""

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import Region, Softmax, Yolo
from lookonce_engines.models.darknet.layers import AvgPool, Reorg, Shortcut
from lookonce_engines.models.zoo import v2, v3
from lookonce_engines.models.zoo.builder import GraphBuilder


def resnet18(classes: int) -> Graph:
    """Return the ResNet-18 classifier."""
    net = GraphBuilder(224)
    _body(net)
    net.add(AvgPool)
    net.linear(classes)
    net.add(Softmax)
    return net.graph()


def yolov1_resnet18(classes: int) -> Graph:
    """Return ResNet-18 under YOLOv1's head."""
    net = GraphBuilder(448)
    _body(net)
    net.conv(256)
    net.conv(128, 1)
    net.grid_head(classes, boxes=2)
    return net.graph()


def yolov2_resnet18(classes: int) -> Graph:
    """Return ResNet-18 under YOLOv2's passthrough and head."""
    net = GraphBuilder(416)
    *_, fine, _ = _body(net)
    coarse = net.conv(256)
    net.route(fine)
    net.conv(64, 1)
    # No published weights bind this network to Darknet's [reorg], which scatters a cell's features over the grid.
    net.route(net.add(Reorg, stride=2, space_to_depth=True), coarse)
    net.conv(256)
    net.anchored_head(Region, classes=classes, anchors=v2.VOC_ANCHORS)
    return net.graph()


def yolov3_resnet18(classes: int) -> Graph:
    """Return ResNet-18 under YOLOv3's three heads."""
    net = GraphBuilder(416)
    _, at_stride_8, at_stride_16, _ = _body(net)

    def add_head(narrow: int, wide: int, mask: tuple[int, ...]) -> int:
        branch = net.conv(narrow, 1)
        net.conv(wide)
        net.anchored_head(Yolo, classes=classes, anchors=v3.ANCHORS, mask=mask)
        return branch

    branch = add_head(256, 256, mask=(6, 7, 8))
    net.join_finer(branch, 128, at_stride_16)
    branch = add_head(128, 256, mask=(3, 4, 5))
    net.join_finer(branch, 64, at_stride_8)
    add_head(64, 128, mask=(0, 1, 2))
    return net.graph()


def _body(net: GraphBuilder) -> list[int]:
    """Append the backbone, and return the last layer of each stage."""
    net.conv(64, 7, stride=2, activation="relu")
    skip = net.pool(3)
    stages = []
    for filters, first_stride in ((64, 1), (128, 2), (256, 2), (512, 2)):
        for stride in (first_stride, 1):
            net.conv(filters, stride=stride, activation="relu")
            residual = net.conv(filters, activation="linear")
            if stride == 1:
                skip = net.add(Shortcut, residual, skip, activation="relu")
            else:
                net.route(skip)
                downsampled = net.conv(filters, 1, stride, activation="linear")
                skip = net.add(Shortcut, downsampled, residual, activation="relu")
        stages.append(skip)
    return stages
