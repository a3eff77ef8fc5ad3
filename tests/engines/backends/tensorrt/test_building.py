"""Real TensorRT-RTX builds, which need no GPU, and what the same ONNX files compute in ONNX Runtime."""

import json
import zipfile
from pathlib import Path

import onnx
import onnxruntime
import pytest

from lookonce import Detector, InputError
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.reference import reference_for
from lookonce_engines.backends.gpus import driver
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.backends.tensorrt import builder, library
from lookonce_engines.backends.tensorrt.conversion import typed_onnx
from lookonce_engines.backends.tensorrt.portable import write_engine
from lookonce_engines.core.geometry import Size, pairwise_iou, place
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.core.pixels import stretched
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.inference.nms import Selection
from lookonce_engines.models import onnx_file
from lookonce_engines.models.model import open_model
from support.command import lookonce_here
from support.needs import need
from support.networks import EVERY_LAYER, V1_LAYERS, write_random, write_wide
from support.onnx_runtime import OnnxRuntimeEngine

onnxruntime.disable_telemetry_events()
GOLDEN = ["classifier", "gray", "v1-connected", "v2-reorg", "v3-spp-shortcut", "v4-groups-mish", "v7-new-coords"]
GOLDEN += ["tree-classifier", "tree-region"]
PRECISIONS = ["fp32", "fp16", "int8"]


@pytest.fixture
def rtx():
    need(library.is_rtx(), "TensorRT-RTX")


@pytest.fixture
def no_driver():
    if driver().gpus:
        pytest.skip("needs a machine without a GPU")


@pytest.fixture(scope="module", params=["every layer", "v1 layers", "wide", *GOLDEN])
def small_model(request, tmp_path_factory):
    if request.param in GOLDEN:
        (weights,) = (request.getfixturevalue("data") / "golden" / request.param).glob("*.weights")
        return open_model(weights)
    if request.param == "wide":
        return open_model(write_wide(tmp_path_factory.mktemp("wide")))
    return open_model(write_random(tmp_path_factory.mktemp("net"), V1_LAYERS if "v1" in request.param else EVERY_LAYER))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_every_head_and_layer_builds_and_its_onnx_is_right(rtx, small_model, precision, tmp_path, monkeypatch):
    given = []
    real_build = builder.build

    def build(serialised_onnx, *arguments):
        given.append(serialised_onnx)
        return real_build(serialised_onnx, *arguments)

    monkeypatch.setattr(builder, "build", build)
    write_engine(small_model, tmp_path / "net.engine", Preferences(precision=precision))
    stored = open_model(tmp_path / "net.engine")
    assert (stored.info.precision, stored.info.names) == (precision, small_model.info.names)
    assert len(stored.engine_file.part("network.plan")) > 1000

    typed = onnx.load_from_string(*given)
    kernel_type = {"fp32": "FLOAT", "fp16": "FLOAT16", "int8": "INT8"}[precision]
    convolutions = [node for node in typed.graph.node if node.op_type == "Conv"]
    grouped = {node.input[1] for node in convolutions if onnx.helper.get_node_attr_value(node, "group") > 1}
    kernels = [constant for constant in typed.graph.initializer if len(constant.dims) == 4]
    if precision == "int8":  # which leaves grouped convolutions in floats
        kernels = [kernel for kernel in kernels if kernel.name not in grouped]
    assert {onnx.TensorProto.DataType.Name(kernel.data_type) for kernel in kernels} == {kernel_type}
    difference = reference_for(stored, stored.info.size).compare(OnnxRuntimeEngine(typed))
    assert difference.is_tolerable if precision == "int8" else max(difference) < 0.01


