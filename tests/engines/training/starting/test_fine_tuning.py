"""A run never ends with a worse model than it started from, whatever happens to it."""

import errno
import itertools
import json
import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from lookonce import InputError, RunError
from lookonce_engines.models.darknet.cfg import read_cfg
from lookonce_engines.models.model import open_model
from lookonce_engines.training.recipe import Recipe
from lookonce_engines.training.saving import resuming
from lookonce_engines.training.saving.checkpoint import RunState, Validation, read_state
from lookonce_engines.training.saving.finishing import closing_message, write_best_onnx
from lookonce_engines.training.saving.run_folder import RunFolder
from support.command import lookonce, lookonce_here, train
from support.labelled import write_coco, write_voc
from support.training import AS_THEY_ARE, deployed_ap50, write_small_cfg

QUICK = {"batch": 4, "precision": "fp32"}
RUINOUS = {"learning_rate": 0.3, "warmup": 0, "epochs": 1, **QUICK}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Gives the weights of a small network that finds green and red patches, by its head."""
    folder = tmp_path_factory.mktemp("trained")
    data = write_voc(folder / "voc")

    def weights(head):
        if not (folder / head).exists():
            settings = {"epochs": 60, "learning_rate": 0.01, "loss": "published", **QUICK, **AS_THEY_ARE}
            train(model=write_small_cfg(folder, head), data=data, val=data, out=folder / head, **settings)
        return folder / head / "best.weights"

    return weights


def patches_called(folder, green, red):
    """The patches as a COCO file with these class names, in alphabetical order. None leaves a colour unlabelled."""
    path = write_coco(folder)
    document = json.loads(path.read_text())
    names = sorted(filter(None, (green, red)))
    document["categories"] = [{"id": number, "name": name} for number, name in enumerate(names)]
    document["annotations"] = [
        {**annotation, "category_id": names.index(name)}
        for annotation in document["annotations"]
        if (name := (green, red)[annotation["category_id"] - 7])
    ]
    path.write_text(json.dumps(document))
    return {"data": path, "val": path, "out": folder / "run"}


def test_a_ruinous_run_keeps_the_start_and_says_so(trained, tmp_path):
    places = patches_called(tmp_path, "green", "red")
    state = train(model=trained("v3"), **places, **RUINOUS)
    before = deployed_ap50(trained("v3").parent, places["data"])
    assert state.history[-1].scores["ap50"] < 0.5 < before == deployed_ap50(places["out"], places["data"])
    assert "did not improve on the starting weights" in closing_message(state)
    assert [entry["epoch"] for entry in json.loads((places["out"] / "history.json").read_text())] == [0, 1]


@pytest.mark.parametrize(
    ("head", "green", "red", "names", "share", "said"),
    [
        ("v3", None, "red", ("red",), 1, "dropped: green"),
        ("v3", "green", "RED", ("RED", "green"), 1, "Before training"),
        ("v3", "apple", "red", ("apple", "red"), 0.5, "does not know apple"),
        ("v3", "grün", "rot", ("grün", "rot"), 1, "Before training"),
        ("v2", None, "red", ("green", "red"), 1, "dropped: green"),  # a softmax of one class would call both red
    ],
    ids=["a subset", "another order", "a new class", "translated", "a subset of a softmax"],
)
def test_the_start_is_kept_whatever_the_classes(trained, head, green, red, names, share, said, tmp_path, caplog):
    caplog.set_level("INFO")
    state = train(model=trained(head), **patches_called(tmp_path, green, red), **RUINOUS)
    assert (state.best.step, open_model(tmp_path / "run/best.weights").info.names) == (0, names)
    assert state.best.scores["ap50"] == pytest.approx(share, abs=0.15)
    assert said in caplog.text + closing_message(state)


def test_the_start_keeps_its_own_anchors_at_the_size_asked_for(trained, tmp_path):
    sizes = {"start_size": 32, "size": 80}
    state = train(model=trained("v3"), anchors="hand", **sizes, **patches_called(tmp_path, "green", "red"), **RUINOUS)
    kept, start = (read_cfg(folder / "best.cfg") for folder in (tmp_path / "run", trained("v3").parent))
    assert (state.best.step, kept.size, kept.layers[-1]) == (0, (80, 80), start.layers[-1])


def test_a_short_run_at_default_settings_does_no_harm_and_keeps_the_anchors(trained, tmp_path):
    state = train(model=trained("v3"), **patches_called(tmp_path, "green", "red"), epochs=1, **QUICK)
    assert state.history[-1].total_score > state.start.total_score - 0.05
    assert f"anchors={read_anchors(trained('v3').with_suffix('.cfg'))}" in state.cfg


def read_anchors(cfg):
    return cfg.read_text().partition("anchors=")[2].partition("\n")[0]


def test_a_run_that_learns_a_new_class_replaces_the_start(trained, tmp_path):
    places = patches_called(tmp_path, "apple", "red")
    state = train(model=trained("v3"), **places, epochs=30, **QUICK, **AS_THEY_ARE)
    assert state.start.scores["ap50"] < 0.6 < deployed_ap50(places["out"], places["data"])
    assert closing_message(state).startswith("Best on the validation pictures")


def test_two_processes_agree_on_what_the_start_is_worth(trained, tmp_path):
    places = patches_called(tmp_path, "green", "red")
    flags = {"model": trained("v3"), "learning-rate": 0.3, "warmup": 0, "epochs": 1, **QUICK, **places}
    # The variables are those that torchrun sets. This process is the first of the two, which saves its start-up.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    group = os.environ | {"MASTER_ADDR": host, "MASTER_PORT": str(port), "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(lookonce, "train", env=group | {"RANK": "1"}, **flags)
        first = lookonce_here("train", env=group | {"RANK": "0"}, **flags)
    assert (first.stderr + second.result().stderr).count("did not improve on the starting weights") == 1
    assert deployed_ap50(places["out"], places["data"]) > 0.85


def test_a_gain_in_one_score_does_not_excuse_a_loss_in_the_other():
    def scored(ap50, ap, size="64x64"):
        return Validation(step=0, epoch=0, minutes=0, size=size, losses={}, scores={"ap50": ap50, "ap": ap})

    start = scored(0.8, 0.3)
    state = RunState(recipe=Recipe(out="-"), cfg="", names=(), rate_factors=[], start=start, kept=start)
    entries = scored(0.7, 0.5), scored(0.9, 0.9, "32x32"), scored(0.795, 0.5)
    assert [*map(state.is_improved_by, entries)] == [False, False, True]


def test_the_start_outlives_an_interruption(trained, tmp_path):
    def interrupt(description, progress):
        if description.startswith("epoch"):
            signal.raise_signal(signal.SIGINT)

    places = patches_called(tmp_path, "green", "red")
    with pytest.raises(KeyboardInterrupt):
        train(interrupt, model=trained("v3"), **places, **RUINOUS)
    kept = (places["out"] / "best.weights").read_bytes()
    assert train(out=places["out"], resume=True).best.step == 0
    assert (places["out"] / "best.weights").read_bytes() == kept


def test_a_run_of_the_first_release_gets_its_start_back(trained, tmp_path):
    places = patches_called(tmp_path, "green", "red")
    with pytest.MonkeyPatch.context() as patch:  # as that release ran, and as it wrote its state
        patch.setattr("lookonce_engines.training.starting.beginning.baseline_for", lambda *_: None)
        assert train(model=trained("v3"), **places, **RUINOUS).best.scores["ap50"] < 0.5
    checkpoint = places["out"] / "checkpoint.safetensors"
    with safe_open(checkpoint, "pt") as file:
        fields = json.loads(file.metadata()["lookonce"])
    for key in ("start", "kept", "new_classes", "final_size", "gentle_steps"):
        del fields[key]
    save_file(
        {name: t.clone() for name, t in load_file(checkpoint).items()}, checkpoint, {"lookonce": json.dumps(fields)}
    )
    assert train(out=places["out"], resume=True, epochs=2).best.step == 0
    assert deployed_ap50(places["out"], places["data"]) > 0.85


def test_scores_on_other_data_do_not_decide_a_resumed_run(trained, tmp_path):
    out = shutil.copytree(trained("v3").parent, tmp_path / "run")
    swapped = write_voc(tmp_path / "swapped")
    for path in swapped.glob("Annotations/*"):
        path.write_text(path.read_text().replace(">red", ">?").replace(">green", ">red").replace(">?", ">green"))
    state = read_state(out / "checkpoint.safetensors")
    state.recipe = state.recipe.model_copy(update={"val": swapped})
    tensors = {name: tensor.clone() for name, tensor in load_file(out / "checkpoint.safetensors").items()}
    save_file(tensors, out / "checkpoint.safetensors", {"lookonce": state.model_dump_json()})
    assert state.best.scores["ap50"] > 0.85 > 0.3 > train(out=out, resume=True).best.scores["ap50"]


@pytest.fixture
def from_nothing(tmp_path):
    return {"model": write_small_cfg(tmp_path, "v3"), **patches_called(tmp_path, "green", "red"), **QUICK}


@pytest.mark.parametrize("length", [{"epochs": 1, "batch": 12}, {"epochs": 1}, {"minutes": 1e-6}], ids=str)
def test_a_run_of_a_few_steps_ends_at_its_size(from_nothing, length):
    assert train(**from_nothing | length, start_size=32, size=96).best.size == "96x96"
    assert read_cfg(from_nothing["out"] / "best.cfg").size == (96, 96)


def test_resume_reads_nothing_while_another_run_has_the_folder(from_nothing, monkeypatch):
    train(**from_nothing, epochs=1)
    monkeypatch.setattr(resuming, "read_state", lambda path: pytest.fail("read without the lock"))
    with RunFolder(from_nothing["out"]).reserved(0), pytest.raises(InputError, match="Another run"):
        train(out=from_nothing["out"], resume=True)


def test_a_disk_that_fills_at_any_write_leaves_a_run_that_resumes(from_nothing, tmp_path, monkeypatch):
    train(**from_nothing, epochs=1)
    monkeypatch.setattr(RunState, "is_improved_by", lambda *_: True)
    open_file = Path.open
    for room in itertools.count():
        out = shutil.copytree(from_nothing["out"], tmp_path / str(room))
        writes = itertools.count()

        def open_until_full(path, mode="r", *more, writes=writes, room=room, **named):
            file = open_file(path, mode, *more, **named)
            if "w" in mode and next(writes) >= room:
                file.close()
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return file

        with monkeypatch.context() as patch:
            patch.setattr(Path, "open", open_until_full)
            try:
                train(out=out, resume=True, epochs=2)
                break
            except RunError as error:
                message = str(error)
        assert "disk is full" in message
        assert f"--out {out} --resume" in message
        is_earlier = [
            (out / name).read_bytes() == (from_nothing["out"] / name).read_bytes()
            for name in ("best.weights", "checkpoint.safetensors")
        ]
        state = read_state(out / "checkpoint.safetensors")
        assert is_earlier == [state.best.epoch == 1, state.step == 3]
        assert not list(out.glob(".*.tmp"))
    assert room >= 8
    assert train(out=tmp_path / "2", resume=True, epochs=2).step == 6


def test_classes_that_are_not_learned_are_named(from_nothing, caplog):
    document = json.loads(from_nothing["data"].read_text())
    for annotation in document["annotations"]:
        annotation["iscrowd"] = annotation["category_id"]
    from_nothing["data"] = from_nothing["data"].with_name("masks.json")
    from_nothing["data"].write_text(json.dumps(document))
    train(**from_nothing, epochs=1)
    assert "'red' is not learned: all 12 of its objects in the training pictures are marked `iscrowd`" in caplog.text


def test_difficult_objects_alone_can_be_trained_on_if_asked(from_nothing, tmp_path):
    for path in write_voc(tmp_path / "hard").glob("Annotations/*"):
        path.write_text(path.read_text().replace("</name>", "</name><difficult>1</difficult>"))
    settings = from_nothing | {"data": tmp_path / "hard", "val": None, "epochs": 1}
    with pytest.raises(InputError, match=r"no usable boxes: all are crowds .* or `difficult`"):
        train(**settings)
    assert train(**settings, difficult=True).step == 3


def test_a_depthwise_network_leaves_with_an_int8_calibration(from_nothing):
    cfg = from_nothing["model"]
    cfg.write_text(cfg.read_text().replace("filters=16\n", "filters=16\ngroups=8\n"))
    folder = RunFolder(from_nothing["out"])
    write_best_onnx(train(**from_nothing, epochs=1), folder)
    assert open_model(folder.onnx).info.calibration
