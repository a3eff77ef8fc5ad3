"""The zoo's skeletons. If one is out of date, run tools/bundle_skeletons.py."""

import numpy as np
import onnx
import pytest

from lookonce_engines.export.from_torch import export_onnx
from lookonce_engines.export.skeleton import filled, skeleton_of, stamped
from lookonce_engines.models.darknet.cfg import parse_cfg
from lookonce_engines.models.darknet.weights import weights_file
from lookonce_engines.models.zoo.catalogue import ZOO
from lookonce_engines.models.zoo.skeletons import SKELETONS
from support.onnx_runtime import OnnxRuntimeEngine

EVERY_WEIGHTED_LAYER = """
[net] width=8 height=8 channels=3
[convolutional] filters=4 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky
[convolutional] filters=4 size=3 stride=2 pad=1 batch_normalize=1 activation=leaky
[local] filters=3 size=3 stride=1 pad=1 activation=leaky
[connected] output=28 activation=linear
[detection] classes=2 side=2 num=1 coords=4 sqrt=1
""".replace(" ", "\n")


def graph_of(name):
    return ZOO[name].build(len(ZOO[name].names))


def wiring(skeleton):
    return [(node.op_type, node.input, node.attribute) for node in onnx.load_from_string(skeleton).graph.node]


@pytest.mark.quick
@pytest.mark.parametrize("name", SKELETONS)
def test_each_was_made_from_todays_network(name):
    shipped = SKELETONS[name].read_bytes()
    assert stamped(shipped, graph_of(name)) == shipped


@pytest.mark.parametrize("name", ["yolov1-tiny", "yolov2-tiny", "yolov4-tiny", "resnet18"])
def test_that_of_each_kind_of_head_is_what_torch_exports_today(name):
    assert wiring(SKELETONS[name].read_bytes()) == wiring(skeleton_of(export_onnx(graph_of(name), None)))


def test_a_filled_skeleton_answers_as_the_export_of_those_weights(tmp_path):
    graph = parse_cfg(EVERY_WEIGHTED_LAYER, "test")
    random = np.random.default_rng(0)
    arrays = [{name: random.random(shape, np.float32) for name, shape in layer.items()} for layer in graph.arrays]
    weights = tmp_path / "m.weights"
    weights.write_bytes(weights_file(graph, arrays))
    skeleton = tmp_path / "m.skeleton"
    skeleton.write_bytes(skeleton_of(export_onnx(graph, None)))
    picture = random.integers(0, 256, (8, 8, 3), np.uint8)
    found, expected = (
        OnnxRuntimeEngine(onnx.load_from_string(file)).run([picture])[0].rows
        for file in (filled(skeleton, graph, weights), export_onnx(graph, weights))
    )
    np.testing.assert_allclose(found, expected, rtol=1e-3)
