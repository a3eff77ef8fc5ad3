"""`bench` with several models and sizes."""

import json

import pytest

from lookonce.cli import comparison
from support.command import lookonce_here
from support.labelled import write_voc


def test_models_and_sizes_take_turns_and_one_that_fails_loses_nothing(spotter, clip, tmp_path, monkeypatch):
    real = comparison._run
    runs = []
    monkeypatch.setattr(comparison, "_run", lambda settings: runs.append(settings.size.width) or real(settings))
    flags = {"model": f"{spotter['model']},absent.onnx", "precision": "fp32", "frames": 4, "rounds": 2}
    done = lookonce_here("bench", clip, "--size", 128, size=64, **flags, events=tmp_path / "log", json=True, status=1)
    large, small, *failed = json.loads(done.stdout)["models"]
    assert (large["input"], small["input"], small["frames"], len(small["fps_by_round"])) == ([128, 128], [64, 64], 4, 2)
    assert large["found"]["red"] > 0 and ["absent.onnx" in entry["error"] for entry in failed] == [True, True]
    assert runs == [128, 64, 128, 64, 128, 64, 64, 128]  # four to build the engines, and then two rounds
    assert "leaves out --events" in done.stderr and not (tmp_path / "log").exists()


def test_a_failed_model_is_named_once(spotter, clip):
    flags = {"model": f"{spotter['model']},absent.onnx", "precision": "fp32", "frames": 1, "rounds": 1}
    assert lookonce_here("bench", clip, **flags, status=1).stderr.count("absent.onnx") == 1


def test_accuracy_is_that_of_eval(spotter, tmp_path):
    data = write_voc(tmp_path / "voc")
    expected = json.loads(lookonce_here("eval", data=data, **spotter, json=True).stdout)
    (entry,) = json.loads(lookonce_here("bench", data=data, **spotter, rounds=1, json=True).stdout)["models"]
    assert entry["accuracy"]["classes"] == expected["classes"] and entry["frames"] == expected["pictures"]
    heading, row = lookonce_here("bench", data=data, **spotter, rounds=1).stdout.splitlines()[:2]
    assert (heading.split()[-3], row.split()[-3]) == ("AP50", f"{100 * expected['ap50']:.1f}")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.mp4 --size 64,128", "absent.mp4 does not exist"),
        ("demo --size 64,big", "--size should be"),
        ("demo --size 64,128 --cameras", "one model and one size"),
    ],
)
def test_a_mistake_that_is_no_models_is_refused(words, message, spotter):
    assert message in lookonce_here("bench", *words.split(), **spotter, status=2).stderr
