"""Describes each named model that has weights, to help in choosing one. Nothing is downloaded."""

from typing import NamedTuple

from lookonce_engines.core.files import MEGABYTE
from lookonce_engines.models.contract import ModelInfo
from lookonce_engines.models.model import open_named
from lookonce_engines.models.zoo import builtin
from lookonce_engines.models.zoo.catalogue import ZOO
from lookonce_engines.models.zoo.ready_made import READY_MADE

_APACHE = "Apache-2.0"
_PUBLIC_DOMAIN = "Public domain"  # as the LICENSE file of each Darknet says

# From Darknet's project pages and READMEs, the YOLO papers, YOLOX's README, DETR's paper and timm's results.
_MAKERS_ACCURACY = {
    "yolox-nano": "25.8 AP",
    "yolox-tiny": "32.8 AP",
    "yolox-s": "40.5 AP",
    "yolox-m": "46.9 AP",
    "detr-resnet50": "42.0 AP",
    "yolov1": "63.4 mAP",
    "yolov1-tiny": "52.7 mAP",
    "yolov2": "48.1 AP50",
    "yolov2-voc": "76.8 mAP",
    "yolov2-tiny": "23.7 AP50",
    "yolov2-tiny-voc": "57.1 mAP",
    "yolo9000": "19.7 mAP",
    "yolov3": "57.9 AP50",
    "yolov3-spp": "60.6 AP50",
    "yolov3-tiny": "33.1 AP50",
    "yolov4-tiny": "40.2 AP50",
    "darknet19": "74.1 top-1",
    "darknet53": "77.2 top-1",
    "resnet18": "71.5 top-1",
    "mobilenetv3": "75.8 top-1",
}
# By `lookonce eval`: mAP on VOC 2007 test, and AP on 206 pictures of COCO val2017.
_MEASURED_ACCURACY = {
    builtin.NAME: "66.0 mAP",
    "yolox-nano": "28.3 AP",
    "detr-resnet50": "41.3 AP",
    "yolov3-tiny": "19.2 AP",
    "yolov4-tiny": "24.1 AP",
}


class ListedModel(NamedTuple):
    """Holds what `lookonce models` says about one model."""

    name: str
    info: ModelInfo
    megabytes: int  # of its weights
    licence: str
    makers_accuracy: str | None
    measured_accuracy: str | None


def listed_models() -> list[ListedModel]:
    """Return the built-in model, and then each model whose weights can be downloaded."""
    published = [name for name, entry in ZOO.items() if entry.urls or entry.timm]
    return [_listed(name) for name in (builtin.NAME, *READY_MADE, *published)]


def _listed(name: str) -> ListedModel:
    info = open_named(name, download=False).info
    megabytes = READY_MADE[name].megabytes if name in READY_MADE else round(4 * info.weights / MEGABYTE)
    licence = _PUBLIC_DOMAIN if name in ZOO and ZOO[name].urls else _APACHE
    return ListedModel(name, info, megabytes, licence, _MAKERS_ACCURACY.get(name), _MEASURED_ACCURACY.get(name))
