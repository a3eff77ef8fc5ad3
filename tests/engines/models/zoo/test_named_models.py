"""Models by name: from a mirror and without PyTorch, DETR against its reference, and the list of them all."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from huggingface_hub import hf_hub_download

from lookonce import Detector, InputError
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.engine import Plan
from lookonce_engines.backends.openvino.backend import OpenVinoBackend
from lookonce_engines.backends.openvino.cpu import cpu_precisions
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.export.from_torch import export_detr, export_onnx
from lookonce_engines.models.contract import ModelInfo
from lookonce_engines.models.model import open_model
from lookonce_engines.models.zoo.ready_made import READY_MADE
from support.command import lookonce_here
from support.onnx_runtime import OnnxRuntimeEngine


@pytest.fixture
def mirror(tmp_path, monkeypatch, empty_cache):
    """An empty folder that serves as the mirror."""
    folder = tmp_path / "our mirror"
    folder.mkdir()
    monkeypatch.setenv("LOOKONCE_MIRROR", str(folder))
    return folder


@pytest.mark.parametrize(("name", "file"), [("yolov4-tiny", "yolov4-tiny.weights"), ("YOLOX-nano", "yolox_nano.onnx")])
def test_it_runs_from_a_mirror_without_torch(data, mirror, monkeypatch, name, file):
    (mirror / file).symlink_to(data / "models" / file)
    monkeypatch.setitem(sys.modules, "torch", None)
    model = open_model(Path(name))
    pixels = read_picture(data / "images/dog.jpg").resized_rgb(model.info.size)
    rows = OnnxRuntimeEngine(onnx.load(onnx_path(model))).run([pixels])[0].rows
    assert {"dog", "bicycle"} <= {model.info.names[int(row[5])] for row in rows if row[4] > 0.4}


def test_a_file_with_a_zoo_network_needs_no_torch_at_any_size_but_one_with_other_anchors_does(
    data, tmp_path, empty_cache, monkeypatch
):
    weights = data / "models/yolov3-tiny.weights"
    published = weights.with_suffix(".cfg").read_text()
    cfg = tmp_path / "edited.cfg"
    cfg.write_text("# smaller\n" + published.replace("=416", "=320"))
    model = open_model(weights, cfg)
    pixels = read_picture(data / "images/dog.jpg").resized_rgb(model.info.size)
    by_torch = OnnxRuntimeEngine(onnx.load_from_string(export_onnx(model.graph, weights))).run([pixels])[0].rows
    monkeypatch.setitem(sys.modules, "torch", None)
    rows = OnnxRuntimeEngine(onnx.load(onnx_path(model))).run([pixels])[0].rows
    assert model.info.size == (320, 320)
    np.testing.assert_allclose(rows[:5], by_torch[:5], atol=0.01)

    cfg.write_text(published.replace("344,319", "300,300"))
    with pytest.raises(InputError, match="needs PyTorch"):
        onnx_path(open_model(weights, cfg))


@pytest.mark.parametrize(
    ("name", "file", "cause"),
    [("yolox-s", "yolox_s.onnx", "another network"), ("detr-resnet50", "model.safetensors", "SHA-256")],
)
def test_another_models_file_is_not_kept(data, mirror, empty_cache, name, file, cause):
    (mirror / file).symlink_to(data / "models/yolox_nano.onnx")
    with pytest.raises(InputError, match=cause):
        Detector(name)
    assert [path for path in (empty_cache / "weights").iterdir() if path.suffix != ".lock"] == []


def test_detr_gives_the_boxes_of_its_reference_implementation(data):
    """They are those of transformers 4.57 for the same pixels, which are few to save time."""
    weights = Path(hf_hub_download("facebook/detr-resnet-50", "model.safetensors"))
    pixels = np.ascontiguousarray(read_picture(data / "images/dog.jpg").bgr()[::2, ::2, ::-1])
    rows = OnnxRuntimeEngine(onnx.load_from_string(export_detr(weights))).run([pixels])[0].rows[:3]
    names = READY_MADE["detr-resnet50"].info.names
    assert [names[int(row[5])] for row in rows] == ["bicycle", "dog", "truck"]
    boxes = [[62.2, 71.0, 285.4, 213.7], [67.9, 116.2, 162.5, 272.5], [238.9, 42.1, 351.4, 85.3]]
    np.testing.assert_allclose(rows[:, :4], boxes, atol=0.1)
    np.testing.assert_allclose(rows[:, 4], [0.9992, 0.9963, 0.9669], atol=0.001)


def test_detr_starts_without_a_trial_of_precisions_and_its_onnx_file_does_too(empty_cache):
    model = open_model(Path("detr-resnet50"), download=False)  # without weights, any trial would fail
    stored = replace(model, info=ModelInfo.from_json(model.info.to_json(), "the file"))
    assert stored.info == model.info
    fastest = "bf16" if "bf16" in cpu_precisions() else "fp32"
    assert OpenVinoBackend(stored, Preferences()).plan == Plan(fastest)
    assert OpenVinoBackend(stored, Preferences(precision="fp32")).plan == Plan("fp32")


def test_only_a_model_that_needs_it_is_stored_in_the_newer_format():
    stored = {name: json.loads(READY_MADE[name].info.to_json()) for name in ("yolox-s", "detr-resnet50")}
    assert (stored["detr-resnet50"]["format"], stored["detr-resnet50"]["conf"]) == (2, 0.9)
    assert stored["yolox-s"]["format"] == 1
    assert stored["yolox-s"].keys().isdisjoint({"conf", "proven_precisions"})


def test_models_are_listed_and_described_without_a_download(mirror, empty_cache):
    listed = {model["name"]: model for model in json.loads(lookonce_here("models", json=True).stdout)}
    assert {"builtin", "yolov4-tiny", *READY_MADE} <= listed.keys()
    assert all(model["makers_accuracy"] or model["measured_accuracy"] for model in listed.values())
    assert (listed["yolov4-tiny"]["classes"], listed["yolov4-tiny"]["megabytes"]) == (80, 24)
    assert "25.8 AP" in lookonce_here("models").stdout
    assert "640x640" in lookonce_here("info", "yolox-s").stdout
    assert not (empty_cache / "weights").exists()
