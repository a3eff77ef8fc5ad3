"""Layers that no reference file covers, against Darknet's index rules, and the engines against PyTorch."""

import struct

import numpy as np
import onnxruntime
import pytest
import torch

from lookonce import Detector, InputError
from lookonce_engines.backends.engine import Plan
from lookonce_engines.backends.openvino.calibration import calibrate
from lookonce_engines.backends.openvino.engine import compile_onnx
from lookonce_engines.core.geometry import Size
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.export.quantise import quantise
from lookonce_engines.models import onnx_file
from lookonce_engines.models.darknet import layers
from lookonce_engines.models.darknet.layers import Shape
from lookonce_engines.models.darknet.weights import read_weights
from lookonce_engines.models.generated_pictures import dead_leaves
from lookonce_engines.models.model import open_model
from lookonce_engines.nn.blocks import BLOCKS
from lookonce_engines.nn.candidates import CandidateNetwork
from lookonce_engines.nn.network import Network
from support.networks import EVERY_LAYER, V1_LAYERS, conv, detector_cfg, section, write_random

onnxruntime.disable_telemetry_events()


def apply(kind, *inputs, **settings):
    layer = kind(sources=(), **settings)
    shapes = [Shape(*np.shape(tensor)) for tensor in inputs]
    output = BLOCKS[kind](layer, shapes)(
        *(torch.tensor(np.array(tensor), dtype=torch.float32)[None] for tensor in inputs)
    )
    assert output.shape[1:] == layer.output(shapes)
    return output[0].numpy()


def test_reorg_is_darknets_and_not_space_to_depth():
    output = apply(layers.Reorg, np.arange(64).reshape(4, 4, 4), stride=2)
    assert output.ravel()[:20].tolist() == [0, 2, 4, 6, 16, 18, 20, 22, 32, 34, 36, 38, 48, 50, 52, 54, 1, 3, 5, 7]


def test_reorg3d_puts_each_offset_in_its_own_block_of_channels():
    cube = np.arange(48).reshape(2, 4, 6)
    expected = np.concatenate([cube[:, y::2, x::2] for y in (0, 1) for x in (0, 1)])
    np.testing.assert_array_equal(apply(layers.Reorg, cube, stride=2, space_to_depth=True), expected)


def test_padding_never_wins_a_max_pool():
    assert apply(layers.MaxPool, [[[-1, -2], [-3, -4]]], size=2, stride=(1, 1), padding=1).tolist() == [
        [[-1, -2], [-3, -4]]
    ]


def test_a_shortcut_adds_only_the_channels_in_common():
    three = np.full((3, 1, 1), 1)
    two = np.full((2, 1, 1), 10)
    assert apply(layers.Shortcut, three, two).ravel().tolist() == [11, 11, 1]
    assert apply(layers.Shortcut, two, three).ravel().tolist() == [11, 11]


def test_scale_channels_multiplies_by_the_pooled_value():
    features = np.arange(8).reshape(2, 2, 2)
    gated = apply(layers.Gate, apply(layers.AvgPool, features), features)
    np.testing.assert_array_equal(gated, features * np.array([1.5, 5.5])[:, None, None])


def test_crop_takes_the_centre_and_spreads_it_around_zero():
    assert apply(layers.Crop, np.arange(20).reshape(1, 4, 5) / 2, height=2, width=2).tolist() == [[[5, 6], [10, 11]]]


WIDE_LAYERS = detector_cfg(
    conv(64, stride=2),
    *(conv(64, activation=name) for name in ("mish", "relu6", "swish", "logistic", "tanh", "linear", "relu")),
    section("shortcut", **{"from": -2}),
    conv(96),
    section("maxpool", size=2, stride=2),
    conv(96),
    section("maxpool", size=2, stride=2),
    conv(128),
    section("maxpool", size=2, stride=1),
)


def pytorch_candidates(model, pixels):
    network = Network(model.graph)
    network.load(read_weights(model.path, model.graph))
    with torch.no_grad():
        return CandidateNetwork(network, 1024).eval()(torch.from_numpy(pixels))[0].numpy()


