"""The parts that adapt a model to a camera. tests/pipeline/learning tries them together."""

import copy
import math
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.models.darknet.weights import read_weights
from lookonce_engines.models.model import open_model
from lookonce_engines.nn.network import as_pictures, loaded_network
from lookonce_engines.training.adapting.adapter import Adapter
from lookonce_engines.training.adapting.imagining import classes_to_imagine, imagine
from lookonce_engines.training.adapting.layers import SplitNetwork, upper_layers
from lookonce_engines.training.adapting.pasting import pasted_samples
from lookonce_engines.training.adapting.replay import Replay
from lookonce_engines.training.adapting.sizes import OperatingPoint, input_choices, smallest_accurate
from lookonce_engines.training.adapting.variety import is_varied
from lookonce_engines.training.feeding.batches import Batch
from lookonce_engines.training.hardware import Hardware
from lookonce_engines.training.losses.aligned import aligned_loss
from lookonce_engines.training.losses.matching import Truths
from lookonce_engines.training.losses.modern import match
from lookonce_engines.training.recipe import Recipe
from support.patch_footage import SIZE, frame_with

CPU = Hardware(torch.device("cpu"))
BUILTIN = open_model(Path("builtin"))


@pytest.fixture(scope="module")
def builtin():
    return loaded_network(BUILTIN.graph, BUILTIN.weights).eval().requires_grad_(False)


def test_the_two_parts_of_a_network_give_what_the_whole_does(builtin):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 64, 96, 3), np.uint8)
    split = SplitNetwork(builtin, CPU)
    outputs = builtin(as_pictures(torch.from_numpy(pixels)))
    whole = torch.cat([head.rows(values) for head, values in zip(builtin.heads, outputs, strict=True)], dim=1)
    torch.testing.assert_close(split.predict(split.features(split.as_input(pixels))).rows, whole, atol=1e-4, rtol=0)


@pytest.mark.parametrize("name", ["builtin", "yolov3-tiny", "yolov4-tiny", "yolov2-voc", "yolov3"])
def test_the_upper_layers_hold_every_head_and_none_of_the_backbone(name):
    graph = open_model(Path(name), download=False).graph
    upper = upper_layers(graph)
    assert set(graph.feeders.values()) <= set(upper)
    assert graph.strides[upper[0]] == graph.stride
    assert all(getattr(graph.layers[index], "groups", 1) == 1 for index in upper)


@pytest.fixture(scope="module")
def start(builtin):
    network = copy.deepcopy(builtin)
    for index in network.graph.feeders.values():  # as in training
        network.blocks[index].activation = torch.nn.Identity()
    return SplitNetwork(network, CPU)


def test_the_starting_model_finds_the_objects_that_it_imagines(start, monkeypatch):
    monkeypatch.setattr("lookonce_engines.training.adapting.imagining._STEPS", 30)
    torch.manual_seed(0)
    classes = [BUILTIN.info.names.index(name) for name in ("person", "car")]
    pictures = imagine(start, classes, BUILTIN.info.names, np.random.default_rng(0), math.inf).numpy()
    rows = start.predict(start.features(start.as_input(pictures))).rows.sigmoid()
    scores, found = (rows[..., 4:5] * rows[..., 5:]).amax(dim=1).max(dim=1)
    assert found.tolist() == classes and scores.min() > 0.2


def test_every_class_is_imagined_and_people_most():
    counts = np.bincount(classes_to_imagine(BUILTIN.info.names, 48))
    assert len(counts) == 21 and counts.min() > 0 and BUILTIN.info.names[counts.argmax()] == "person"


def test_the_replay_notices_a_change_to_the_backbone(start):
    rng = np.random.default_rng(0)
    replay = Replay(start)
    replay.pictures += list(rng.integers(0, 256, (3, 96, 96, 3), np.uint8))
    changed = copy.deepcopy(start.network)
    changed.arrays()[34]["kernel"].mul_(1.2)
    assert replay.loss(start, rng) == 0 < replay.loss(SplitNetwork(changed, CPU), rng)


