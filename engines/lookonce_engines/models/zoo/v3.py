"""Builds Darknet-53, YOLOv3, and the tiny networks that share YOLOv3's head."""

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import Softmax, Yolo
from lookonce_engines.models.darknet.layers import AvgPool, Shortcut
from lookonce_engines.models.zoo.builder import GraphBuilder
from lookonce_engines.models.zoo.v2 import tiny_body

# In input pixels, from clustering COCO's boxes.
ANCHORS = ((10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (156, 198), (373, 326))
TINY_ANCHORS = ((10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319))


def darknet53(classes: int) -> Graph:
    """Return the Darknet-53 classifier."""
    net = GraphBuilder(256)
    _darknet53_body(net)
    net.add(AvgPool)
    net.linear(classes)
    net.add(Softmax)
    return net.graph()


def yolov3(classes: int, spp: bool = False) -> Graph:
    """Return YOLOv3. `spp` adds spatial pyramid pooling before its first head."""
    net = GraphBuilder(608)
    *_, at_stride_8, at_stride_16, _ = _darknet53_body(net)
    for filters, first_anchor, finer in ((1024, 6, at_stride_16), (512, 3, at_stride_8), (256, 0, None)):
        net.bottlenecks(filters, 1)
        if spp and filters == 1024:
            _spatial_pyramid(net)
        net.bottlenecks(filters, 1)
        branch = net.conv(filters // 2, 1)
        net.conv(filters)
        net.anchored_head(Yolo, classes=classes, anchors=ANCHORS, mask=tuple(range(first_anchor, first_anchor + 3)))
        if finer is not None:
            net.join_finer(branch, filters // 4, finer)
    return net.graph()


def yolov3_tiny(classes: int) -> Graph:
    """Return tiny YOLOv3, with the anchor masks that its published weights were trained with."""
    net = GraphBuilder(416)
    return _tiny_heads(net, tiny_body(net), classes, scale_xy=1.0)


def yolov4_tiny(classes: int) -> Graph:
    """Return tiny YOLOv4."""
    net = GraphBuilder(416)
    net.conv(32, stride=2)
    net.conv(64, stride=2)
    for filters in (64, 128, 256):
        whole = net.conv(filters)
        net.route(whole, groups=2, group_id=1)
        first = net.conv(filters // 2)
        net.route(net.conv(filters // 2), first)
        fine = net.conv(filters, 1)
        net.route(whole, fine)
        net.pool()
    net.conv(512)
    return _tiny_heads(net, fine, classes, scale_xy=1.05)


def _darknet53_body(net: GraphBuilder) -> list[int]:
    """Append the backbone, and return the last layer at each stride."""
    net.conv(32)
    stages = []
    for filters, blocks in ((64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)):
        skip = net.conv(filters, stride=2)
        for _ in range(blocks):
            skip = net.add(Shortcut, net.bottlenecks(filters, 1), skip)
        stages.append(skip)
    return stages


def _spatial_pyramid(net: GraphBuilder) -> None:
    features = net.conv(512, 1)
    pools = [net.pool(5, stride=1)]
    for size in (9, 13):
        net.route(features)
        pools.append(net.pool(size, stride=1))
    net.route(*reversed(pools), features)


def _tiny_heads(net: GraphBuilder, fine: int, classes: int, scale_xy: float) -> Graph:
    """Append the two heads of a tiny network, and return the graph. `fine` is a layer at stride 16."""
    head = {"classes": classes, "anchors": TINY_ANCHORS, "scale_xy": scale_xy}
    branch = net.conv(256, 1)
    net.conv(512)
    net.anchored_head(Yolo, **head, mask=(3, 4, 5))
    net.join_finer(branch, 128, fine)
    net.conv(256)
    net.anchored_head(Yolo, **head, mask=(1, 2, 3))  # not 0, 1, 2: see darknet.corrections
    return net.graph()
