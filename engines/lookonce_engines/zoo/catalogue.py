"""The names that `--model` knows."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from lookonce_engines.darknet.graph import Graph
from lookonce_engines.zoo import mobilenet, resnet, v1, v2, v3
from lookonce_engines.zoo.class_names import COCO, IMAGENET, NINE_K, VOC


class Entry(NamedTuple):
    build: Callable[[int], Graph]  # for a class count
    names: tuple[str, ...]
    url: str | None = None  # of the published weights
    timm: str | None = None  # or their name on Hugging Face
    start: str | None = None  # without either: the zoo model whose weights start its training
    tree: str | None = None  # the URL of its tree file, which has a names file beside it


_REDMON = "https://pjreddie.com/media/files"
_BOCHKOVSKIY = "https://github.com/AlexeyAB/darknet/releases/download/darknet_yolo_v4_pre"
_DARKNET_DATA = "https://raw.githubusercontent.com/pjreddie/darknet/master/data"

ZOO = {
    "yolov1": Entry(v1.yolov1, VOC, f"{_REDMON}/yolov1/yolov1.weights"),
    "yolov1-tiny": Entry(v1.yolov1_tiny, VOC, f"{_REDMON}/yolov1/tiny-yolov1.weights"),
    "yolov1-paper": Entry(v1.yolov1_paper, VOC, start="yolov1"),
    "fast-yolo": Entry(v1.fast_yolo, VOC, start="yolov1-tiny"),
    "yolov2": Entry(partial(v2.yolov2, anchors=v2.COCO_ANCHORS, side=608), COCO, f"{_REDMON}/yolov2.weights"),
    "yolov2-voc": Entry(partial(v2.yolov2, anchors=v2.VOC_ANCHORS, side=416), VOC, f"{_REDMON}/yolov2-voc.weights"),
    "yolov2-paper": Entry(partial(v2.yolov2, anchors=v2.VOC_ANCHORS, side=416, squeeze=False), VOC, start="darknet19"),
    "yolov2-tiny": Entry(
        partial(v2.yolov2_tiny, anchors=v2.COCO_ANCHORS, last_filters=512), COCO, f"{_REDMON}/yolov2-tiny.weights"
    ),
    "yolov2-tiny-voc": Entry(
        partial(v2.yolov2_tiny, anchors=v2.TINY_VOC_ANCHORS, last_filters=1024),
        VOC,
        f"{_REDMON}/yolov2-tiny-voc.weights",
    ),
    "yolo9000": Entry(v2.yolo9000, NINE_K, f"{_REDMON}/yolo9000.weights", tree=f"{_DARKNET_DATA}/9k.tree"),
    "yolov3": Entry(v3.yolov3, COCO, f"{_REDMON}/yolov3.weights"),
    "yolov3-spp": Entry(partial(v3.yolov3, spp=True), COCO, f"{_REDMON}/yolov3-spp.weights"),
    "yolov3-tiny": Entry(v3.yolov3_tiny, COCO, f"{_REDMON}/yolov3-tiny.weights"),
    "yolov4-tiny": Entry(v3.yolov4_tiny, COCO, f"{_BOCHKOVSKIY}/yolov4-tiny.weights"),
    "darknet19": Entry(v2.darknet19, IMAGENET, f"{_REDMON}/darknet19.weights"),
    "darknet53": Entry(v3.darknet53, IMAGENET, f"{_REDMON}/darknet53.weights"),
    "resnet18": Entry(resnet.resnet18, IMAGENET, timm="timm/resnet18.a1_in1k"),
    "yolov1-resnet18": Entry(resnet.yolov1_resnet18, VOC, start="resnet18"),
    "yolov2-resnet18": Entry(resnet.yolov2_resnet18, VOC, start="resnet18"),
    "yolov3-resnet18": Entry(resnet.yolov3_resnet18, VOC, start="resnet18"),
    "mobilenetv3": Entry(mobilenet.mobilenetv3, IMAGENET, timm="timm/mobilenetv3_large_100.ra_in1k"),
    "yolov3-mobilenetv3": Entry(mobilenet.yolov3_mobilenetv3, VOC, start="mobilenetv3"),
}
