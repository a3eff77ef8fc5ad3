"""`auto` on machines whose GPU cannot be used. The driver and the GPU runtimes are mocks; the CPU's engine is real."""

import importlib.util
import logging
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from lookonce import Detector, InputError
from lookonce.cli import diagnosis
from lookonce_engines.backends import gpus
from lookonce_engines.backends.gpus import Driver, Gpu
from lookonce_engines.backends.openvino.backend import OpenVinoBackend
from lookonce_engines.backends.tensorrt import backend as tensorrt
from lookonce_engines.backends.tensorrt import library, requirements
from lookonce_engines.core import installing
from lookonce_engines.core.errors import RunError
from lookonce_engines.nn.devices import chosen_device, devices
from support.videos import assert_scene, scene

# As PyTorch words them.
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020). Please update your GPU driver by ..."
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors might be ..."


@pytest.fixture
def machine(monkeypatch, caplog, tmp_path):
    """Call it to give this machine a GPU, and a TensorRT for some CUDA. It returns the GPU."""
    caplog.set_level(logging.INFO)

    def with_gpu(cuda=13, capability="8.6", release="11.4.0", wheels=13):
        gpu = Gpu(0, "Mock", capability, 8192)
        monkeypatch.setattr(gpus, "driver", lambda: Driver(1000 * cuda, (gpu,)))
        monkeypatch.setattr(library, "installed_module", lambda: release and "tensorrt")
        monkeypatch.setattr(library, "tensorrt", lambda: SimpleNamespace(__version__=release))
        if release:
            (tmp_path / "pycuda.py").touch()
            metadata = tmp_path / f"tensorrt_cu{wheels}_libs-{release}.dist-info"
            metadata.mkdir()
            (metadata / "METADATA").write_text(f"Version: {release}\n")
            monkeypatch.syspath_prepend(tmp_path)
        return gpu

    return with_gpu


@pytest.fixture
def torch_fails(monkeypatch):
    """Call it with a message: PyTorch then lists a GPU, and raises that on any use of it."""
    real = torch.ones

    def with_message(message):
        def ones(*shape, device=None, **keywords):
            if str(device).startswith("cuda"):
                raise RuntimeError(message)
            return real(*shape, device=device, **keywords)

        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch, "ones", ones)

    return with_message


def advice_in(caplog):
    (line,) = [message for message in caplog.messages if "Running on the CPU" in message]
    assert "\n" not in line
    return line


@pytest.mark.parametrize(
    ("gpu", "message", "phrases"),
    [
        ({"cuda": 12}, OLD_DRIVER, ["driver 580", "lookonce[tensorrt-cu12]", "too old (found version 12020)."]),
        ({"cuda": 11, "wheels": 12}, OLD_DRIVER, ["driver 535", "Update the driver"]),
        ({"capability": "6.1"}, OLD_CARD, ["Mock has 6.1", "no kernel image", "pytorch.org"]),
        ({"capability": "7.0"}, OLD_CARD, ["Mock has 7.0"]),
    ],
)
def test_an_old_driver_or_card_gives_one_line_and_the_cpu(spotter, machine, torch_fails, caplog, gpu, message, phrases):
    machine(**gpu)
    torch_fails(message)
    detector = Detector(**spotter)
    assert_scene(detector(scene()), 320, 240)
    assert (detector.backend, detector.device) == ("openvino", "cpu")
    assert all(phrase in advice_in(caplog) for phrase in phrases)
    with pytest.raises(InputError, match="cannot use cuda:0"):
        Detector(**spotter, device="cuda")


@pytest.mark.parametrize("gpu", [{}, {"cuda": 12, "wheels": 12}, {"capability": "7.0", "release": "10.3.0"}])
@pytest.mark.quick
def test_a_tensorrt_that_suits_the_machine_is_not_passed_over(machine, gpu):
    assert requirements.obstacle(machine(**gpu)) is None


@pytest.mark.parametrize("message", [OLD_DRIVER, OLD_CARD])
def test_training_passes_over_such_a_gpu_too(torch_fails, caplog, message):
    torch_fails(message)
    assert chosen_device("auto") == "cpu" and "cuda:0" not in devices()
    assert "pytorch.org" in advice_in(caplog)
    with pytest.raises(InputError, match="cannot use cuda:0"):
        chosen_device("cuda")