def assert_same_candidates(found, expected):
    np.testing.assert_allclose(found[:, 4], expected[:, 4], atol=2e-4)
    # Nearly equal scores may swap places, so each of the best 20 rows must match some row of the best 100.
    wanted = expected[:20, None]
    relative_errors = np.abs(found[None, :100] - wanted) / wanted.clip(1)
    assert relative_errors.max(axis=2).min(axis=1).max() < 0.01


@pytest.mark.parametrize("size", [Size(64, 64), Size(104, 56)], ids=str)
@pytest.mark.parametrize(("cfg", "method"), [(EVERY_LAYER, "direct"), (WIDE_LAYERS, "winograd")], ids=["all", "wide"])
def test_openvino_computes_what_pytorch_does_at_any_size(tmp_path, cfg, method, size):
    model = open_model(write_random(tmp_path, cfg))
    pixels = np.random.default_rng(0).integers(0, 256, (1, size.height, size.width, 3), np.uint8)
    engine = compile_onnx(
        onnx_file.specialised(onnx_file.load(onnx_path(model)), size).SerializeToString(), Plan("fp32", method)
    )
    assert_same_candidates(engine(pixels)[0][0], pytorch_candidates(model, pixels)[0])
    if method == "winograd":
        kinds = [node.get_rt_info()["layerType"].astype(str) for node in engine.get_runtime_model().get_ops()]
        assert kinds.count("MatMul") >= 2 * 9


@pytest.mark.parametrize(("cfg", "sides"), [(EVERY_LAYER, (96, 128)), (V1_LAYERS, (72, 72))], ids=["v3", "v1"])
def test_the_onnx_file_runs_a_batch_in_another_runtime(tmp_path, cfg, sides):
    model = open_model(write_random(tmp_path, cfg))
    pixels = np.random.default_rng(0).integers(0, 256, (3, *sides, 3), np.uint8)
    candidates, cutoff = onnxruntime.InferenceSession(onnx_path(model)).run(None, {"pixels": pixels})
    assert (cutoff >= candidates[:, -1, 4]).all() if candidates.shape[1] == 1024 else not cutoff.any()
    for found, picture in zip(candidates, pixels, strict=True):
        assert_same_candidates(found, pytorch_candidates(model, picture[None])[0])


def test_the_transpose_flag_turns_connected_layers_only(tmp_path):
    model = open_model(write_random(tmp_path, V1_LAYERS))
    plain = read_weights(model.path, model.graph)
    arrays = [
        array.T if name == "kernel" and layer.kind == "connected" else array
        for layer, named in zip(model.graph.layers, plain, strict=True)
        for name, array in named.items()
    ]
    (tmp_path / "old.weights").write_bytes(struct.pack("<4i", 0, 1001, 0, 0) + b"".join(a.tobytes() for a in arrays))
    np.testing.assert_equal(read_weights(tmp_path / "old.weights", model.graph), plain)


def test_int8_keeps_the_whole_range_of_a_cropped_picture(tmp_path):
    model = open_model(write_random(tmp_path, V1_LAYERS))
    picture = dead_leaves(Size(72, 72), seed=1)
    onnx = onnx_file.specialised(onnx_file.load(onnx_path(model)), Size(72, 72))
    ranges = calibrate(onnx, [picture], generated=True)
    scores = compile_onnx(quantise(onnx, ranges).SerializeToString(), Plan("int8"))(picture[None])[0][0, :5, 4]
    assert list(ranges.values()) == [(-1, 1)]
    np.testing.assert_allclose(scores, pytorch_candidates(model, picture[None])[0, :5, 4], rtol=0.05)


def test_v1_runs_at_one_size_only(tmp_path):
    weights = write_random(tmp_path, V1_LAYERS)
    for settings in ({"size": 144}, {"resize": "fit"}):
        with pytest.raises(InputError, match=r"only .*72x72"):
            Detector(weights, **settings)