def test_tensorrt_knows_every_size_but_the_batch(rtx, small_model):
    """Sizes that depend on values would make it wait for the GPU mid-way, and rule out CUDA graphs."""
    trt = library.tensorrt()
    network = trt.Builder(library.logger()).create_network(0)
    model = onnx_file.specialised(onnx_file.load(onnx_path(small_model)), small_model.info.size, 256, any_batch=True)
    parser = trt.OnnxParser(network, library.logger())
    assert parser.parse(model.SerializeToString()), parser.get_error(0)
    (batch, count, columns), cutoff = (tuple(network.get_output(index).shape) for index in (0, 1))
    assert (batch, columns, cutoff) == (-1, 9 if small_model.info.tree else 6, (-1,)) and 0 < count <= 256


@pytest.mark.parametrize(
    ("name", "precision"), [("builtin", "fp16"), ("builtin", "int8"), ("yolov3-tiny", "int8"), ("int8 file", "int8")]
)
def test_real_models_keep_their_boxes(rtx, data, name, precision, tmp_path):
    path = Path(name) if name == "builtin" else data / "models/yolov3-tiny.weights"
    expected = Detector(path, precision="fp32", size=320, resize="stretch", conf=0.5)(data / "images/dog.jpg")
    size = Size(320, 320)
    model = open_model(path).with_input(size, "stretch")
    if name == "int8 file":
        write_onnx(model, tmp_path / "int8.onnx", Preferences(precision="int8"))
        model = open_model(tmp_path / "int8.onnx")
    typed = onnx_file.specialised(typed_onnx(onnx_path(model), model.info, precision), size, 3840, any_batch=True)
    assert builder.build(typed.SerializeToString(), None, tmp_path / "timings")
    picture = read_picture(data / "images/dog.jpg")
    (answer,) = OnnxRuntimeEngine(typed).run([stretched(picture, size, 3)])
    found = Selection(model.info.names, 0.25, 0.45)(answer.rows, place(picture.size, size, "stretch"))
    is_same_class = expected.classes[:, None] == found.classes
    best_overlaps = pairwise_iou(expected.boxes, found.boxes).max(axis=1, initial=0, where=is_same_class)
    assert len(expected) and best_overlaps.min() > (0.99 if precision == "fp16" else 0.7)


def test_without_a_driver_an_engine_is_built_and_described_but_not_run(rtx, no_driver, spotter, clip, tmp_path):
    engine = tmp_path / "spotter.engine"
    lookonce_here("build", model=spotter["model"], out=engine, resize="fit")
    about = json.loads(lookonce_here("info", engine, json=True).stdout)
    assert (about["names"], about["precision"], about["resize"]) == (["red", "green"], "fp16", "letterbox")
    for flags in ({"model": engine}, {"model": spotter["model"], "backend": "tensorrt"}):
        message = lookonce_here("run", clip, **flags, status=2).stderr
        assert message.count("\n") == 1 and "needs an NVIDIA GPU, and this machine has no NVIDIA driver" in message
    assert Detector(**spotter).backend == "openvino"


def test_an_engine_file_takes_no_other_settings_and_no_damage(rtx, spotter, tmp_path):
    engine = tmp_path / "a.engine"
    write_engine(open_model(spotter["model"]), engine, Preferences())
    for settings, message in [({"size": 64}, "only an input of 128x128"), ({"backend": "torch"}, "torch cannot run")]:
        with pytest.raises(InputError, match=message):
            Detector(engine, **settings)
    with pytest.raises(InputError, match="finished engine"):
        write_onnx(open_model(engine), tmp_path / "a.onnx", Preferences())
    whole = engine.read_bytes()
    plan = open_model(engine).engine_file.part("network.plan")
    for content in (b"", plan, whole[:-100], whole.replace(plan, plan[::-1])):
        engine.write_bytes(content)
        with pytest.raises(InputError, match="damaged, or was not written by"):
            open_model(engine).engine_file.part("network.plan")
    with zipfile.ZipFile(engine, "w") as archive:
        archive.writestr("about.json", '{"format": 2}')
    with pytest.raises(InputError, match="Upgrade lookonce"):
        open_model(engine)
