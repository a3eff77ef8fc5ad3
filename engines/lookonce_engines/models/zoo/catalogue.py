"""Lists the networks that `--model` knows by name."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from lookonce_engines.models.darknet.corrections import YOLOV3_TINY_SHA256
from lookonce_engines.models.darknet.graph import Graph
from lookonce_engines.models.zoo import mobilenet, resnet, v1, v2, v3
from lookonce_engines.models.zoo.class_names import COCO, IMAGENET, NINE_K, VOC


class ZooEntry(NamedTuple):
    """Says how to build a named network, and where its weights come from."""

    build: Callable[[int], Graph]  # takes the number of classes
    names: tuple[str, ...]
    urls: tuple[str, ...] = ()  # of the published weights, in the order in which they are tried
    timm: str | None = None  # the Hugging Face repository of the weights, if they are timm's
    start: str | None = None  # if it has no weights: the zoo model whose weights start its training
    tree: str | None = None  # the URL of its tree file, which has a names file beside it
    sha256: str | None = None  # of the published weights, where it is known


def _redmon(file: str) -> tuple[str, ...]:
    """Return a file's addresses at its author's present host, and at the one that the papers' pages first gave."""
    return f"https://data.pjreddie.com/files/{file}", f"https://pjreddie.com/media/files/{file}"


_YOLOV3_SHA256 = "523e4e69e1d015393a1b0a441cef1d9c7659e3eb2d7e15f793f060a21b32f297"
_YOLOV4_TINY_SHA256 = "cf9fbfd0f6d4869b35762f56100f50ed05268084078805f0e7989efe5bb8ca87"
_BOCHKOVSKIY = "https://github.com/AlexeyAB/darknet/releases/download/darknet_yolo_v4_pre"
_DARKNET_DATA = "https://raw.githubusercontent.com/pjreddie/darknet/master/data"

ZOO = {
    "yolov1": ZooEntry(v1.yolov1, VOC, _redmon("yolov1/yolov1.weights")),
    "yolov1-tiny": ZooEntry(v1.yolov1_tiny, VOC, _redmon("yolov1/tiny-yolov1.weights")),
    "yolov1-paper": ZooEntry(v1.yolov1_paper, VOC, start="yolov1"),
    "fast-yolo": ZooEntry(v1.fast_yolo, VOC, start="yolov1-tiny"),
    "yolov2": ZooEntry(partial(v2.yolov2, anchors=v2.COCO_ANCHORS, side=608), COCO, _redmon("yolov2.weights")),
    "yolov2-voc": ZooEntry(partial(v2.yolov2, anchors=v2.VOC_ANCHORS, side=416), VOC, _redmon("yolov2-voc.weights")),
    "yolov2-paper": ZooEntry(
        partial(v2.yolov2, anchors=v2.VOC_ANCHORS, side=416, squeeze=False), VOC, start="darknet19"
    ),
    "yolov2-tiny": ZooEntry(
        partial(v2.yolov2_tiny, anchors=v2.COCO_ANCHORS, last_filters=512), COCO, _redmon("yolov2-tiny.weights")
    ),
    "yolov2-tiny-voc": ZooEntry(
        partial(v2.yolov2_tiny, anchors=v2.TINY_VOC_ANCHORS, last_filters=1024),
        VOC,
        _redmon("yolov2-tiny-voc.weights"),
    ),
    "yolo9000": ZooEntry(v2.yolo9000, NINE_K, _redmon("yolo9000.weights"), tree=f"{_DARKNET_DATA}/9k.tree"),
    "yolov3": ZooEntry(v3.yolov3, COCO, _redmon("yolov3.weights"), sha256=_YOLOV3_SHA256),
    "yolov3-spp": ZooEntry(partial(v3.yolov3, spp=True), COCO, _redmon("yolov3-spp.weights")),
    "yolov3-tiny": ZooEntry(v3.yolov3_tiny, COCO, _redmon("yolov3-tiny.weights"), sha256=YOLOV3_TINY_SHA256),
    "yolov4-tiny": ZooEntry(v3.yolov4_tiny, COCO, (f"{_BOCHKOVSKIY}/yolov4-tiny.weights",), sha256=_YOLOV4_TINY_SHA256),
    "darknet19": ZooEntry(v2.darknet19, IMAGENET, _redmon("darknet19.weights")),
    "darknet53": ZooEntry(v3.darknet53, IMAGENET, _redmon("darknet53.weights")),
    "resnet18": ZooEntry(resnet.resnet18, IMAGENET, timm="timm/resnet18.a1_in1k"),
    "yolov1-resnet18": ZooEntry(resnet.yolov1_resnet18, VOC, start="resnet18"),
    "yolov2-resnet18": ZooEntry(resnet.yolov2_resnet18, VOC, start="resnet18"),
    "yolov3-resnet18": ZooEntry(resnet.yolov3_resnet18, VOC, start="resnet18"),
    "mobilenetv3": ZooEntry(mobilenet.mobilenetv3, IMAGENET, timm="timm/mobilenetv3_large_100.ra_in1k"),
    "yolov3-mobilenetv3": ZooEntry(mobilenet.yolov3_mobilenetv3, VOC, start="mobilenetv3"),
}
