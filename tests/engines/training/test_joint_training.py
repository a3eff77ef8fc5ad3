"""Training with a tree, and with pictures that have a class but no boxes."""

import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from lookonce import Detector, InputError
from lookonce_engines.core.geometry import Size, pairwise_iou
from lookonce_engines.datasets.dataset import Sample, Truth
from lookonce_engines.models.darknet.cfg import read_cfg
from lookonce_engines.models.darknet.heads import Region, Yolo
from lookonce_engines.models.darknet.tree_files import parse_tree
from lookonce_engines.training.feeding.batches import Batches
from lookonce_engines.training.losses import v2_loss, v3_loss
from lookonce_engines.training.losses.joint import JointLoss
from lookonce_engines.training.recipe import Recipe
from support.command import train
from support.labelled import voc_file, voc_object
from support.losses import losses
from support.training import AS_THEY_ARE, write_small_cfg

PETS = parse_tree("animal -1\ncar -1\ndog 0\ncat 0\nterrier 2\npoodle 2", "pets")
REGION = Region(sources=(), classes=6, anchors=((1, 1),), tree=PETS)
YOLO = Yolo(sources=(), classes=6, anchors=((32, 32),), mask=(0,), tree=PETS)
COLOURS = {"red": (0, 0, 255), "green": (0, 255, 0), "blue": (255, 0, 0)}


@pytest.mark.parametrize(("loss", "head"), [(v2_loss, REGION), (v3_loss, YOLO)])
def test_a_dog_trains_its_own_level_and_those_above(loss, head):
    features = torch.zeros(1, 11, 2, 2, requires_grad=True)
    part = losses(loss, [head], [features], [(0, 2, 0, 0, 32, 32)])["class"]
    part.backward()
    assert (-2 * features.grad[0, 5:, 0, 0]).tolist() == pytest.approx([1, -1, 1, -1, 0, 0])
    assert part.item() == pytest.approx((2 if head is REGION else 4) * math.log(2))


@pytest.mark.parametrize(("objectness", "is_raised"), [(-2, True), (0, False)])
def test_a_classified_picture_trains_only_the_box_that_scores_its_class_highest(objectness, is_raised):
    features = torch.zeros(2, 11, 2, 2)
    features[0, 4], features[0, 5 + 4, 1, 0], features[0, 5 + 5, 0, 1] = objectness, 2, 5
    box = (1, 1, 0, 0, 32, 32)
    parts = losses(JointLoss(v2_loss, PETS, [1, 4]), [REGION], [features.requires_grad_()], [(0, 4, 0, 0, 0, 0), box])
    sum(parts.values()).backward()
    pushes = -features.grad[0]
    assert pushes[:, 1, 0].sign().tolist() == [0, 0, 0, 0, is_raised, 1, -1, 1, -1, 1, -1]
    assert pushes.count_nonzero() == pushes[:, 1, 0].count_nonzero()
    alone = losses(v2_loss, [REGION], [features[1:]], [(0, *box[1:])])
    assert {name: 2 * parts[name].item() for name in alone} == pytest.approx({n: p.item() for n, p in alone.items()})


@pytest.mark.parametrize("boxed", [2, 5], ids=["dog", "poodle"])
def test_where_no_box_says_terrier_the_best_dog_learns_it(boxed):
    features = torch.zeros(1, 11, 2, 2)
    features[0, 5 + 4, 1, 0], features[0, 4, 0, 1], features[0, 5 + 5, 0, 1] = 5, 1, 5
    parts = losses(JointLoss(v2_loss, PETS, [boxed]), [REGION], [features.requires_grad_()], [(0, 4, 0, 0, 0, 0)])
    sum(parts.values()).backward()
    assert features.grad[0].any(dim=0).tolist() == [[False, True], [False, False]]


@pytest.fixture
def patches(tmp_path):
    """Boxes say only "patch", and folders say which colour."""
    chance = np.random.default_rng(0)
    (tmp_path / "boxes").mkdir()
    for number in range(90):
        name, picture = list(COLOURS)[number % 3], np.full((64, 64, 3), 90, np.uint8)
        x, y, width, height = chance.integers((2, 2, 16, 16), (32, 32, 30, 30)).tolist()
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
def test_it_names_colours_that_never_had_a_box(patches, head, tmp_path):
    state = train(**patches, model=write_small_cfg(tmp_path, head), ratio="1:1", epochs=30, learning_rate=0.005)
    assert state.best.scores["top1"] == 1
    picture = np.full((64, 64, 3), 90, np.uint8)
    with Detector(tmp_path / "run/best.weights", precision="fp32") as detector:
        for name, colour in COLOURS.items():
            picture[10:34, 20:44] = colour
            found = detector(picture)
            assert found.paths[0] == ("patch", name)
            assert pairwise_iou(found.boxes[:1], np.float32([(20, 10, 44, 34)])) > 0.3


def test_the_tree_outlives_its_file_in_a_resumed_run_and_in_the_next(patches, tmp_path):
    train(**patches, model=write_small_cfg(tmp_path, "v2"), epochs=1)
    patches.pop("tree").unlink()
    assert train(out=patches["out"], resume=True, epochs=2).step == 2 * math.ceil(27 * 5 / 8)
    further = patches | {"model": patches["out"] / "best.weights", "epochs": 1}
    assert train(**further | {"out": tmp_path / "kept"}).names == ("patch", "red", "green", "blue")
    assert read_cfg(tmp_path / "kept/best.cfg").tree.parents == (-1, 0, 0, 0)
    assert train(**further | {"out": tmp_path / "flat", "tree": "none"}).names == ("patch", "blue", "green", "red")
    assert read_cfg(tmp_path / "flat/best.cfg").tree is None


def test_a_classifier_learns_a_tree(patches, tmp_path):
    patches["data"] = patches.pop("classified")
    assert train(**patches, model=write_small_cfg(tmp_path, "classifier"), epochs=8).best.scores["top1"] == 1
    assert len(read_cfg(tmp_path / "run/best.cfg").tree) == 4


def test_what_does_not_fit_is_refused(patches, tmp_path):
    (tmp_path / "few.yaml").write_text("patch: [red, green]")
    for head, change, message in [
        ("v2", {"tree": tmp_path / "few.yaml"}, "'blue' of .* is not in the tree"),
        ("v1", {}, "needs a .region. or .yolo. head"),
        ("v2", {"classified": patches["data"]}, "one folder for each class"),
    ]:
        with pytest.raises(InputError, match=message):
            train(**patches | change, model=write_small_cfg(tmp_path, head))


@pytest.mark.parametrize("ratio", [4, 0.25])
def test_an_epoch_has_every_boxed_picture_once_and_the_others_at_the_ratio(patches, ratio, tmp_path):
    picture = Sample(patches["data"] / "0.png", (), relative=True)
    boxed = [replace(picture, truths=(Truth(n, (0.2, 0.2, 0.8, 0.8)),)) for n in range(16)]
    graph, recipe = read_cfg(write_small_cfg(tmp_path, "v2")), Recipe(out="-", batch=4, ratio=ratio, **AS_THEY_ARE)
    batches = Batches(boxed, graph, recipe, range(4), [replace(picture, truths=(Truth(99, (0, 0, 1, 1)),))])
    rows = np.concatenate([batches.make(n, Size(64, 64), False).truths for n in range(batches.steps_per_epoch)])
    assert sorted(rows[:, 1]) == [*range(16), *[99] * int(16 * ratio)]
