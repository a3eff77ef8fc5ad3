"""The model that ships in the package, and the demo."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from lookonce import Detector, Pipeline
from lookonce_engines.core.geometry import pairwise_iou
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.export.from_torch import export_onnx
from lookonce_engines.models.model import open_model
from lookonce_engines.models.zoo import builtin
from lookonce_engines.models.zoo.catalogue import ZOO
from support.command import train
from support.scoring import PETS, people_f1
from support.videos import decoded


def test_the_shipped_skeleton_is_what_torch_exports_today(data):
    """If this fails after a change to the export, run tools/builtin/bundle.py."""
    model = open_model(Path(builtin.NAME))
    pixels = read_picture(data / "images/dog.jpg").resized_rgb((352, 288))[None]
    shipped, exported = (
        onnxruntime.InferenceSession(source).run(None, {"pixels": pixels})[0][0, :20]
        for source in (onnx_path(model), export_onnx(model.graph, model.weights))
    )
    np.testing.assert_allclose(shipped, exported, atol=0.02)
    assert model.graph.arrays == ZOO["yolov3-mobilenetv3"].build(21).arrays


@pytest.mark.parametrize("settings", [{"precision": "fp32"}, {"precision": "int8", "size": "384x288"}], ids=str)
def test_it_finds_what_yolov4_tiny_does_in_the_dog_picture(data, settings, caplog):
    found = Detector(**settings)(data / "images/dog.jpg")
    reference = json.loads((data / "models/yolov4-tiny.expected.json").read_text())["dog.jpg"]
    for label, in_coco in (("dog", 16), ("car", 7)):  # the reference calls it a truck
        expected = np.array([next(entry["box"] for entry in reference if entry["class"] == in_coco)], np.float32)
        assert pairwise_iou(expected, found.boxes[np.array(found.labels) == label]).max() > 0.6
    assert "disagrees" not in caplog.text


def test_it_finds_the_people_of_a_surveillance_video(data):
    results = Pipeline(data / "videos/vtest.avi", precision="fp32", frames=60)
    assert people_f1([result.to_dict() for result in results], PETS)["f1"] > 0.7


def test_the_demo_is_a_moving_person_cat_and_motorbike(tmp_path):
    results = list(Pipeline("demo", precision="fp32", record=tmp_path / "demo.mp4", frames=30))
    for label in ("person", "cat", "motorbike"):
        assert np.mean([label in result.detections.labels for result in results]) > 0.8
    assert not np.array_equal(results[0].image, results[-1].image)
    assert decoded(tmp_path / "demo.mp4")[-1].time == pytest.approx(29 / 25)


def test_running_it_never_loads_torch():
    script = "import sys, lookonce; list(lookonce.Pipeline('demo', precision='fp32', frames=1)); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "openvino" in modules and not {"torch", "skimage"} & set(modules)


def test_training_can_start_from_it_and_grow_its_input(eight_photos, tmp_path, caplog):
    caplog.set_level("INFO")
    sizes = {"start_size": 64, "size": 128}
    state = train(model="builtin", data=eight_photos, val=eight_photos, out=tmp_path, epochs=6, **sizes)
    assert "71 of 74 layers start from builtin" in caplog.text
    assert (state.history[0].size, state.best.size) == ("64x64", "128x128")
