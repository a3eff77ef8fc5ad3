"""Writes small Darknet models for tests."""

import struct

import numpy as np
from hypothesis import strategies as st

from lookonce_engines.models.darknet.cfg import parse_cfg
from lookonce_engines.models.darknet.tree_files import tree_text
from lookonce_engines.models.hierarchy.named import NamedTree

SPOTTER_CFG = """\
[net]
width=128
height=128
channels=3

[convolutional]
filters=3
size=4
stride=4
activation=linear

[convolutional]
filters=2
size=2
stride=2
activation=relu

[convolutional]
filters=7
size=1
activation=linear

[yolo]
mask=0
anchors=8,8
num=1
classes=2
"""


def write_weights(path, arrays, version=(0, 2, 5)):
    """Write arrays as a .weights file, without using the product's own writer."""
    seen = struct.pack("<Q" if version[:2] >= (0, 2) else "<I", 64000)
    path.write_bytes(struct.pack("<3i", *version) + seen + b"".join(np.asarray(a, "<f4").tobytes() for a in arrays))
    return path


def spotter_body(swap_colours=False):
    """Return the arrays of the spotter's first two layers, which give each cell's redness and greenness."""
    average = np.eye(3)[:, :, None, None] * np.full((4, 4), 1 / 16)
    colours = np.array([[1, -1, -1], [-1, 1, -1]])
    if swap_colours:
        colours = colours[::-1]
    colourfulness = colours[:, :, None, None] * np.full((2, 2), 1 / 4)
    return [np.zeros(3), average, np.zeros(2), colourfulness]


def write_spotter(folder, version=(0, 2, 5), swap_colours=False):
    """Write a model that gives one box for every 8x8 cell of its input that is mostly red, or mostly green."""
    head_bias = [0, 0, 0, 0, -10, 0, 0]
    head_kernel = np.array([[0, 0]] * 4 + [[20, 20], [40, -40], [-40, 40]])
    (folder / "spotter.cfg").write_text(SPOTTER_CFG)
    (folder / "spotter.names").write_text("red\ngreen\n")
    return write_weights(folder / "spotter.weights", [*spotter_body(swap_colours), head_bias, head_kernel], version)


def section(name, **values):
    """Return the text of one section of a cfg."""
    return f"[{name}]\n" + "".join(f"{key}={value}\n" for key, value in values.items()) + "\n"


def conv(filters, size=3, activation="leaky", **more):
    """Return a padded [convolutional] section with batch normalisation."""
    return section("convolutional", filters=filters, size=size, pad=1, activation=activation, batch_normalize=1, **more)


def detector_cfg(*body, width=64, height=64, classes=3):
    """Return a cfg with these sections, followed by a [yolo] head with two anchors."""
    head = section("convolutional", filters=2 * (5 + classes), size=1, activation="linear")
    yolo = section("yolo", anchors="10,14, 23,27", num=2, classes=classes)
    return section("net", width=width, height=height, channels=3) + "".join(body) + head + yolo


def write_random(folder, cfg, seed=0):
    """Write a cfg and random weights for it, scaled so that activations keep about unit size."""
    random = np.random.default_rng(seed)
    arrays = []
    for layer in parse_cfg(cfg, str(folder / "random.cfg")).arrays:
        for name, shape in layer.items():
            if name == "kernel":
                arrays.append(random.normal(0, np.sqrt(2 / np.prod(shape[1:])), shape))
            elif name in ("scale", "variance"):
                arrays.append(random.uniform(0.7, 1.3, shape))
            else:
                arrays.append(random.normal(0, 0.2, shape))
    (folder / "random.cfg").write_text(cfg)
    return write_weights(folder / "random.weights", arrays)


def tree_from(choices):
    """Return a tree with a node for each number, which makes it a root or picks its parent among earlier nodes."""
    picks = [choice % (node + 1) for node, choice in enumerate(choices)]
    parents = {f"n{node}": None if pick == node else f"n{pick}" for node, pick in enumerate(picks)}
    return NamedTree.arranged(parents, dict(zip(parents, parents, strict=True))).tree


def trees():
    """Return a Hypothesis strategy for trees of up to 30 nodes."""
    return st.lists(st.integers(0, 30), min_size=1, max_size=30).map(tree_from)


def write_wide(folder, head="region"):
    """Write a model with a tree of so many classes that `LateClasses` computes them."""
    (folder / "wide.tree").write_text(tree_text(tree_from(np.random.default_rng(0).integers(0, 60, 1000))))
    body = (
        conv(8, stride=2) + conv(16, stride=2) + section("convolutional", filters=3 * 1005, size=1, activation="linear")
    )
    head = section(head, anchors="1,1, 2,3, 4,2", num=3, classes=1000, tree="wide.tree")
    return write_random(folder, section("net", width=64, height=64, channels=3) + body + head)


EVERY_LAYER = detector_cfg(
    conv(16, activation="relu6"),
    section("maxpool", size=3, stride=2),
    conv(16, dilation=2, activation="swish"),
    section("avgpool"),
    conv(16, size=1, activation="logistic"),
    section("scale_channels", **{"from": -3}),
    conv(16, groups=4, activation="tanh"),
    section("sam", **{"from": -2}),
    section("dropout", probability=0.5),
    section("reorg", stride=2),
    section("reorg3d", stride=2),
    conv(24, activation="mish"),
    section("upsample", stride=4, scale=0.5),
    section("shortcut", activation="leaky", **{"from": "1,2"}),
    section("route", layers="-1,1", groups=2, group_id=1),
    section("maxpool", size=2, stride=1),
    conv(16, stride=2),
)
V1_LAYERS = "".join(
    (
        section("net", width=72, height=72, channels=3),
        section("crop", crop_width=64, crop_height=64),
        conv(8, stride=4),
        section("local", filters=4, size=3, stride=2, pad=1, activation="leaky"),
        section("connected", output=32, batch_normalize=1, activation="leaky"),
        section("connected", output=4 * 4 * 13, activation="linear"),
        section("detection", classes=3, side=4, num=2, sqrt=1, softmax=1),
    )
)
