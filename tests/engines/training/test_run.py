"""Whole runs, on small networks."""

import json

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from lookonce import InputError
from lookonce_engines.models.darknet.cfg import read_cfg
from lookonce_engines.models.darknet.weights import read_weights
from support.command import lookonce_here, train
from support.labelled import write_yaml
from support.training import AS_THEY_ARE, deployed_ap50, train_in_two_processes, write_small_cfg


@pytest.fixture(scope="module")
def small_photos(eight_photos, tmp_path_factory):
    """Return `eight_photos` at a third of their size, since decoding them would take longer than the training."""
    document = json.loads(eight_photos.read_text())
    path = tmp_path_factory.mktemp("small") / "eight.json"
    for image in document["images"]:
        small = cv2.resize(cv2.imread(str(eight_photos.parent / image["file_name"])), None, fx=1 / 3, fy=1 / 3)
        cv2.imwrite(str(path.parent / image["file_name"]), small)
        image["height"], image["width"] = small.shape[:2]
    for annotation in document["annotations"]:
        annotation["bbox"] = [value / 3 for value in annotation["bbox"]]
        annotation["area"] /= 9
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize(
    ("head", "loss"), [("v1", "published"), ("v2", "published"), ("v3", "published"), ("v3", "modern")]
)
def test_each_loss_overfits_eight_real_pictures(head, loss, small_photos, tmp_path):
    settings = {"epochs": 120, "learning_rate": 0.01, "precision": "fp32", **AS_THEY_ARE}
    places = {"data": small_photos, "val": small_photos, "out": tmp_path / "run"}
    state = train(model=write_small_cfg(tmp_path, head, 80), loss=loss, **places, **settings)
    deployed = deployed_ap50(tmp_path / "run", small_photos)
    assert deployed > 0.9
    assert state.best.scores["ap50"] == pytest.approx(deployed, abs=0.02)


@pytest.mark.parametrize(
    "switches",
    [
        {"batch_norm": False, "passthrough": False, "precision": "bf16"},
        {"anchors": "none", "resize": "letterbox"},
        {"anchors": "hand", "direct_location": False, "multi_scale": True, "subdivisions": 2},
    ],
    ids=str,
)
def test_yolov2_learns_with_its_switches_thrown(switches, patches, tmp_path):
    settings = {
        **patches,
        "model": write_small_cfg(tmp_path, "v2"),
        "epochs": 60,
        "learning_rate": 0.005,
        **AS_THEY_ARE,
    }
    train(**settings | switches)
    assert deployed_ap50(patches["out"], patches["data"]) > 0.6


def test_a_weights_file_is_the_start_unless_init_says_none(patches, tmp_path):
    train(**patches, epochs=1)
    start = patches["out"] / "best.weights"
    for name, more in (("kept", {}), ("fresh", {"init": "None"})):
        train(**patches | {"model": start, "out": tmp_path / name}, epochs=1, learning_rate=1e-9, seed=1, **more)
    kernels = {
        name: read_weights(tmp_path / name / "best.weights", read_cfg(start.with_suffix(".cfg")))[3]["kernel"]
        for name in ("run", "kept", "fresh")
    }
    assert np.abs(kernels["kept"] - kernels["run"]).max() < 1e-6 < 0.1 < np.abs(kernels["fresh"] - kernels["run"]).max()


def test_a_classifier_trains_at_two_sizes_and_starts_a_detector(patches, tmp_path, caplog, real_plots):
    random = np.random.default_rng(0)
    for name, colour in (("blue sky", (200, 90, 90)), ("grün", (90, 200, 90))):
        (tmp_path / "kinds" / name).mkdir(parents=True)
        for number in range(10):
            picture = (colour + random.integers(-50, 50, (50, 70, 3))).astype(np.uint8)
            cv2.imwrite(str(tmp_path / "kinds" / name / f"{number}.jpg"), picture)
    model = write_small_cfg(tmp_path, "classifier", 32)
    out = tmp_path / "classifier"
    state = train(model=model, data=tmp_path / "kinds", out=out, epochs=10, high_resolution=2)
    assert (state.history[0].size, read_cfg(out / "best.cfg").size) == ("32x32", (64, 64))
    lines = lookonce_here(
        "classify", tmp_path / "kinds", model=out / "best.weights", precision="fp32", json=True
    ).stdout
    assert [json.loads(line)["top"][0]["label"] for line in lines.splitlines()] == ["blue sky"] * 10 + ["grün"] * 10
    with caplog.at_level("INFO"):
        train(**patches, init=out / "best.weights", epochs=1)
    assert "5 of 6 layers start from" in caplog.text
    with pytest.raises(InputError, match="is a detector"):
        train(**patches | {"data": tmp_path / "kinds"}, overwrite=True)


def test_two_processes_learn_as_one_with_the_same_batch(patches, tmp_path):
    # Without batch norm, and with a loss that is a mean over pictures, how a batch is divided makes no difference.
    settings = {**patches, "epochs": 2, "loss": "published", "optimizer": "sgd"}
    train(**settings | {"out": tmp_path / "alone"}, batch_norm=False, subdivisions=2)
    assert train_in_two_processes("--no-batch-norm", **settings).count("Wrote ") == 1
    alone, together = (load_file(out / "checkpoint.safetensors") for out in (tmp_path / "alone", patches["out"]))
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-3)


def test_large_photos_train_from_small_copies(patches, tmp_path):
    patches["data"] = write_yaml(tmp_path / "relative")
    for path in (tmp_path / "relative/images").iterdir():
        cv2.imwrite(str(path), cv2.resize(cv2.imread(str(path)), (1200, 800)))
    copies = []
    train(lambda *_: copies.extend(patches["out"].glob(".scratch*/*")), **patches, epochs=1)
    assert len(set(copies)) == 12
    assert not any(path.exists() for path in copies)
