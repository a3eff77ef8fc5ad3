"""The choice of a precision on the CPU, and what int8 and Winograd's method compute."""

from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest

from lookonce import Detector, InputError
from lookonce_engines.backends.checks.agreement import disagreement
from lookonce_engines.backends.engine import Plan
from lookonce_engines.backends.openvino import backend
from lookonce_engines.backends.openvino.building import build_engine
from lookonce_engines.backends.openvino.calibration import calibrate
from lookonce_engines.backends.openvino.cpu import cpu_plans
from lookonce_engines.backends.openvino.engine import OpenVinoEngine, compile_onnx
from lookonce_engines.backends.openvino.library import core
from lookonce_engines.backends.openvino.plan_bench import PlanBench
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.core.pixels import stretched
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.export.depthwise import equalised
from lookonce_engines.export.quantise import quantise
from lookonce_engines.models import onnx_file
from lookonce_engines.models.contract import GAINS
from lookonce_engines.models.generated_pictures import generated_inputs
from lookonce_engines.models.model import open_model
from support.networks import conv, detector_cfg, section, write_random


@pytest.fixture
def int8_is(monkeypatch):
    """Call it with int8's speed over fp32's, to stand in for another CPU. Only the timings are made up."""

    def set_speed(times_fp32):
        rates = {plan: times_fp32 if plan.precision == "int8" else 1 for plan in cpu_plans()}
        monkeypatch.setattr(PlanBench, "rates", lambda self, plans: {plan: rates[plan] for plan in plans})
        monkeypatch.setattr(backend, "cpu_identity", lambda: f"int8 is {times_fp32} times as fast")

    return set_speed


@pytest.fixture
def dark(data, tmp_path, request):
    for path in (data / "images").iterdir():
        cv2.imwrite(str(tmp_path / path.name), (cv2.imread(str(path)) * request.param).astype(np.uint8))
    return tmp_path


@pytest.mark.parametrize(
    ("name", "speed", "chosen"),
    [("yolov3-tiny", 3, "int8"), ("yolo-lite-voc", 1.05, "fp32"), ("yolo-fastest-1.1", 3, "fp32")],
)
def test_auto_takes_int8_only_where_it_is_fast_and_accurate(data, int8_is, name, speed, chosen):
    int8_is(speed)
    assert Detector(data / "models" / f"{name}.weights").precision == chosen


@pytest.mark.parametrize("dark", [0, 0.08], indirect=True, ids=["black", "night"])
def test_int8_from_dark_pictures_is_not_chosen_and_is_refused(data, dark, int8_is, caplog):
    int8_is(3)
    weights = data / "models/yolov3-tiny.weights"
    assert Detector(weights, calibrate=dark).precision == "fp32"
    assert "well lit" in caplog.text
    with pytest.raises(InputError, match="well lit"):
        Detector(weights, calibrate=dark, precision="int8")


def test_int8_calibrates_on_the_users_pictures(data, int8_is):
    int8_is(3)
    detector = Detector(data / "models/yolov3-tiny.weights", calibrate=data / "images")
    assert detector.precision == "int8"
    assert detector(data / "images/dog.jpg").labels[0] == "dog"


def test_equalising_channels_changes_nothing_in_floats_and_helps_int8(data):
    model = onnx_file.load(onnx_path(open_model(Path("builtin"))))
    size = Size(256, 192)
    photos = [stretched(read_picture(path), size, 3) for path in sorted((data / "coco-val/images").iterdir())[:24]]
    ranges = calibrate(model, photos[8:], generated=False)
    plain = calibrate(model, photos[8:], generated=True)

    def answers(network):
        compiled = compile_onnx(onnx_file.specialised(network, size, 256).SerializeToString(), Plan("int8"))
        return OpenVinoEngine(compiled, None).run(photos[:8])

    exact = answers(model)
    same = disagreement(exact, answers(equalised(model, ranges)))
    careful = disagreement(exact, answers(quantise(model, ranges)))
    careless = disagreement(exact, answers(quantise(model, plain)))
    assert sum(name.endswith(GAINS) for name in ranges) > 20
    assert max(same) < 1e-3 and careful.scores < careless.scores / 2


