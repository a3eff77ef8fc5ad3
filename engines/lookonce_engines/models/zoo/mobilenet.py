"""MobileNetV3-Large (Howard et al., 2019) in Darknet's layers, alone and under YOLOv3's head."""

from typing import NamedTuple

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import Softmax, Yolo
from lookonce_engines.models.darknet.layers import Activation, AvgPool, Gate, Shortcut
from lookonce_engines.models.zoo import v3
from lookonce_engines.models.zoo.builder import GraphBuilder


class _Block(NamedTuple):
    expanded: int
    filters: int
    size: int
    squeezed: int = 0  # the width of its channel gate, if it has one


# The first block of every stage but the first halves the size.
_STAGES: tuple[tuple[Activation, list[_Block]], ...] = (
    ("relu", [_Block(16, 16, 3)]),
    ("relu", [_Block(64, 24, 3), _Block(72, 24, 3)]),
    ("relu", [_Block(72, 40, 5, 24), *[_Block(120, 40, 5, 32)] * 2]),
    (
        "hard_swish",
        [*(_Block(wide, 80, 3) for wide in (240, 200, 184, 184)), _Block(480, 112, 3, 120), _Block(672, 112, 3, 168)],
    ),
    ("hard_swish", [_Block(672, 160, 5, 168), *[_Block(960, 160, 5, 240)] * 2]),
)


def mobilenetv3(classes: int) -> Graph:
    net = GraphBuilder(224)
    _body(net)
    net.add(AvgPool)
    net.conv(1280, 1, batch_norm=False, activation="hard_swish")
    net.linear(classes)
    net.add(Softmax)
    return net.graph()


def yolov3_mobilenetv3(classes: int) -> Graph:
    net = GraphBuilder(416)
    _, _, at_stride_8, at_stride_16, _ = _body(net)
    # Spatial pyramid pooling, so that a cell sees the whole of a large object.
    pyramid = [net.conv(192, 1), net.pool(5, 1), net.pool(5, 1)]
    net.route(*pyramid)
    scales = ((192, 256, 6, (128, at_stride_16)), (128, 160, 3, (64, at_stride_8)), (64, 96, 0, None))
    for narrow, wide, first, finer in scales:
        net.conv(narrow, 1)
        branch = net.conv(wide)
        net.anchored_head(Yolo, classes=classes, anchors=v3.ANCHORS, mask=(first, first + 1, first + 2))
        if finer is not None:
            net.join_finer(branch, *finer)
    return net.graph()


def _body(net: GraphBuilder) -> list[int]:
    """Returns the last block of each stage."""
    skip, channels = net.conv(16, stride=2, activation="hard_swish"), 16
    stages: list[int] = []
    for activation, blocks in _STAGES:
        for number, block in enumerate(blocks):
            stride = 2 if stages and number == 0 else 1
            if block.expanded != channels:
                net.conv(block.expanded, 1, activation=activation)
            features = net.conv(block.expanded, block.size, stride, groups=block.expanded, activation=activation)
            if block.squeezed:
                net.add(AvgPool)
                net.conv(block.squeezed, 1, batch_norm=False, activation="relu")
                net.add(Gate, net.conv(block.expanded, 1, batch_norm=False, activation="hard_sigmoid"), features)
            net.conv(block.filters, 1, activation="linear")
            if stride == 1 and block.filters == channels:
                net.add(Shortcut, net.last, skip)
            skip, channels = net.last, block.filters
        stages.append(skip)
    net.conv(960, 1, activation="hard_swish")
    return stages
