"""Writing networks, changing them, and starting one from another's weights."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from lookonce import InputError
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.darknet import editing
from lookonce_engines.models.darknet.cfg import parse_cfg, read_cfg
from lookonce_engines.models.darknet.cfg_writer import cfg_text
from lookonce_engines.models.darknet.weights import read_weights, weights_file
from lookonce_engines.models.model import open_model
from lookonce_engines.models.zoo.catalogue import ZOO
from lookonce_engines.nn.network import Network
from lookonce_engines.nn.winograd import WinogradConv2d
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.starting.transfer import find_pretrained
from lookonce_engines.training.starting.weights import initial_weights
from support.networks import conv, detector_cfg, section, write_weights


@pytest.mark.parametrize("name", ZOO)
def test_a_zoo_network_reads_back_from_its_cfg(name):
    graph = ZOO[name].build(3)
    assert parse_cfg(cfg_text(graph), name) == graph


def test_rare_layers_read_back():
    body = (
        conv(8, dilation=2, stride_x=2) + conv(8, groups=4) + section("sam", **{"from": -2}) + section("avgpool"),
        section("scale_channels", **{"from": -2})
        + section("upsample", scale=0.5)
        + section("maxpool", size=3, padding=0),
        section("convolutional", filters=4, size=3, padding=2)
        + section("crop", crop_width=8, crop_height=6, noadjust=1),
    )
    graph = replace(parse_cfg(detector_cfg(*body), "rare"), letterbox=True)
    assert parse_cfg(cfg_text(graph), "written") == graph


def test_real_files_round_trip_through_pytorch(data):
    paths = list(data.glob("[mg]o*/**/*.weights"))
    assert len(paths) >= 16
    for path in paths:
        graph = read_cfg(path.with_suffix(".cfg"))
        assert parse_cfg(cfg_text(graph), "written", graph.tree) == graph
        network = Network(graph)
        network.load(read_weights(path, graph))
        assert weights_file(graph, network.weights())[20:] == path.read_bytes()[-4 * graph.floats :], path


def test_yolov2s_switches():
    graph = ZOO["yolov2-voc"].build(20)
    plain = editing.without_passthrough(graph)
    assert (len(plain.layers), plain.shapes[len(plain.layers) - 4]) == (len(graph.layers) - 3, (1024, 13, 13))
    assert not any("scale" in arrays for arrays in editing.with_batch_norm(graph, False).arrays)
    assert editing.with_batch_norm(editing.with_batch_norm(graph, False), True) == graph
    assert editing.without_anchors(graph).shapes[len(graph.layers)].channels == 7 * 7 * 30
    assert editing.with_anchors(graph, [(16, 48), (320, 64)]).layers[-1].anchors == ((0.5, 1.5), (10, 2))
    for changed in (plain, editing.without_direct_location(graph), editing.without_anchors(graph)):
        assert parse_cfg(cfg_text(changed), "written") == changed
    with pytest.raises(InputError, match="switch of YOLOv2"):
        editing.without_direct_location(ZOO["yolov3"].build(1))


def test_the_finest_head_gets_the_smallest_anchors():
    graph = editing.with_anchors(ZOO["yolov3-tiny"].build(1), [(n, n) for n in range(1, 7)])
    assert {graph.strides[index]: head.mask for index, head in graph.heads.items()} == {16: (0, 1, 2), 32: (3, 4, 5)}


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


@pytest.mark.parametrize(("height", "width", "bias"), [(13, 13, False), (8, 18, True), (1, 131, False)])
def test_winograd_gives_pytorchs_outputs_and_gradients(height, width, bias):
    torch.manual_seed(0)
    layer, features = (
        WinogradConv2d(5, 7, 3, padding=1, bias=bias),
        torch.randn(2, 5, height, width, requires_grad=True),
    )
    ours, theirs = layer(features), torch.nn.Conv2d.forward(layer, features)
    assert not torch.equal(ours, theirs)  # or the direct way was taken
    gradient, inputs = torch.randn_like(theirs), (features, *layer.parameters())
    results = [(output, *torch.autograd.grad(output, inputs, gradient)) for output in (ours, theirs)]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)
