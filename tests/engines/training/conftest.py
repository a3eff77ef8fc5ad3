"""Makes the runs in these tests cheap, and provides the settings for one."""

import cv2
import pytest
import torch

from support.labelled import write_voc
from support.training import write_small_cfg


@pytest.fixture(autouse=True)
def one_thread():
    """Run PyTorch and OpenCV on one thread. With networks this small, more threads only wait for each other."""
    torch_threads = torch.get_num_threads()
    opencv_threads = cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    yield
    torch.set_num_threads(torch_threads)
    cv2.setNumThreads(opencv_threads)


@pytest.fixture(autouse=True)
def blank_plots(request, monkeypatch):
    """Write the plots without drawing them, which takes longer than these runs train, unless `real_plots` is used."""
    if "real_plots" not in request.fixturenames:
        monkeypatch.setattr("lookonce_engines.datasets.plots._draw_tile", lambda *_: None)
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda figure, file, **_: file.write(b"plot"))


@pytest.fixture(autouse=True)
def direct_engines_only(monkeypatch):
    """Leave a trained model one way to run in fp32, so that no engines are built only to be timed."""
    monkeypatch.setattr("lookonce_engines.backends.openvino.tuning.winograd_layers", lambda *_: [])


@pytest.fixture
def real_plots():
    """Keep `blank_plots` away from a test."""


@pytest.fixture
def patches(tmp_path):
    """Return the settings for a run of under a second, from random weights."""
    return {
        "model": write_small_cfg(tmp_path, "v3"),
        "data": write_voc(tmp_path / "voc"),
        "out": tmp_path / "run",
        "batch": 4,
        "precision": "fp32",
    }
