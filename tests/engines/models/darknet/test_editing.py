"""Writing networks as cfg and weights files, and changing their heads and layers."""

from dataclasses import replace

import pytest

from lookonce import InputError
from lookonce_engines.models.darknet import editing
from lookonce_engines.models.darknet.cfg import parse_cfg, read_cfg
from lookonce_engines.models.darknet.cfg_writer import cfg_text
from lookonce_engines.models.darknet.weights import read_weights, weights_file
from lookonce_engines.models.zoo.catalogue import ZOO
from lookonce_engines.nn.network import Network
from support.networks import conv, detector_cfg, section


@pytest.mark.parametrize("name", ZOO)
@pytest.mark.quick
def test_a_zoo_network_reads_back_from_its_cfg(name):
    graph = ZOO[name].build(3)
    assert parse_cfg(cfg_text(graph), name) == graph


@pytest.mark.quick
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


@pytest.mark.quick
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


@pytest.mark.quick
def test_the_finest_head_gets_the_smallest_anchors():
    graph = editing.with_anchors(ZOO["yolov3-tiny"].build(1), [(n, n) for n in range(1, 7)])
    assert {graph.strides[index]: head.mask for index, head in graph.heads.items()} == {16: (0, 1, 2), 32: (3, 4, 5)}
