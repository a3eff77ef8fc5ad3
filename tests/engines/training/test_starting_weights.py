"""Starting one network from the weights of another."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from lookonce import InputError
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.darknet import editing
from lookonce_engines.models.darknet.cfg import read_cfg
from lookonce_engines.models.darknet.weights import read_weights
from lookonce_engines.models.model import open_model
from lookonce_engines.models.zoo.catalogue import ZOO
from lookonce_engines.nn.network import Network
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.starting.transfer import find_pretrained
from lookonce_engines.training.starting.weights import initial_weights
from support.networks import write_weights


def started(graph, names, init):
    donor = find_pretrained(open_model(Path("yolov3-tiny"), download=False), init)
    return initial_weights(graph, names, donor, Recipe(out="unused"))


def outputs(graph, weights):
    network = Network(replace(graph, size=Size(64, 64))).eval()
    network.load(weights)
    with torch.no_grad():
        pictures = torch.rand(1, 3, 64, 64, generator=torch.Generator().manual_seed(0))
        return torch.cat([head.rows(values) for head, values in zip(network.heads, network(pictures), strict=True)], 1)


@pytest.mark.parametrize("batch_norm", [True, False])
def test_known_classes_keep_their_outputs(data, batch_norm):
    path = data / "models/yolov3-tiny.weights"
    original = read_cfg(path.with_suffix(".cfg"))
    graph = editing.with_batch_norm(editing.with_classes(original, 3), batch_norm)
    theirs = outputs(original, read_weights(path, original))
    ours = outputs(graph, started(graph, ("Dog", "yeti", "person"), path).weights)
    assert torch.allclose(ours[..., (0, 1, 2, 3, 4, 5, 7)], theirs[..., (0, 1, 2, 3, 4, 5 + 16, 5)], atol=2e-3)


@pytest.mark.parametrize(("layers", "taken"), [(15, 9), (24, 11)], ids=["a backbone", "all, for other classes"])
def test_weights_without_a_cfg(data, tmp_path, layers, taken):
    original = read_cfg(data / "models/yolov3-tiny.cfg")
    weights = read_weights(data / "models/yolov3-tiny.weights", original)
    path = write_weights(tmp_path / "tiny.conv.15", [array for arrays in weights[:layers] for array in arrays.values()])
    start = started(ZOO["yolov3-tiny"].build(2), "ab", path)
    pairs = zip(start.weights, weights, strict=True)
    assert sum(np.array_equal(ours["kernel"], theirs["kernel"]) for ours, theirs in pairs if ours) == taken
    assert [index for index, arrays in enumerate(start.weights) if arrays and not start.rate_factors[index]] == [
        0,
        2,
        4,
    ]


def test_unrelated_weights_are_refused(data):
    with pytest.raises(InputError, match="No layer of"):
        started(ZOO["yolov3-tiny"].build(2), "ab", data / "models/yolov4-tiny.weights")


def test_a_further_anchor_starts_from_the_nearest_one(data):
    path = data / "models/yolov3-tiny.weights"
    original = read_cfg(path.with_suffix(".cfg"))
    graph = editing.with_anchors(original, [(10, 14), (23, 27), (37, 58), (81, 82), (90, 90), (135, 169), (344, 319)])
    feeder = graph.feeders[min(graph.heads)]  # of the coarse head, which now has four anchors
    ours = started(graph, [str(number) for number in range(80)], path).weights[feeder]["bias"].reshape(4, 85)
    theirs = read_weights(path, original)[feeder]["bias"].reshape(3, 85)
    assert np.array_equal(ours[:, :4], theirs[[0, 0, 1, 2], :4])
    assert np.array_equal(ours[[0, 2, 3], 4], theirs[:, 4]) and ours[1, 4] == -4.5  # it reports nothing yet
