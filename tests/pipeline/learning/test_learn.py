"""`lookonce learn` from end to end, with the spotter as the teacher."""

import json
import os
import shutil
import signal

import cv2
import pytest

from lookonce import Detector
from lookonce_engines.datasets.layouts import read_dataset
from lookonce_engines.teaching.teacher import Teacher
from lookonce_engines.training.adapting.adapter import Adapter
from support.command import lookonce_here
from support.networks import SPOTTER_CFG, write_spotter
from support.patch_footage import GREEN, RED, frame_with, write_passing_patches, write_shy_spotter
from support.videos import write_video


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    teacher = write_spotter(folder)
    teacher.with_suffix(".cfg").write_text(SPOTTER_CFG.replace("height=128", "height=64"))
    return {"model": write_shy_spotter(folder), "teacher": teacher, "precision": "fp32", "pictures": 24}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_passing_patches(tmp_path_factory.mktemp("footage") / "gate.mp4")


@pytest.fixture(scope="module")
def labelled(models, video, tmp_path_factory):
    out = tmp_path_factory.mktemp("labelled")
    lookonce_here("learn", video, out=out, **models, **{"labels-only": True})
    return out


@pytest.fixture
def out(labelled, tmp_path):
    """A folder in which `learn` has stopped after labelling."""
    return shutil.copytree(labelled, tmp_path / "out")


@pytest.fixture(autouse=True)
def short_timing(monkeypatch):
    monkeypatch.setattr("lookonce_engines.evaluation.speed._SECONDS_A_ROUND", 0.001)
    monkeypatch.setattr("lookonce_engines.training.hardware._fastest_precision", lambda device: "fp32")


def interrupt_at_call(monkeypatch, owner, name, number):
    """Press Ctrl-C in that call of a method. Return a list that grows by one at each call."""
    real = getattr(owner, name)
    calls = []
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore Ctrl-C

    def counted(*arguments):
        calls.append(arguments)
        if len(calls) == number:
            os.kill(os.getpid(), signal.SIGINT)
        return real(*arguments)

    monkeypatch.setattr(owner, name, counted)
    return calls


def test_the_labels_are_an_ordinary_data_set_whose_last_frames_are_held_out(labelled):
    training, held_out = (read_dataset(labelled / "data", split) for split in ("train", "val"))
    assert len(training.samples) + len(held_out.samples) == 24
    assert {tuple(truth.class_index for truth in each.truths) for each in training.samples} == {(0, 0)}
    numbers = [[int(each.picture.name.split("-")[1]) for each in data.samples] for data in (training, held_out)]
    assert max(numbers[0]) < min(numbers[1])
    assert "Model-labelled" in (labelled / "data/annotations/instances_val.json").read_text()
    assert sorted(path.name for path in labelled.glob("[!.]*")) == ["data", "learn.json"]


def test_the_model_learns_what_it_missed_keeps_what_it_never_saw_and_resumes(models, video, out, monkeypatch):
    steps = interrupt_at_call(monkeypatch, Adapter, "adapt", 30)
    flags = {"out": out, "steps": 150, "size": "128x64", **models}
    assert "same command" in lookonce_here("learn", video, **flags, status=130).stderr
    assert not (out / "best.onnx").exists()

    outcome = json.loads(lookonce_here("learn", video, **flags, json=True).stdout)
    assert len(steps) == 150
    before, after = (outcome["comparison"][key]["counts"] for key in ("before", "after"))
    assert before["hits"] == after["misses"] == after["false_alarms"] == 0
    with Detector(out / "best.onnx", precision="fp32") as learned:
        assert sorted(learned(frame_with((3, 3, RED), (9, 5, GREEN))).labels) == ["green", "red"]
    assert cv2.imread(str(out / "changes.jpg")).std() > 10
    assert not (out / ".unfinished").exists()

    again = lookonce_here("learn", video, **flags)
    assert len(steps) == 150 and "teacher's labels" in again.stdout


def test_corrections_are_used_and_a_model_that_is_no_better_is_not_kept(models, out):
    # One file for both splits, with prefixed names and other class numbers, as Label Studio exports them.
    export = {"images": [], "annotations": [], "categories": [{"id": 0, "name": "Green"}]}
    for number, picture in enumerate(sorted((out / "data").rglob("*.jpg"))):
        name = f"images/{99999999 - number}-{picture.name}"
        cv2.imwrite(str(out / "data" / name), frame_with((number % 16, 2, GREEN)))
        export["images"].append({"id": number, "file_name": name})
        export["annotations"].append({"image_id": number, "category_id": 0, "bbox": [8 * (number % 16), 16, 8, 8]})
    shutil.rmtree(out / "data/annotations")
    (out / "data/result.json").write_text(json.dumps(export))
    done = lookonce_here("learn", out=out, steps=2, size="128x64", **models)
    assert ["F1", "100.0", "100.0"] in [line.split() for line in done.stdout.splitlines()]
    assert "no better" in done.stderr
    with Detector(out / "best.onnx", precision="fp32") as kept, Detector(models["model"], precision="fp32") as start:
        picture = frame_with((9, 5, GREEN))
        assert kept(picture).boxes.tolist() == start(picture).boxes.tolist()

    export["categories"][0]["name"] = "wombat"
    (out / "data/result.json").write_text(json.dumps(export))
    assert "'wombat', which is not a class" in lookonce_here("learn", out=out, **models, status=2).stderr


