"""Builds Darknet-19, YOLOv2 and YOLO9000."""

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import Anchors, Region, Softmax
from lookonce_engines.models.darknet.layers import AvgPool, Reorg
from lookonce_engines.models.zoo.builder import GraphBuilder

# In grid cells, as the published weights were trained.
COCO_ANCHORS = ((0.57273, 0.677385), (1.87446, 2.06253), (3.33843, 5.47434), (7.88282, 3.52778), (9.77052, 9.16828))
VOC_ANCHORS = ((1.3221, 1.73145), (3.19275, 4.00944), (5.05587, 8.09892), (9.47112, 4.84053), (11.2364, 10.0071))
TINY_VOC_ANCHORS = ((1.08, 1.19), (3.42, 4.41), (6.63, 11.38), (9.42, 5.11), (16.62, 10.52))
NINE_K_ANCHORS = ((0.77871, 1.14074), (3.00525, 4.31277), (9.22725, 9.61974))


def darknet19(classes: int) -> Graph:
    """Return the Darknet-19 classifier."""
    net = GraphBuilder(256)
    _darknet19_body(net)
    net.linear(classes)
    net.add(AvgPool)
    net.add(Softmax)
    return net.graph()


def yolov2(classes: int, anchors: Anchors, side: int, squeeze: bool = True) -> Graph:
    """Return YOLOv2. The published weights `squeeze` the passthrough to 64 channels; the paper keeps all 512."""
    net = GraphBuilder(side)
    fine = _darknet19_body(net)
    net.conv(1024)
    coarse = net.conv(1024)
    net.route(fine)
    if squeeze:
        net.conv(64, 1)
    net.route(net.add(Reorg, stride=2), coarse)
    net.conv(1024)
    net.anchored_head(Region, classes=classes, anchors=anchors)
    return net.graph()


def yolo9000(classes: int) -> Graph:
    """Return YOLO9000 without its tree, which is downloaded with the weights."""
    net = GraphBuilder(544)
    _darknet19_body(net)
    net.anchored_head(Region, classes=classes, anchors=NINE_K_ANCHORS)
    return net.graph()


def yolov2_tiny(classes: int, anchors: Anchors, last_filters: int) -> Graph:
    """Return tiny YOLOv2, whose published versions differ in their anchors and their last layer's width."""
    net = GraphBuilder(416)
    tiny_body(net)
    net.conv(last_filters)
    net.anchored_head(Region, classes=classes, anchors=anchors)
    return net.graph()


def tiny_body(net: GraphBuilder) -> int:
    """Append the backbone that tiny YOLOv2 and YOLOv3 share, and return its last layer at stride 16."""
    fine = net.pooled_convs(16, 32, 64, 128, 256)
    net.conv(512)
    net.pool(stride=1)
    net.conv(1024)
    return fine


def _darknet19_body(net: GraphBuilder) -> int:
    """Append the backbone, and return its last layer at stride 16."""
    net.conv(32)
    for filters, pairs in ((64, 0), (128, 1), (256, 1), (512, 2), (1024, 2)):
        fine = net.last
        net.pool()
        net.conv(filters)
        net.bottlenecks(filters, pairs)
    return fine
