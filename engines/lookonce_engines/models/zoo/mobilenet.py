"""Builds MobileNetV3-Large (Howard et al., 2019) from Darknet's layers, as a classifier and as a detector."""

from typing import NamedTuple

from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.darknet.heads import Softmax, Yolo
from lookonce_engines.models.darknet.layers import Activation, AvgPool, Gate, Shortcut
from lookonce_engines.models.zoo.builder import GraphBuilder


class _Block(NamedTuple):
    """Describes an inverted residual block, as a row of the paper's table 1."""

    expanded: int  # the channels of its depthwise convolution
    filters: int  # the channels of its output
    size: int  # of its depthwise kernel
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

# The first two are for a camera's distant cars and people. The others are k-means clusters of VOC's boxes.
_ANCHORS = (
    *((14, 15), (16, 44), (29, 39), (82, 60), (52, 114)),
    *((160, 113), (99, 197), (171, 262)),
    *((335, 166), (276, 329), (448, 305)),
)


def mobilenetv3(classes: int) -> Graph:
    """Return the MobileNetV3-Large classifier."""
    net = GraphBuilder(224)
    _body(net)
    net.add(AvgPool)
    net.conv(1280, 1, batch_norm=False, activation="hard_swish")
    net.linear(classes)
    net.add(Softmax)
    return net.graph()


def yolov3_mobilenetv3(classes: int) -> Graph:
    """Return MobileNetV3-Large under YOLOv3's three heads, which is the built-in model's network."""
    net = GraphBuilder(416)
    _, _, at_stride_8, at_stride_16, _ = _body(net)
    # Spatial pyramid pooling, so that a cell sees the whole of a large object.
    pyramid = [net.conv(192, 1), net.pool(5, 1), net.pool(5, 1)]
    net.route(*pyramid)

    def add_head(narrow: int, wide: int, mask: tuple[int, ...]) -> int:
        net.conv(narrow, 1)
        branch = net.conv(wide)
        net.anchored_head(Yolo, classes=classes, anchors=_ANCHORS, mask=mask)
        return branch

    branch = add_head(192, 256, mask=(8, 9, 10))
    net.join_finer(branch, 128, at_stride_16)
    branch = add_head(128, 160, mask=(5, 6, 7))
    net.join_finer(branch, 64, at_stride_8)
    add_head(64, 96, mask=(0, 1, 2, 3, 4))
    return net.graph()


def _body(net: GraphBuilder) -> list[int]:
    """Append the backbone, and return the last layer of each stage."""
    channels = 16
    skip = net.conv(channels, stride=2, activation="hard_swish")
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
                gate = net.conv(block.expanded, 1, batch_norm=False, activation="hard_sigmoid")
                net.add(Gate, gate, features)
            net.conv(block.filters, 1, activation="linear")
            if stride == 1 and block.filters == channels:
                net.add(Shortcut, net.last, skip)
            skip = net.last
            channels = block.filters
        stages.append(skip)
    net.conv(960, 1, activation="hard_swish")
    return stages