def test_every_picture_marked_as_wrong_is_added_once_without_the_wrong_object(models, video, out, tmp_path):
    (marked := tmp_path / "corrections").mkdir()
    for number in range(30):  # more than --pictures, and all alike
        cv2.imwrite(str(marked / f"{number}.jpg"), frame_with((1, 1, RED), (5, 5, RED)))
        event = {"label": "red", "box": [16, 16, 32, 32], "size": 1 / 128}  # from a stream of twice the size
        (marked / f"{number}.json").write_text(json.dumps(event))
    first_labels = (out / "data/annotations/instances_train.json").read_bytes()
    for _ in range(2):
        assert "Skipped" not in lookonce_here("learn", video, marked, out=out, **models, **{"labels-only": True}).stderr
    assert sorted(path.name for path in out.glob("data*")) == ["data", "data-2"]
    added = read_dataset(out / "data-2").samples
    assert [[truth.xyxy for truth in sample.truths] for sample in added] == [[(40, 40, 48, 48)]] * 30
    assert (out / "data/annotations/instances_train.json").read_bytes() == first_labels


def test_its_own_frames_are_not_footage(models, video, out):
    shutil.copy(video, out)
    lookonce_here("learn", out, out=out, **models, **{"labels-only": True})
    footage = json.loads((out / "learn.json").read_text())["footage"]
    assert footage["data-2"] == [(out / video.name).as_uri()]


def test_interrupted_labelling_loses_no_labels(models, video, tmp_path, monkeypatch):
    calls = interrupt_at_call(monkeypatch, Teacher, "label", 10)
    flags = {"out": tmp_path, "labels-only": True, **models}
    lookonce_here("learn", video, **flags, status=130)
    lookonce_here("learn", video, **flags)
    assert len(calls) == 24 + 1


def test_a_limit_that_cannot_be_kept_is_said_first_and_cuts_all_that_it_can(models, video, tmp_path, monkeypatch):
    steps = interrupt_at_call(monkeypatch, Adapter, "adapt", 0)
    labels = interrupt_at_call(monkeypatch, Teacher, "label", 0)
    messages = lookonce_here("learn", video, out=tmp_path, minutes=0.01, **models).stderr
    assert messages.index("--minutes 0.01 is too short") < messages.index("Looked at")
    assert (len(labels), len(steps)) == (20, 1) and (tmp_path / "best.onnx").exists()


def test_a_live_camera_is_watched(models, video, tmp_path):
    lookonce_here("learn", f"replay:{video}", out=tmp_path, watch=0.06, **models, **{"labels-only": True})
    assert read_dataset(tmp_path / "data", "train").labelled_classes == [0]


@pytest.mark.parametrize(
    ("footage", "flags", "message"),
    [
        ([frame_with()] * 30, {}, "The teacher found nothing"),
        ([frame_with((1, 1, RED))] * 5, {}, "too little footage: it gives 5 frames"),
        ([frame_with((n, 1, RED)) for n in range(3)] + [frame_with()] * 30, {}, "later frames"),
        ([frame_with()], {"teacher": "detr-resnet50"}, "The teacher, detr-resnet50, cannot be used. The download"),
        ([frame_with()], {"teacher": "builtin"}, "It has none of the classes"),
        ([frame_with()], {"size": 100}, "multiples of 8"),
    ],
    ids=["empty", "short", "nothing later", "no download", "other classes", "size"],
)
def test_what_cannot_be_learned_from_gets_a_clear_message(models, footage, flags, message, tmp_path, monkeypatch):
    monkeypatch.setattr("lookonce_engines.cache.downloads_folder", lambda: tmp_path / "downloads")
    monkeypatch.setenv("LOOKONCE_MIRROR", str(tmp_path / "empty-mirror"))
    video = write_video(tmp_path / "gate.mp4", footage)
    assert message in lookonce_here("learn", video, out=tmp_path / "out", **models | flags, status=2).stderr
    assert not (tmp_path / "out/best.onnx").exists()


def test_another_model_in_the_folder_is_not_replaced(models, video, tmp_path):
    (tmp_path / "best.onnx").write_text("from a training run")
    assert "--overwrite" in lookonce_here("learn", video, out=tmp_path, **models, status=2).stderr


def test_more_pictures_are_picked_from_more_frames(models, tmp_path):
    video = write_passing_patches(tmp_path / "gate.mp4", frames=450)
    done = lookonce_here("learn", video, out=tmp_path / "out", **{**models, "pictures": 120, "labels-only": True})
    assert "Looked at 450 frames" in done.stderr