def test_a_torch_that_does_not_import_is_passed_over(spotter, machine, monkeypatch, caplog):
    Detector(**spotter)
    machine(release=None)
    for module in ("backends.torch.backend", "nn.devices"):
        monkeypatch.setitem(sys.modules, f"lookonce_engines.{module}", None)
    assert Detector(**spotter).backend == "openvino" and "PyTorch: import of" in advice_in(caplog)
    assert "This PyTorch cannot use the GPU" in " ".join(diagnosis.advice())


@pytest.fixture
def gpu_engines(machine, monkeypatch):
    """TensorRT gives the CPU's engines, but for the capacities and sizes that are put in this set."""
    machine()
    failing = set()

    def load_unchecked(backend, size, capacity):
        if failing & {size, capacity}:
            raise RunError("Building the engine failed:\nTraceback\n  ...\nMemoryError: planted")
        return OpenVinoBackend(backend.model, backend.preferences).load(size, capacity)

    monkeypatch.setattr(tensorrt.TensorRtBackend, "load_unchecked", load_unchecked)
    return failing


@pytest.mark.parametrize("failing", [(160, 96), 2048], ids=["size", "capacity"])
def test_a_later_engine_that_fails_comes_from_the_cpu(spotter, gpu_engines, caplog, failing):
    gpu_engines.add(failing)
    detector = Detector(**spotter, resize="fit", size=160)
    assert len(detector(np.zeros((160, 160, 3), np.uint8))) == 0 and detector.backend == "tensorrt"
    assert [len(detector(np.full((rows, 160, 3), (0, 0, 255), np.uint8))) for rows in (32, 160)] == [80, 400]
    assert (detector.backend, detector.device) == ("openvino", "cpu") and "planted" in advice_in(caplog)


def test_the_cpu_takes_over_from_a_gpu_that_fails_during_a_run(spotter, gpu_engines, caplog):
    def fail(pictures):
        raise RunError("cuda:0 failed: fell off the bus")

    automatic = Detector(**spotter)
    named = Detector(**spotter, device="cuda")
    for detector in (automatic, named):
        detector._detector.engines.load((128, 128)).run = fail
    assert_scene(automatic(scene()), 320, 240)
    assert automatic.backend == "openvino" and "fell off the bus" in advice_in(caplog)
    automatic._detector.engines.load((128, 128)).run = fail
    with pytest.raises(RunError, match="fell off the bus"):
        automatic(scene())
    with pytest.raises(InputError, match="no device 'cuda:0'"):  # PyTorch is the last that may be tried
        named(scene())


def test_a_back_end_that_was_named_is_not_replaced(spotter, gpu_engines):
    gpu_engines.add(256)
    with pytest.raises(RunError, match="planted"):
        Detector(**spotter, backend="tensorrt")


def test_a_mistake_in_the_settings_is_not_blamed_on_the_gpu(spotter, machine, tmp_path, caplog):
    machine()
    with pytest.raises(InputError, match="`calibrate` found no pictures"):
        Detector(spotter["model"], precision="int8", calibrate=tmp_path / "absent")
    assert "TensorRT:" not in caplog.text


@pytest.mark.parametrize(
    ("cuda", "is_jetson", "has_nvcc", "said", "unsaid"),
    [
        (13, False, True, '"lookonce[tensorrt]"', "nvcc"),
        (12, False, False, '"lookonce[tensorrt-cu12]"', "rtx"),
        (13, False, False, "nvcc", "JetPack"),
        (12, True, True, "JetPack", "lookonce["),
    ],
)
@pytest.mark.quick
def test_install_advice_fits_the_machine(machine, monkeypatch, tmp_path, cuda, is_jetson, has_nvcc, said, unsaid):
    monkeypatch.setattr(installing, "_JETSON_MARK", tmp_path if is_jetson else tmp_path / "absent")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    if has_nvcc:
        (tmp_path / "nvcc").touch(0o755)
    advice = requirements.obstacle(machine(cuda=cuda, release=None))
    assert said in advice and unsaid not in advice
