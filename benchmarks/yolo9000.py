"""Tests YOLO9000's two claims: a wide head at little cost, and detection of classes that never had a box.

python benchmarks/yolo9000.py speed FOLDER
python benchmarks/yolo9000.py joint FOLDER --trainval VOC2007 --test VOC2007
"""

import argparse
import math
import shutil
import statistics
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from ablation import train_and_score
from lookonce import Pipeline
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.core.pixels import stretched
from lookonce_engines.datasets.layouts import read_dataset
from lookonce_engines.export.from_torch import export_onnx
from lookonce_engines.export.portable import portable_onnx
from lookonce_engines.models.darknet.weights import weights_file
from lookonce_engines.models.model import open_model
from lookonce_engines.nn import late_classes
from lookonce_engines.nn.network import Network, as_pictures
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.starting.weights import initial_weights

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT.parent / "shared" / "data"
WITHOUT_BOXES = ("bus", "cat", "motorbike", "sheep")
FRAMES = 24
ROUNDS = 3
LIKELY_BOXES = 20  # in a picture, for the stand-in weights


def write_stand_in(model, path):
    """Write random weights, with the head scaled so that a picture has some likely boxes and some sure classes."""
    graph = model.graph
    weights = initial_weights(graph, model.info.names, None, Recipe(out=path)).weights
    network = Network(graph).eval()
    network.load(weights)
    pixels = stretched(read_picture(DATA / "images/dog.jpg"), graph.size, 3)
    with torch.no_grad():
        values = network(as_pictures(torch.from_numpy(pixels[None])))[0][0].flatten(1).numpy()
    head = weights[-2]
    deviations = [0.3] * 4 + [2] + [4] * graph.classes  # wanted of each anchor's box, objectness and classes
    scale = np.tile(deviations, 3).astype(np.float32) / values.std(axis=1)
    head["kernel"] *= scale[:, None, None, None]
    head["bias"][:] = (head["bias"] - values.mean(axis=1)) * scale
    objectness = slice(4, None, 5 + graph.classes)
    logits = (values - values.mean(axis=1, keepdims=True))[objectness] * scale[objectness, None]
    head["bias"][objectness] -= np.sort(logits, axis=None)[-LIKELY_BOXES] + math.log(3)  # which makes that one 0.25
    path.write_bytes(weights_file(graph, weights, 0))


def are_the_same(first, second):
    """Say whether two frames have the same detections, in any order: rounding decides between equal scores."""
    first, second = (found[np.lexsort((found.boxes.sum(axis=1), found.classes))] for found in (first, second))
    return first.labels == second.labels and np.allclose(first.boxes, second.boxes, atol=0.5)


def speed(folder):
    """Compare computing the classes of every box ("dense") with computing those of likely boxes only ("late")."""
    model = open_model(DATA / "darknet/yolo9000.cfg")
    files = {name: folder / f"{name}.onnx" for name in ("dense", "late")}
    if not files["late"].exists():
        weights = folder / "stand-in.weights"
        write_stand_in(model, weights)
        for name, path in files.items():
            with mock.patch.object(late_classes, "WIDE_CLASSES", math.inf if name == "dense" else 0):
                path.write_bytes(export_onnx(model.graph, weights))
            path.write_bytes(portable_onnx(path, model.info, None))

    def run(path):
        with Pipeline(DATA / "videos/vtest.avi", model=path, precision="fp32", frames=FRAMES) as pipeline:
            return [result.detections for result in pipeline], pipeline.stats

    rounds = [{name: run(path) for name, path in files.items()} for _ in range(ROUNDS)]
    for name, (found, stats) in rounds[-1].items():
        rates = ", ".join(f"{each[name][1]['fps']:.2f}" for each in rounds)
        depth = statistics.fmean(len(path) for frame in found for path in frame.paths)
        print(f"{name} ({stats['method']}): FPS {rates}; {sum(map(len, found))} detections, {depth:.1f} levels deep")
    same = sum(map(are_the_same, rounds[-1]["dense"][0], rounds[-1]["late"][0]))
    ratio = statistics.median(each["late"][1]["fps"] / each["dense"][1]["fps"] for each in rounds)
    print(f"{ratio:.2f} times as fast, with the same detections in {same} of {FRAMES} frames")


def write_split_data(trainval, folder):
    """Copy VOC into a part with boxes and a part with classes only.

    A picture with one of the four classes loses all its boxes, since they would teach that this class is background.
    """
    data = read_dataset(trainval, "trainval")
    for sample in data.samples:
        present = {data.names[truth.class_index] for truth in sample.truths}
        clear = {data.names[truth.class_index] for truth in sample.truths if truth.counts}
        copies = [(f"classified/{name}", sample.picture) for name in clear.intersection(WITHOUT_BOXES)]
        if present.isdisjoint(WITHOUT_BOXES):
            copies = [("boxes/JPEGImages", sample.picture), ("boxes/Annotations", sample.labels)]
        for name, file in copies:
            (folder / name).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / name / file.name)


def joint(folder, trainval, test, config):
    """Train with and without the pictures that have no boxes, and print the scores of their four classes."""
    write_split_data(trainval, folder)
    for name, more in (("joint", ("--classified", folder / "classified")), ("control", ())):
        result = train_and_score(folder / name, ("--config", config, "--data", folder / "boxes", *more), test)
        scores = {entry["label"]: 100 * entry["voc07"] for entry in result["classes"]}
        four = {label: scores.pop(label) for label in WITHOUT_BOXES}
        each = ", ".join(f"{label} {score:.1f}" for label, score in four.items())
        their_mean = statistics.fmean(four.values())
        others_mean = statistics.fmean(scores.values())
        print(f"{name}: {each}; their mean {their_mean:.1f}; the other 16 {others_mean:.1f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("trial", choices=("speed", "joint"))
    parser.add_argument("folder", type=Path, help="for the models and data that it makes; a stopped trial resumes")
    parser.add_argument("--trainval", type=Path)
    parser.add_argument("--test", type=Path)
    parser.add_argument("--config", type=Path, default=ROOT / "configs/train/joint.yaml")
    given = parser.parse_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    if given.trial == "speed":
        speed(given.folder)
    else:
        joint(given.folder, given.trainval, given.test, given.config)
