"""The parts that adapt a model to a camera. tests/pipeline/learning tries them together."""

import math
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.dataset import Sample, Truth
from lookonce_engines.models.model import open_model
from lookonce_engines.nn.network import as_pictures, loaded_network
from lookonce_engines.training.adapting.layers import SplitNetwork, upper_layers
from lookonce_engines.training.adapting.pasting import pasted_samples
from lookonce_engines.training.adapting.replay import Replay
from lookonce_engines.training.adapting.sizes import OperatingPoint, input_sizes, smallest_accurate
from lookonce_engines.training.hardware import Hardware
from support.patch_footage import SIZE, frame_with

CPU = Hardware(torch.device("cpu"))


@pytest.fixture(scope="module")
def builtin():
    model = open_model(Path("builtin"))
    return loaded_network(model.graph, model.weights).eval().requires_grad_(False)


def test_the_two_parts_of_a_network_give_what_the_whole_does(builtin):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 64, 96, 3), np.uint8)
    split = SplitNetwork(builtin, CPU)
    outputs = builtin(as_pictures(torch.from_numpy(pixels)))
    whole = torch.cat([head.rows(values) for head, values in zip(builtin.heads, outputs, strict=True)], dim=1)
    _, second = split.features(pixels).split()
    torch.testing.assert_close(split.predict(second).rows[0], whole[1], atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["builtin", "yolov3-tiny", "yolov4-tiny", "yolov2-voc", "yolov3"])
def test_every_head_is_trained_and_the_backbone_is_not(name):
    graph = open_model(Path(name), download=False).graph
    upper = upper_layers(graph)
    assert set(graph.feeders.values()) <= set(upper)
    assert graph.strides[upper[0]] == graph.stride
    assert all(getattr(graph.layers[index], "groups", 1) == 1 for index in upper)


def test_the_starting_model_sees_many_classes_in_what_it_imagines(builtin, monkeypatch):
    for index in builtin.graph.feeders.values():  # as in training
        monkeypatch.setattr(builtin.blocks[index], "activation", torch.nn.Identity())
    start = SplitNetwork(builtin, CPU)
    replay = Replay(start, builtin.graph)
    rng = np.random.default_rng(0)
    replay.imagine(np.full(builtin.graph.classes, 1 / builtin.graph.classes), rng)
    rows = torch.cat([start.predict(example).rows[0] for example in replay._examples]).sigmoid()
    is_seen = (rows[:, 4:5] * rows[:, 5:] > 0.25).any(dim=0)
    assert is_seen.sum() >= 8
    assert replay.loss(start, rng) == 0


def test_pasted_objects_are_labelled_where_they_are_drawn(tmp_path):
    samples = []
    for number in range(8):
        picture = cv2.circle(frame_with(), (16 * number + 8, 32), 7, (255, 255, 255), cv2.FILLED)
        cv2.imwrite(str(tmp_path / f"{number}.png"), picture)
        disc = Truth(3, (number / 8, 24 / 64, (number + 1) / 8, 40 / 64))
        samples.append(Sample(tmp_path / f"{number}.png", (disc,), relative=True, stated_size=Size(*SIZE)))
    made = pasted_samples(samples, tmp_path, np.random.default_rng(0))
    assert sum(len(sample.truths) for sample in made) > 2 * len(made) > 0
    for sample in made:
        is_white = read_picture(sample.picture).bgr()[..., 0] > 200
        is_boxed = np.zeros_like(is_white)
        for truth in sample.truths_in(sample.stated_size):
            x1, y1, x2, y2 = map(round, truth.xyxy)
            assert truth.class_index == 3 and is_white[y1:y2, x1:x2].mean() > 0.3
            is_boxed[y1:y2, x1:x2] = True
        assert not (is_white & ~is_boxed).any()


@given(st.integers(16, 8000), st.integers(16, 8000))
def test_input_sizes_suit_the_network_and_never_cost_more_than_at_the_start(width, height):
    sizes = input_sizes(Size(width, height), Size(512, 448), 32)
    assert all(side > 0 and side % 32 == 0 for size in sizes for side in size)
    assert 0.4 * math.prod(sizes[-1]) <= math.prod(sizes[0]) <= math.prod(sizes[-1]) <= 512 * 448


@pytest.mark.parametrize(
    ("f1s", "before", "width"),
    [
        ((0.895, 0.90, 0.92), 0.8, 320),  # hardly worse
        ((0.87, 0.90, 0.92), 0.8, 384),
        ((0.80, 0.82, 0.92), 0.8, 512),  # clearly better
        ((0.895, 0.90, 0.92), 0.91, 512),  # only that beats the starting model
        ((0.91, 0.95, 0.92), 0.98, 384),  # none does
        ((0.83, 0.83, 0.82), 0.7, 512),  # a hard scene
    ],
)
def test_the_smallest_input_that_keeps_the_accuracy_is_chosen(f1s, before, width):
    sizes = [Size(side, side) for side in (320, 384, 512)]
    points = {size: OperatingPoint(size, 0.25, f1) for size, f1 in zip(sizes, f1s, strict=True)}
    assert smallest_accurate(points, sizes[1], before).size.width == width