@pytest.mark.parametrize("size", [Size(64, 64), Size(104, 56)], ids=str)
def test_winograd_in_int8_is_as_close_to_fp32_as_the_direct_way_also_at_the_borders(tmp_path, size):
    """Each wide layer shares its input with a 1x1 one, so that input is in bytes, where padding is not 0."""
    shared = (conv(32, size=1), section("route", layers=-2))
    stem = conv(16), section("maxpool", size=2, stride=2), conv(64, stride=2)
    cfg = detector_cfg(*stem, *shared, conv(256), *shared, conv(256), section("route", layers="-1,-3,3"))
    model = onnx_file.load(onnx_path(open_model(write_random(tmp_path, cfg))))
    pictures = generated_inputs(size, 3, range(4))
    ranges = calibrate(model, pictures, generated=False)
    plans = (Plan("fp32"), Plan("int8"), Plan("int8", "winograd"))
    engines = [build_engine(model, plan, ranges, size, 16384) for plan in plans]
    exact, direct, transformed = (np.sort([found.rows[:, 4] for found in each.run(pictures)]) for each in engines)
    assert np.abs(transformed - exact).mean() < 1.2 * np.abs(direct - exact).mean()
    layers = [node.get_rt_info() for node in engines[2]._compiled.get_runtime_model().get_ops()]
    kinds = Counter((layer["layerType"].astype(str), layer["runtimePrecision"].astype(str)) for layer in layers)
    assert (kinds["Convolution", "u8"], kinds["Convolution", "f32"], kinds["MatMul", "f32"]) == (6, 2, 4)


def test_fp32_computes_every_layer_in_fp32(spotter):
    onnx = onnx_file.specialised(onnx_file.load(onnx_path(open_model(spotter["model"]))), Size(128, 128))
    nodes = [
        node.get_rt_info()
        for node in compile_onnx(onnx.SerializeToString(), Plan("fp32")).get_runtime_model().get_ops()
    ]
    assert {n["runtimePrecision"].astype(str) for n in nodes if n["layerType"].astype(str) == "Convolution"} == {"f32"}


def test_a_precision_that_the_device_lacks_is_refused(spotter, monkeypatch):
    monkeypatch.setattr("lookonce_engines.backends.openvino.cpu.cpu_plans", lambda: [Plan("fp32"), Plan("int8")])
    with pytest.raises(InputError, match=r"cannot compute in fp16 on this device\. Use fp32 or int8"):
        Detector(spotter["model"], precision="fp16")


@pytest.mark.parametrize("size", [Size(64, 64), Size(104, 56)], ids=str)
def test_pooling_whole_rows_changes_no_value_and_keeps_every_layer_in_int8(tmp_path, size):
    pool = section("maxpool", size=2, stride=2)
    cfg = detector_cfg(conv(16), pool, conv(24), pool, conv(64), pool)
    model = onnx_file.load(onnx_path(open_model(write_random(tmp_path, cfg))))
    pictures = generated_inputs(size, 3, range(2))
    quantised = quantise(model, calibrate(model, pictures, generated=False))
    network = onnx_file.specialised(quantised, size, 256).SerializeToString()
    plain, by_rows = (compile_onnx(network, Plan(precision)) for precision in ("fp32", "int8"))
    for picture in pictures:
        np.testing.assert_array_equal(by_rows(picture[None])[0], plain(picture[None])[0])
    layers = [node.get_rt_info() for node in by_rows.get_runtime_model().get_ops()]
    kinds = Counter((layer["layerType"].astype(str), layer["runtimePrecision"].astype(str)) for layer in layers)
    assert (kinds["Convolution", "u8"], kinds["Pooling", "u8"]) == (6, 3)  # the two narrow layers are split


def test_scaling_the_pixels_first_gives_the_same_boxes_and_spares_their_transpose(tmp_path):
    size = Size(64, 32)
    model = onnx_file.load(onnx_path(open_model(write_random(tmp_path, detector_cfg(conv(16, stride=2))))))
    network = onnx_file.specialised(model, size, 256).SerializeToString()
    plain = core().compile_model(core().read_model(network), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    rewritten = compile_onnx(network, Plan("fp32"))
    (picture,) = generated_inputs(size, 3, range(1))
    np.testing.assert_allclose(rewritten(picture[None])[0], plain(picture[None])[0], atol=1e-4)

    def transposes_bytes(compiled):
        layers = [node.get_rt_info() for node in compiled.get_runtime_model().get_ops()]
        return any(layer["layerType"] == "Transpose" and layer["runtimePrecision"] == "u8" for layer in layers)

    assert (transposes_bytes(plain), transposes_bytes(rewritten)) == (True, False)
