"""Against Darknet's and OpenCV's own output, with real and random weights."""

import json

import cv2
import numpy as np
import pytest

from lookonce import Detector
from lookonce.runtime.models import make_detector
from lookonce.settings.schema import EvalSettings
from lookonce_engines.datasets.layouts import read_dataset
from lookonce_engines.evaluation.evaluate import evaluate
from support.command import lookonce_here
from support.comparing import assert_same

AP50 = {"yolov3-tiny": 41.3, "yolov4-tiny": 42.4, "yolo-fastest-1.1": 29.5, "mobilenetv2-yolov3-nano-coco": 31.8}


@pytest.mark.parametrize(
    "case", ["gray", "v1-connected", "v1-local", "v2-reorg", "v3-spp-shortcut", "v4-groups-mish", "v7-new-coords"]
)
def test_darknets_boxes(data, case):
    folder = data / "golden" / case
    golden = json.loads((folder / "expected.json").read_text())
    picture = cv2.imread(str(folder / "input.png"), cv2.IMREAD_UNCHANGED)
    found = Detector(folder / "model.weights", precision="fp32", conf=golden["min_score"], iou=1)(picture)
    clipped = [{**d, "box": np.clip(d["box"], 0, picture.shape[1::-1] * 2)} for d in golden["detections"]]
    assert len(found) > 10
    assert_same(found, clipped, golden["min_score"], pixels=0.01)


@pytest.mark.parametrize("name", [*AP50, "yolo-lite-voc"])
def test_opencvs_boxes(data, name):
    detector = Detector(data / "models" / f"{name}.weights", precision="fp32")
    for picture, expected in json.loads((data / "models" / f"{name}.expected.json").read_text()).items():
        assert_same(detector(data / "images" / picture), expected, 0.25, pixels=0.2)


def test_darknets_class_probabilities(data):
    folder = data / "golden/classifier"
    done = lookonce_here(
        "classify", folder / "input.png", model=folder / "model.weights", precision="fp32", top=12, json=True
    )
    scores = [entry["score"] for entry in sorted(json.loads(done.stdout)["top"], key=lambda entry: entry["class"])]
    assert scores == pytest.approx(json.loads((folder / "expected.json").read_text())["probabilities"], abs=1e-4)


def test_tiny_darknet_has_its_reference_accuracy(data):
    flags = {"model": data / "models/tiny-darknet.weights", "names": data / "darknet/imagenet.labels.list"}
    lines = map(
        json.loads, lookonce_here("classify", data / "imagenet-1-per-class", **flags, json=True).stdout.splitlines()
    )
    hits = np.array([[entry["label"] in line["source"] for entry in line["top"]] for line in lines])
    assert (len(hits), 100 * hits[:, 0].mean(), 100 * hits.any(axis=1).mean()) == pytest.approx(
        (1000, 57.4, 81.0), abs=1
    )


def ap50(data, name, precision):
    settings = EvalSettings.combine({"model": data / "models" / f"{name}.weights", "precision": precision})
    scores = evaluate(make_detector(settings, low_latency=False), read_dataset(data / "coco-val/instances.json"))
    return 100 * scores.overall()["ap50"]


@pytest.mark.parametrize("name", AP50)
def test_fp32_has_the_reference_ap(data, name):
    assert ap50(data, name, "fp32") == pytest.approx(AP50[name], abs=0.1)


@pytest.mark.parametrize("name", ["yolo-fastest-1.1", "mobilenetv2-yolov3-nano-coco"])
def test_auto_keeps_the_accuracy_of_depthwise_networks(data, name):
    assert ap50(data, name, "auto") > AP50[name] - 1


@pytest.mark.parametrize("name", ["yolov3-tiny", "yolov4-tiny"])
def test_int8_keeps_the_accuracy_of_plain_networks(data, name, caplog):
    """Asked for by name, so that it is tested on CPUs where `auto` finds fp32 faster too."""
    assert ap50(data, name, "int8") > AP50[name] - 1
    assert "disagrees" not in caplog.text
