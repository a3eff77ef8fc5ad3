"""Whole runs, on small networks."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from lookonce import Detector, InputError
from lookonce.settings.schema import TrainSettings
from lookonce_engines.core.errors import RunError
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.darknet.cfg import read_cfg
from lookonce_engines.models.darknet.weights import read_weights
from lookonce_engines.training.learner import Learner
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.saving.checkpoint import read_state
from lookonce_engines.training.schedule import Schedule
from support.command import ROOT, command_line, lookonce, train
from support.labelled import write_voc, write_yaml
from support.training import AS_THEY_ARE, deployed_ap50, write_small_cfg


@pytest.fixture
def patches(tmp_path):
    """Settings for a run of a second or two."""
    model = write_small_cfg(tmp_path, "v3")
    return {
        "model": model,
        "data": write_voc(tmp_path / "voc"),
        "out": tmp_path / "run",
        "batch": 4,
        "precision": "fp32",
    }


@pytest.mark.parametrize(
    ("head", "loss"), [("v1", "published"), ("v2", "published"), ("v3", "published"), ("v3", "modern")]
)
def test_each_loss_overfits_eight_real_pictures(head, loss, eight_photos, tmp_path):
    settings = {"data": eight_photos, "val": eight_photos, "epochs": 120, "learning_rate": 0.01, **AS_THEY_ARE}
    state = train(model=write_small_cfg(tmp_path, head, 112), loss=loss, out=tmp_path / "run", **settings)
    assert (deployed := deployed_ap50(tmp_path / "run", eight_photos)) > 0.9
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


def test_a_classifier_trains_at_two_sizes_and_starts_a_detector(patches, tmp_path, caplog):
    random = np.random.default_rng(0)
    for name, colour in (("blue sky", (200, 90, 90)), ("grün", (90, 200, 90))):
        (tmp_path / "kinds" / name).mkdir(parents=True)
        for number in range(10):
            picture = (colour + random.integers(-50, 50, (50, 70, 3))).astype(np.uint8)
            cv2.imwrite(str(tmp_path / "kinds" / name / f"{number}.jpg"), picture)
    model, out = write_small_cfg(tmp_path, "classifier", 32), tmp_path / "classifier"
    state = train(model=model, data=tmp_path / "kinds", out=out, epochs=10, high_resolution=2)
    assert (state.history[0].size, read_cfg(out / "best.cfg").size) == ("32x32", (64, 64))
    lines = lookonce("classify", tmp_path / "kinds", model=out / "best.weights", precision="fp32", json=True).stdout
    assert [json.loads(line)["top"][0]["label"] for line in lines.splitlines()] == ["blue sky"] * 10 + ["grün"] * 10
    with caplog.at_level("INFO"):
        train(**patches, init=out / "best.weights", epochs=1)
    assert "5 of 6 layers start from" in caplog.text
    with pytest.raises(InputError, match="is a detector"):
        train(**patches | {"data": tmp_path / "kinds"}, overwrite=True)


@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_an_interrupted_run_ends_as_an_unbroken_one_would(patches, tmp_path, optimizer):
    def interrupt(description, progress):
        if description.startswith("epoch 1.3"):
            signal.raise_signal(signal.SIGINT)

    train(**patches | {"out": tmp_path / "unbroken"}, epochs=3, optimizer=optimizer)
    with pytest.raises(KeyboardInterrupt):
        train(interrupt, **patches, epochs=3, optimizer=optimizer)
    with pytest.raises(InputError, match="--resume, --overwrite"):
        train(**patches)
    with pytest.raises(InputError, match="batch=4, which --resume cannot change"):
        train(out=patches["out"], resume=True, batch=8)
    with pytest.raises(InputError, match="past that length"):
        train(out=patches["out"], resume=True, epochs=1)
    assert read_state(patches["out"] / "checkpoint.safetensors").step == 5
    train(out=patches["out"], resume=True)
    unbroken, resumed = (load_file(out / "checkpoint.safetensors") for out in (tmp_path / "unbroken", patches["out"]))
    torch.testing.assert_close(resumed, unbroken)


def test_resume_after_a_kill_leaves_every_promised_file(patches):
    out = patches["out"]
    with subprocess.Popen(command_line("train", **patches, epochs=60), stderr=subprocess.DEVNULL) as process:
        while not (out / "checkpoint.safetensors").exists():
            assert process.poll() is None
            time.sleep(0.01)
        with pytest.raises(InputError, match="Another run"):
            train(out=out, resume=True)
        process.kill()
    assert "Resuming from step" in lookonce("train", out=out, resume=True, cwd=out).stderr
    assert json.loads((out / "history.json").read_text())[-1]["epoch"] == 60
    assert {path.name for path in out.iterdir() if not path.name.startswith(".lock")} == {
        *("best.weights", "best.cfg", "best.names", "best.onnx", "checkpoint.safetensors"),
        *("history.json", "training.png", "predictions.jpg", "augmented.jpg"),
    }
    assert Detector(out / "best.onnx", precision="fp32").names == ("green", "red")


def test_two_processes_learn_as_one_with_the_same_batch(patches, tmp_path):
    # Without batch norm, and with a loss that is a mean over pictures, how a batch is divided makes no difference.
    settings = {**patches, "epochs": 2, "loss": "published", "optimizer": "sgd"}
    train(**settings | {"out": tmp_path / "alone"}, batch_norm=False, subdivisions=2)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "-m", "lookonce"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo")
        done = subprocess.run(
            [*torchrun, *command_line("train", "--no-batch-norm", **settings)[2:]], capture_output=True
        )
    assert done.returncode == 0, done.stderr.decode()
    assert done.stderr.count(b"Wrote ") == 1
    alone, together = (load_file(out / "checkpoint.safetensors") for out in (tmp_path / "alone", patches["out"]))
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-3)


def test_a_diverged_run_keeps_its_last_good_files(patches, monkeypatch):
    train(**patches, epochs=1)
    before = {name: (patches["out"] / name).read_bytes() for name in ("checkpoint.safetensors", "best.weights")}
    learn = Learner.learn
    monkeypatch.setattr(Learner, "learn", lambda self, batch, rate, step: learn(self, batch, 1e30, step))
    with pytest.raises(RunError, match="diverged"):
        train(out=patches["out"], resume=True, epochs=50)
    assert {name: (patches["out"] / name).read_bytes() for name in before} == before


def test_a_run_never_replaces_the_weights_it_starts_from(patches):
    train(**patches, epochs=1)
    with pytest.raises(InputError, match="is an input"):
        train(**patches, init=patches["out"] / "best.weights", overwrite=True)
    (patches["out"] / "checkpoint.safetensors").write_bytes(b"damaged")
    with pytest.raises(InputError, match="is damaged"):
        train(**patches, resume=True)


def test_large_photos_train_from_small_copies(patches, tmp_path):
    patches["data"] = write_yaml(tmp_path / "relative")
    for path in (tmp_path / "relative/images").iterdir():
        cv2.imwrite(str(path), cv2.resize(cv2.imread(str(path)), (1200, 800)))
    copies = []
    train(lambda *_: copies.extend(patches["out"].glob(".scratch*/*")), **patches, epochs=1)
    assert len(set(copies)) == 12
    assert not any(path.exists() for path in copies)


@pytest.mark.parametrize(
    ("settings", "epochs", "minutes", "progress"),
    [
        ({"epochs": 8}, 2, 99, 0.25),
        ({"minutes": 10}, 500, 5, 0.5),
        ({"epochs": 8, "minutes": 10}, 2, 5, 0.5),
        ({}, 5, 60, 0.5),
        ({}, 30, 6, 0.5),
        ({}, 50, 1, 0.5),
    ],
)
def test_a_runs_length(settings, epochs, minutes, progress):
    assert Schedule(Recipe(out="x", **settings), Size(32, 32), 10).progress(10 * epochs, 60 * minutes) == progress


@pytest.mark.parametrize(
    ("name", "epoch", "rate", "side"),
    [
        *[("yolov1", epoch, rate, 32) for epoch, rate in ((0, 0.001), (74, 0.01), (75, 0.001), (134, 0.0001))],
        *[("yolov2", epoch, rate, 32) for epoch, rate in ((59, 0.001), (60, 0.0001), (90, 0.00001))],
        ("darknet19", 80, 0.1 / 16, 32),
        ("darknet19", 160, 0.001, 64),
        ("yolov3", 250, 0.00001, 32),
    ],
)
def test_the_recipe_files_follow_the_papers(name, epoch, rate, side):
    recipe = TrainSettings.combine({"out": "x"}, ROOT / f"configs/train/{name}.yaml")
    schedule = Schedule(recipe, Size(32, 32), 10)
    moment = schedule.at(10 * epoch, schedule.progress(10 * epoch, 0))
    assert (moment.rate, moment.size.width) == (pytest.approx(rate), side)
    assert recipe.model.parent == Path()
