"""Whole runs with a tree, and with pictures that have a class but no boxes."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from lookonce import Detector, InputError
from lookonce_engines.core.geometry import Size, pairwise_iou
from lookonce_engines.datasets.dataset import Sample, Truth
from lookonce_engines.models.darknet.cfg import read_cfg
from lookonce_engines.training.feeding.batches import Batches
from lookonce_engines.training.recipe import Recipe
from support.command import train
from support.labelled import voc_file, voc_object
from support.training import AS_THEY_ARE, write_small_cfg

COLOURS = {"red": (0, 0, 255), "green": (0, 255, 0), "blue": (255, 0, 0)}


@pytest.fixture
def colours(tmp_path):
    """Boxes say only "patch", and folders say which colour."""
    rng = np.random.default_rng(0)
    (tmp_path / "boxes").mkdir()
    for number in range(90):
        name = list(COLOURS)[number % 3]
        picture = np.full((64, 64, 3), 90, np.uint8)
        x, y, width, height = rng.integers((2, 2, 16, 16), (32, 32, 30, 30)).tolist()
        picture[y : y + height, x : x + width] = COLOURS[name]
        folder = tmp_path / ("boxes" if number < 30 else f"colours/{name}")
        folder.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / f"{number}.png"), picture)
        if number < 30:
            text = voc_file(voc_object("patch", x + 1, y + 1, x + width, y + height), size=(64, 64))
            (folder / f"{number}.xml").write_text(text)
    (tmp_path / "kinds.yaml").write_text("patch: [red, green, blue]")
    places = {"data": "boxes", "classified": "colours", "tree": "kinds.yaml", "out": "run"}
    return {key: tmp_path / name for key, name in places.items()} | {"precision": "fp32", **AS_THEY_ARE}


@pytest.mark.parametrize("head", ["v2", "v3"])
def test_it_names_colours_that_never_had_a_box(colours, head, tmp_path, monkeypatch):
    # Validate only the first and last epochs. Otherwise the clock chooses the epochs, and with them the best model.
    monkeypatch.setattr("lookonce_engines.training.loop._VALIDATION_PAUSE", math.inf)
    state = train(**colours, model=write_small_cfg(tmp_path, head), ratio="1:1", epochs=30, learning_rate=0.005)
    assert state.best.scores["top1"] == 1
    picture = np.full((64, 64, 3), 90, np.uint8)
    with Detector(tmp_path / "run/best.weights", precision="fp32") as detector:
        for name, colour in COLOURS.items():
            picture[10:34, 20:44] = colour
            found = detector(picture)
            assert found.paths[0] == ("patch", name)
            assert pairwise_iou(found.boxes[:1], np.float32([(20, 10, 44, 34)])) > 0.3


def test_the_tree_outlives_its_file_in_a_resumed_run_and_in_the_next(colours, tmp_path):
    train(**colours, model=write_small_cfg(tmp_path, "v2"), epochs=1)
    colours.pop("tree").unlink()
    assert train(out=colours["out"], resume=True, epochs=2).step == 2 * math.ceil(27 * 5 / 8)
    further = colours | {"model": colours["out"] / "best.weights", "epochs": 1}
    assert train(**further | {"out": tmp_path / "kept"}).names == ("patch", "red", "green", "blue")
    assert read_cfg(tmp_path / "kept/best.cfg").tree.parents == (-1, 0, 0, 0)
    assert train(**further | {"out": tmp_path / "flat", "tree": "none"}).names == ("patch", "blue", "green", "red")
    assert read_cfg(tmp_path / "flat/best.cfg").tree is None


def test_a_classifier_learns_a_tree(colours, tmp_path):
    colours["data"] = colours.pop("classified")
    assert train(**colours, model=write_small_cfg(tmp_path, "classifier"), epochs=8).best.scores["top1"] == 1
    assert len(read_cfg(tmp_path / "run/best.cfg").tree) == 4


def test_what_does_not_fit_is_refused(colours, tmp_path):
    (tmp_path / "few.yaml").write_text("patch: [red, green]")
    for head, change, message in [
        ("v2", {"tree": tmp_path / "few.yaml"}, "'blue' of .* is not in the tree"),
        ("v1", {}, "needs a .region. or .yolo. head"),
        ("v2", {"classified": colours["data"]}, "one folder for each class"),
    ]:
        with pytest.raises(InputError, match=message):
            train(**colours | change, model=write_small_cfg(tmp_path, head))


@pytest.mark.parametrize("ratio", [4, 0.25])
def test_an_epoch_has_every_boxed_picture_once_and_the_others_at_the_ratio(colours, ratio, tmp_path):
    picture = Sample(colours["data"] / "0.png", (), relative=True)
    boxed = [replace(picture, truths=(Truth(n, (0.2, 0.2, 0.8, 0.8)),)) for n in range(16)]
    graph = read_cfg(write_small_cfg(tmp_path, "v2"))
    recipe = Recipe(out="-", batch=4, ratio=ratio, **AS_THEY_ARE)
    batches = Batches(boxed, graph, recipe, range(4), [replace(picture, truths=(Truth(99, (0, 0, 1, 1)),))])
    rows = np.concatenate([batches.make(n, Size(64, 64), False).truths for n in range(batches.steps_per_epoch)])
    assert sorted(rows[:, 1]) == [*range(16), *[99] * int(16 * ratio)]
