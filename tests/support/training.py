"""Provides small networks and settings that train in seconds."""

import os
import subprocess
import sys

from lookonce import Detector
from lookonce_engines.datasets.layouts import read_dataset
from lookonce_engines.evaluation.evaluate import evaluate
from lookonce_engines.models.darknet.cfg_writer import cfg_text
from lookonce_engines.models.darknet.heads import Region, Softmax, Yolo
from lookonce_engines.models.darknet.layers import AvgPool, Reorg
from lookonce_engines.models.zoo.builder import GraphBuilder
from support.command import command_line

# Settings that switch all augmentation off.
AS_THEY_ARE = {"mosaic": 0, "zoom": 1, "shift": 0, "flip": 0, "hue": 0, "colour": 1}


def write_small_cfg(folder, head, side=64):
    """Write a network of a few layers with the head "v1", "v2", "v3" or "classifier", and return its path."""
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
    """Return the AP50 of a run's best.weights as `lookonce eval` scores it, through a real engine."""
    detector = Detector(out / "best.weights", precision="fp32", conf=0.005)._detector
    return evaluate(detector, read_dataset(data, split)).overall()["ap50"]


def train_in_two_processes(*arguments, **flags):
    """Run `lookonce train` twice under torchrun, on loopback, and return what both wrote to stderr."""
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "-m", "lookonce"]
    words = command_line("train", *arguments, **flags)[2:]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run([*torchrun, *words], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    return done.stderr
