"""The zoo's own networks in training, and what other programs make of the result."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from lookonce import Detector, InputError
from lookonce_engines.core.pictures import find_files, read_picture
from lookonce_engines.datasets.dataset import Dataset
from lookonce_engines.inference.preprocess import centre_crop
from lookonce_engines.models.darknet.layers import Connected
from lookonce_engines.models.darknet.weights import read_weights
from lookonce_engines.models.model import open_model
from lookonce_engines.models.zoo.catalogue import ZOO
from lookonce_engines.nn.network import Network, as_pictures
from lookonce_engines.training.feeding.batches import Batch
from lookonce_engines.training.hardware import Hardware
from lookonce_engines.training.learner import Learner
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.saving.run_folder import RunFolder
from lookonce_engines.training.starting.design import design_network
from lookonce_engines.training.starting.transfer import find_pretrained, transfer_weights
from lookonce_engines.training.starting.weights import initial_weights
from support.command import ROOT, train
from support.comparing import assert_same
from support.needs import need
from support.training import AS_THEY_ARE

DETECTORS = [name for name in ZOO if "yolo" in name]


FULL_WIDTH = ("yolov3-tiny", "yolov3-mobilenetv3")  # small already; the second's depthwise layers fix its widths


def narrowed(graph):
    """Return the same layers with an eighth of their channels, and so a sixty-fourth of the weights."""
    layers = []
    for index, layer in enumerate(graph.layers):
        width = "outputs" if isinstance(layer, Connected) else "filters"
        if graph.arrays[index] and index not in graph.feeders.values():
            layer = replace(layer, **{width: getattr(layer, width) // 8})
        layers.append(layer)
    return replace(graph, layers=tuple(layers))


@pytest.mark.parametrize("name", DETECTORS)
def test_every_detector_takes_a_step_exports_and_runs(name, tmp_path):
    recipe = Recipe(out=tmp_path, size=64, optimizer="sgd", average=False)
    names = ("cat", "dog")
    graph = design_network(open_model(Path(name), download=False), recipe, Dataset(names, []))
    if name not in FULL_WIDTH:
        graph = narrowed(graph)
    start = initial_weights(graph, names, None, recipe)
    learner = Learner(graph, start, recipe, Hardware(torch.device("cpu")))
    pixels = np.random.default_rng(0).integers(0, 256, (4, 64, 64, 3), np.uint8)
    assert learner.learn(Batch(pixels, np.float32([(0, 1, 8, 8, 40, 50)])), 1e-3, 0)["box"] > 0
    weights = learner.average.weights()
    assert not np.array_equal(weights[0]["kernel"], start.weights[0]["kernel"])
    for path, content in RunFolder(tmp_path).model_files(graph, weights, names, 4).items():
        path.write_bytes(content)
    assert len(Detector(tmp_path / "best.weights", precision="fp32", conf=0)(pixels[0])) > 0


def test_resnet18_keeps_its_accuracy_and_starts_its_detectors(data):
    model = open_model(Path("resnet18"))
    network = Network(model.graph).eval()
    network.load(read_weights(model.weights, model.graph))
    paths = sorted(find_files(data / "imagenet-1-per-class"))[::10]
    pixels = np.stack([centre_crop(read_picture(path), model.info.size, 3) for path in paths])
    with torch.no_grad():
        guesses = network(as_pictures(torch.from_numpy(pixels)))[0].flatten(1).argmax(1)
    assert (guesses == torch.arange(0, 1000, 10)).sum() >= 63  # timm gives 71.5 %, and 100 pictures vary by 4.5

    for name in ("yolov1-resnet18", "yolov2-resnet18", "yolov3-resnet18"):
        detector = open_model(Path(name))
        fresh = initial_weights(detector.graph, detector.info.names, None, Recipe(out="unused")).weights
        assert (
            len(transfer_weights(find_pretrained(detector, None), detector.graph, detector.info.names, fresh)[1]) == 20
        )


def test_a_wrong_file_put_in_by_hand_is_refused(empty_cache):
    (empty_cache / "weights").mkdir(parents=True)
    (empty_cache / "weights/resnet18.safetensors").write_text("<html>")
    with pytest.raises(InputError, match="does not hold the weights"):
        open_model(Path("resnet18"))


OPENCV_4 = """
import cv2, json, numpy, sys
folder, picture = sys.argv[1], cv2.imread(sys.argv[2])
net = cv2.dnn.readNetFromDarknet(folder + "/best.cfg", folder + "/best.weights")
net.setInput(cv2.dnn.blobFromImage(picture, 1 / 255, (160, 160), swapRB=True))
height, width = picture.shape[:2]
print(json.dumps([
    {"class": index, "score": score, "box": (numpy.clip(corners, 0, 1) * ((width, height) * 2)).tolist()}
    for rows in net.forward(net.getUnconnectedOutLayersNames())
    for x, y, w, h, _, *scores in rows.tolist()
    for corners in [(x - w / 2, y - h / 2, x + w / 2, y + h / 2)]
    for index, score in enumerate(scores)
    if score > 0.25
]))
"""


@pytest.mark.parametrize("loss", ["modern", "published"])
def test_opencv_4_finds_the_same_boxes_in_a_trained_yolov3_tiny(data, eight_photos, tmp_path, loss):
    python = ROOT / ".venv-opencv4/bin/python"
    need(python.exists(), "OpenCV 4, which `make test` installs")
    settings = {"init": data / "models/yolov3-tiny.weights", "size": 160, "epochs": 6, "loss": loss}
    settings |= {"precision": "fp32", "warmup": 0, **AS_THEY_ARE}
    state = train(model="yolov3-tiny", data=eight_photos, val=eight_photos, out=tmp_path, **settings)
    assert state.best.step > 0  # or OpenCV would be given the starting weights
    assert ("new_coords=1" in (tmp_path / "best.cfg").read_text()) == (loss == "modern")
    picture = find_files(eight_photos.parent)[0]
    expected = json.loads(
        subprocess.run([python, "-c", OPENCV_4, tmp_path, picture], capture_output=True, check=True).stdout
    )
    assert len(expected) >= 2
    assert_same(Detector(tmp_path / "best.weights", precision="fp32", iou=1)(picture), expected, 0.25, pixels=0.2)
