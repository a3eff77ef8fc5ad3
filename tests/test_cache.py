import importlib.util
import subprocess

import pytest

from command import command_line
from lookonce import Detector, InputError
from lookonce_engines.backends.openvino.backend import OpenVinoEngine, ov
from networks import write_spotter
from videos import assert_scene, scene


@pytest.fixture
def builds(monkeypatch):
    """Counts the engines built so far."""
    built, real = [], OpenVinoEngine.to_bytes
    monkeypatch.setattr(OpenVinoEngine, "to_bytes", lambda engine: built.append(1) or real(engine))
    return lambda: len(built)


def test_a_warm_start_builds_nothing_and_needs_no_torch(spotter, empty_cache, builds, monkeypatch):
    Detector(**spotter)
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert_scene(Detector(**spotter)(scene()), 320, 240)
    assert builds() == 1


def test_a_cold_start_without_torch_says_what_to_install(spotter, empty_cache, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install torch"):
        Detector(**spotter)


@pytest.mark.parametrize(
    "damage",
    [lambda good: good[: len(good) // 2], lambda good: b"", lambda good: good[:-9] + bytes([good[-9] ^ 1]) + good[-8:]],
    ids=["cut", "empty", "one bit"],
)
def test_damaged_entries_are_rebuilt(spotter, empty_cache, builds, damage):
    Detector(**spotter).close()
    for entry in empty_cache.iterdir():
        if entry.suffix in (".openvino", ".onnx", ".json"):
            entry.write_bytes(damage(entry.read_bytes()))
    assert_scene(Detector(**spotter)(scene()), 320, 240)
    assert builds() == 2


def test_another_runtime_version_gets_its_own_engine(spotter, empty_cache, builds, monkeypatch):
    Detector(**spotter)
    monkeypatch.setattr(ov, "__version__", "2099.1")
    Detector(**spotter)
    assert builds() == 2


def test_new_weights_under_the_old_name_are_noticed(tmp_path):
    before = Detector(write_spotter(tmp_path), precision="fp32")(scene())
    after = Detector(write_spotter(tmp_path, swap_colours=True), precision="fp32")(scene())
    assert (before.labels.count("red"), after.labels.count("red")) == (16, 8)


def test_two_cold_starts_share_one_build(spotter, clip, empty_cache):
    runs = [subprocess.Popen(command_line("run", clip, **spotter), stderr=subprocess.PIPE, text=True) for _ in range(2)]
    messages = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert messages.count("Converting") == messages.count("Finding the fastest") == 1 and "Building" not in messages


def test_a_cache_that_cannot_be_written_names_the_remedy(spotter, empty_cache):
    empty_cache.touch()
    with pytest.raises(InputError, match="LOOKONCE_CACHE"):
        Detector(**spotter)
