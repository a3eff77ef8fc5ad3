"""Runs that are interrupted, killed, diverge or fill the disk, and what they leave."""

import json
import signal
import subprocess
import time

import pytest
import torch
from safetensors.torch import load_file

from lookonce import Detector, InputError
from lookonce_engines.core.errors import RunError
from lookonce_engines.training.learner import Learner
from lookonce_engines.training.saving.checkpoint import read_state
from support.command import command_line, lookonce_here, train
from support.processes import running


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


def test_resume_after_a_kill_leaves_every_promised_file(patches, real_plots):
    out = patches["out"]
    with running(command_line("train", **patches, epochs=100_000), stderr=subprocess.DEVNULL) as process:
        while not (out / "checkpoint.safetensors").exists():
            assert process.poll() is None
            time.sleep(0.01)
        with pytest.raises(InputError, match="Another run"):
            train(out=out, resume=True)
        process.kill()
    epochs = read_state(out / "checkpoint.safetensors").step // 3 + 1
    assert "Resuming from step" in lookonce_here("train", out=out, resume=True, epochs=epochs, cwd=out).stderr
    assert json.loads((out / "history.json").read_text())[-1]["epoch"] == epochs
    assert {path.name for path in out.iterdir() if not path.name.startswith(".lock")} == {
        *("best.weights", "best.cfg", "best.names", "best.onnx", "checkpoint.safetensors"),
        *("history.json", "training.png", "predictions.jpg", "augmented.jpg"),
    }
    assert Detector(out / "best.onnx", precision="fp32").names == ("green", "red")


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