@pytest.mark.parametrize("trains_backbone", [False, True])
def test_a_step_changes_the_heads_and_the_backbone_only_if_asked(trains_backbone, tmp_path):
    graph = replace(BUILTIN.graph, size=Size(64, 64))
    before = read_weights(BUILTIN.weights, graph)
    adapter = Adapter(graph, before, Recipe(out=tmp_path), CPU, trains_backbone)
    rng = np.random.default_rng(0)
    pixels = rng.integers(0, 256, (2, 64, 64, 3), np.uint8)
    adapter.replay.pictures += list(pixels)
    adapter.adapt(Batch(pixels, np.float32([[0, 14, 10, 10, 30, 50]])), 0.01, 0, rng)
    moves = [
        {name: np.abs(new[name] - old[name]).max() for name in old}
        for old, new in zip(before, adapter.average.weights(), strict=True)
    ]
    assert moves[109]["bias"] == pytest.approx(0.01, rel=0.01)
    assert moves[32]["bias"] == pytest.approx(0.002 * trains_backbone, rel=0.01)
    assert moves[0]["kernel"] == moves[27]["kernel"] == moves[109]["mean"] == 0  # the first, a depthwise, batch norm


def test_of_two_boxes_on_an_object_only_the_tighter_is_asked_for_a_high_score(start):
    found = start.predict(start.features(torch.zeros(1, 3, 64, 64)))
    found.rows = torch.zeros_like(found.rows).requires_grad_()  # every box is its anchor, with an objectness of a half
    person = Truths.from_rows(torch.tensor([[0, 14, 19, 5, 35, 49.0]]))
    aligned_loss(found, person)["objectness"].backward()
    pairs = match(found, person)
    pulls = -found.rows.grad[0, pairs.rows, 4]
    assert pairs.overlaps.min() < 0.6 and pulls[pairs.overlaps.argmin()] < 0 < pulls[pairs.overlaps.argmax()]
    assert sum(aligned_loss(found, person.take(torch.tensor([False]))).values()).isfinite()


def frames_with(width, height, picture=(1920, 1080), step=0.1, count=20):
    """Return frames with ten objects each of this size in pixels, which move by `step` of the picture's height."""
    right, bottom = width / picture[0], height / picture[1]
    samples = []
    for number in range(count):
        top = number * step % 0.5
        truths = tuple(Truth(0, (n / 11, top, n / 11 + right, top + bottom)) for n in range(10))
        samples.append(Sample(Path(f"{number}.jpg"), truths, relative=True, stated_size=Size(*picture)))
    return Dataset(("thing",), samples)


def test_only_objects_that_have_moved_make_footage_varied():
    assert is_varied(frames_with(80, 200))
    assert not is_varied(frames_with(80, 200, count=10))
    assert not is_varied(frames_with(80, 200, step=0.01, count=40))


@pytest.mark.parametrize(
    ("frames", "asked", "trained_at", "resize"),
    [
        (frames_with(80, 200), None, (512, 160), "stretch"),
        (frames_with(30, 80, picture=(768, 576)), None, (512, 192), "stretch"),
        (frames_with(40, 110), None, (512, 256), "stretch"),  # too small for a flatter input
        (frames_with(160, 120), None, (384, 224), "fit"),
        (frames_with(80, 200), Size(512, 288), (512, 288), "fit"),
        (frames_with(80, 200), Size(416, 416), (416, 416), "fit"),
        (frames_with(160, 120), Size(640, 192), (640, 192), "stretch"),
    ],
)
def test_the_input_is_squeezed_for_upright_objects_or_on_request(frames, asked, trained_at, resize):
    choices = input_choices(BUILTIN.info, frames, frames, asked)
    assert (choices.trained_at, choices.resize) == (trained_at, resize) and trained_at in choices.sizes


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


@given(st.integers(16, 8000), st.integers(16, 8000), st.sampled_from((0.4, 1.5)))
def test_input_sizes_suit_the_network_and_never_cost_more_than_at_the_start(width, height, shape):
    frames = frames_with(shape * width / 20, width / 20, (width, height), count=11)
    sizes = input_choices(BUILTIN.info.at_size(Size(512, 448)), frames, frames, None).sizes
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
