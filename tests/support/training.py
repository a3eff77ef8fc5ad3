"""Small networks and settings that train in seconds."""

from lookonce import Detector
from lookonce_engines.datasets.layouts import read_dataset
from lookonce_engines.evaluation.evaluate import evaluate
from lookonce_engines.models.darknet.cfg_writer import cfg_text
from lookonce_engines.models.darknet.heads import Region, Softmax, Yolo
from lookonce_engines.models.darknet.layers import AvgPool, Reorg
from lookonce_engines.models.zoo.builder import GraphBuilder

AS_THEY_ARE = {"mosaic": 0, "zoom": 1, "shift": 0, "flip": 0, "hue": 0, "colour": 1}


def write_small_cfg(folder, head, side=64):
    net = GraphBuilder(side)
    net.conv(8, stride=2)
    net.conv(16, stride=2)
    fine = net.conv(32, stride=2)
    coarse = net.conv(48, stride=2)
    if head == "v2":
        net.route(fine)
        net.route(net.add(Reorg, stride=2), coarse)
    net.conv(48)
    if head == "v1":
        net.conv(16, 1)
        net.grid_head(1, boxes=2)
    elif head == "classifier":
        net.linear(1)
        net.add(AvgPool)
        net.add(Softmax)
    else:
        settings = {} if head == "v2" else {"mask": (0, 1, 2)}
        net.anchored_head(Region if head == "v2" else Yolo, classes=1, anchors=((1, 1),) * 3, **settings)
    (folder / f"{head}.cfg").write_text(cfg_text(net.graph()))
    return folder / f"{head}.cfg"


def deployed_ap50(out, data, split=None):
    detector = Detector(out / "best.weights", precision="fp32", conf=0.005)._detector
    return evaluate(detector, read_dataset(data, split)).overall()["ap50"]
