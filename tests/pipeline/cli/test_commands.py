import json
import shutil
import subprocess

import numpy as np
import onnx
import pytest

from lookonce import Detector, InputError
from lookonce.cli.registry import COMMANDS
from lookonce_engines.core.geometry import pairwise_iou
from support.command import command_line, lookonce_here
from support.processes import running
from support.videos import assert_scene, decoded, scene


def test_the_main_job_finds_the_people(data, tmp_path):
    flags = {"record": tmp_path / "out.mp4", "jsonl": tmp_path / "out.jsonl", "frames": 50}
    done = lookonce_here("run", data / "videos/vtest.avi", model=data / "models/yolov4-tiny.weights", **flags)
    assert done.stdout == "" and "person" in done.stderr
    lines = [json.loads(line) for line in flags["jsonl"].read_text().splitlines()]
    assert [frame.time for frame in decoded(flags["record"])] == pytest.approx([line["time"] for line in lines])
    truth = np.loadtxt(data / "videos/vtest.mot.txt", delimiter=",", dtype=np.float32)
    overlaps = []
    for line in lines:
        xywh = truth[truth[:, 0] == line["frame"] + 1, 2:6]
        people = np.array([entry["box"] for entry in line["detections"] if entry["label"] == "person"], np.float32)
        overlaps += pairwise_iou(np.hstack((xywh[:, :2], xywh[:, :2] + xywh[:, 2:])), people).max(axis=1).tolist()
    assert len(lines) == 50 and np.mean(np.array(overlaps) > 0.5) > 0.8


def test_json_lines_and_stats(spotter, clip, tmp_path):
    for _ in range(2):  # a report may replace an earlier one
        done = lookonce_here(
            "run", clip, **spotter, jsonl="-", stats=tmp_path / "stats.json", classes="green", frames=2
        )
    line = json.loads(done.stdout.splitlines()[1])
    assert line["detections"][0] == {
        "class": 1,
        "label": "green",
        "score": pytest.approx(1, abs=0.01),
        "box": line["detections"][0]["box"],
    }
    assert {**line, "detections": 0} == {
        "source": str(clip),
        "frame": 1,
        "time": 0.1,
        "width": 320,
        "height": 240,
        "detections": 0,
    }
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert (stats["frames"], stats["inferred"], stats["dropped"]) == (2, 2, 0)
    assert (stats["backend"], stats["precision"]) == ("openvino", "fp32")
    assert stats["fps"] == pytest.approx(2 / stats["seconds"], rel=0.1)


def test_a_reader_that_leaves_ends_the_run_quietly(spotter, long_clip):
    command = command_line("run", long_clip, **spotter, jsonl="-")
    with running(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        run.stdout.readline()
        run.stdout.close()
        _, summary = run.communicate(timeout=120)
    assert run.returncode == 0 and "Error" not in summary and "30000 frames" not in summary


def test_bench(spotter, clip):
    stats = json.loads(lookonce_here("bench", clip, **spotter, json=True).stdout)
    assert {"capture", "preprocess", "infer", "nms", stats["bottleneck"]} <= stats["stages"].keys()
    assert 0 < stats["latency_ms"]["p50"] <= stats["latency_ms"]["p99"] <= 1020 * stats["seconds"]
    text = lookonce_here("bench", clip, **spotter).stdout
    assert "Bottleneck" in text
    assert str(spotter["model"]) in text


def test_info(data):
    about = json.loads(lookonce_here("info", data / "darknet/yolov3.cfg", size=320, json=True).stdout)
    assert round(about["bflops"], 2) == 38.97
    assert (about["weights"], about["input"], about["classes"]) == (62_001_757, [320, 320], 80)
    assert "13x13x255" in lookonce_here("info", data / "models/yolov3-tiny.weights", layers=True).stdout


@pytest.mark.parametrize("precision", ["auto", "fp32", "int8"])
def test_a_built_file_needs_nothing_else(spotter, tmp_path, precision):
    lookonce_here("build", model=spotter["model"], out=tmp_path / "built.onnx", size="256x128", precision=precision)
    onnx.checker.check_model(tmp_path / "built.onnx", full_check=True)
    assert json.loads(lookonce_here("info", tmp_path / "built.onnx", json=True).stdout)["input"] == [256, 128]
    detector = Detector(tmp_path / "built.onnx", size=192)
    assert_scene(detector(scene()), 320, 240)
    assert precision in ("auto", detector.precision)
    if precision == "int8":
        with pytest.raises(InputError, match="holds int8 weights"):
            Detector(tmp_path / "built.onnx", precision="fp32")


def test_onnx_files_that_cannot_be_used(spotter, tmp_path):
    lookonce_here("build", model=spotter["model"], out=tmp_path / "built.onnx")
    good = (tmp_path / "built.onnx").read_bytes()
    files = {
        "cut short": good[: len(good) // 2],
        "Upgrade lookonce": good.replace(b'"format": 1', b'"format": 9'),
        "does not take one float picture": good.replace(b"\x08lookonce", b"\x08somebody"),
    }
    for message, content in files.items():
        (tmp_path / "bad.onnx").write_bytes(content)
        with pytest.raises(InputError, match=message):
            Detector(tmp_path / "bad.onnx")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "clip.mp4", "--conf", "2"], "--conf should be less than or equal to 1"),
        (["run", "clip.mp4", "--resize", "crop"], "--resize should be 'stretch', 'letterbox' or 'fit'"),
        (["run", "clip.mp4", "--classes", "[red]"], "no class '[red]'"),
        (["run", "missing.mp4"], "missing.mp4 does not exist"),
        (["run"], "nothing to read"),
        (["build", "--out", "out.bin"], "must end in .onnx"),
        (["eval", "--data", "clip.mp4"], "not a data set"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(spotter, clip, arguments, message):
    done = lookonce_here(*arguments, **spotter, status=2, cwd=clip.parent)
    assert message in done.stderr and len(done.stderr.splitlines()) == 1


def test_a_bad_file_among_good_ones_is_status_1(spotter, clip, tmp_path):
    shutil.copy(clip, tmp_path / "good.mp4")
    (tmp_path / "bad.mp4").write_text("junk")
    done = lookonce_here("run", tmp_path, **spotter, status=1)
    assert done.stderr.count("bad.mp4") == 1 and "20 frames" in done.stderr


def test_classifiers_and_detectors_point_to_each_others_command(spotter, data, tmp_path):
    classifier = data / "golden/classifier/model.weights"
    picture = data / "images/dog.jpg"
    assert "Use `lookonce classify`" in lookonce_here("run", picture, model=classifier, status=2).stderr
    assert "Use `lookonce run`" in lookonce_here("classify", picture, **spotter, status=2).stderr
    (tmp_path / "bad.jpg").touch()
    done = lookonce_here("classify", tmp_path / "bad.jpg", picture, model=classifier, precision="fp32", top=2, status=1)
    assert done.stdout.count("%") == 2 and "bad.jpg" in done.stderr


@pytest.mark.quick
@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_loads_and_has_help(name):
    assert lookonce_here(name, "--help").stdout.startswith(f"Usage: lookonce {name} [OPTIONS]")
