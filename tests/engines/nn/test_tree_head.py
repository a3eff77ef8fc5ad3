"""The hierarchical head, from its arithmetic to the labels that users get."""

import json

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lookonce import Detector, Pipeline
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.portable import write_onnx
from lookonce_engines.backends.registry import open_backend
from lookonce_engines.core.geometry import Size, place
from lookonce_engines.inference.nms import Selection
from lookonce_engines.inference.pool import EnginePool
from lookonce_engines.models.darknet.tree_files import parse_tree
from lookonce_engines.models.model import open_model
from lookonce_engines.nn.candidates import CandidateNetwork
from lookonce_engines.nn.network import as_pictures, loaded_network
from lookonce_engines.nn.word_tree import WordTree
from support.command import lookonce_here
from support.labelled import voc_file, voc_object
from support.networks import SPOTTER_CFG, spotter_body, trees, write_weights, write_wide
from support.videos import scene

PETS = parse_tree("animal -1\ncar -1\ndog 0\ncat 0\nterrier 2\npoodle 2", "pets")
WHOLE = place(Size(100, 100), Size(100, 100), "stretch")


def logits_for(tree, seed):
    return 4 * torch.randn(len(tree), 3, generator=torch.Generator().manual_seed(seed))


def candidates(tree, own, objectness=1.0, box=(10, 10, 50, 50)):
    """One box's rows, as `contract` has them."""
    head = WordTree(tree, softmax=True)
    absolute = head.absolute(torch.as_tensor(own).reshape(-1, 1))
    columns = torch.cat((absolute, *head.descent(absolute)), dim=1).numpy()
    sure = np.float32(objectness)
    return np.float32([(*box, sure * p, node, sure, *more) for node, (p, *more) in enumerate(columns)])


def absolute_by_hand(tree, conditionals):
    return np.stack([np.take(conditionals, path, axis=-1).prod(axis=-1) for path in tree.paths], axis=-1)


@given(trees(), st.integers(0, 99), st.sampled_from([1, 1000]))
def test_siblings_sum_to_one_and_no_child_beats_its_parent(tree, seed, scale):
    head = WordTree(tree, softmax=True)
    logits = scale * logits_for(tree, seed)
    own = head.conditionals(logits)
    for family in tree.children.values():
        np.testing.assert_allclose(own[list(family)].sum(dim=0), 1, atol=1e-5)
    np.testing.assert_allclose(head.absolute(own).T, absolute_by_hand(tree, own.T.numpy()), atol=1e-6)
    for absolute in (head.absolute(own), WordTree(tree, softmax=False).absolute(logits.sigmoid())):
        assert all(
            (absolute[node] <= absolute[parent]).all() for node, parent in enumerate(tree.parents) if parent >= 0
        )


@given(trees(), st.integers(0, 99), st.floats(0, 1), st.floats(0, 1))
def test_a_box_has_one_label_and_a_higher_threshold_never_gives_a_deeper_one(tree, seed, first, second):
    rows = candidates(tree, WordTree(tree, softmax=True).conditionals(logits_for(tree, seed))[:, 0])
    (bolder,), (safer,) = (
        Selection(tree.ids, 0, 1, tree=tree, hier_threshold=threshold)(rows, WHOLE).classes
        for threshold in sorted((first, second))
    )
    assert safer in tree.paths[bolder]


@pytest.mark.parametrize(
    ("threshold", "conf", "label", "score"),
    [(0.5, 0.1, "terrier", 0.324), (0.7, 0.1, "dog", 0.405), (0.99, 0.1, "animal", 0.45), (0.5, 0.4, "dog", 0.405)],
)
def test_the_papers_descent(threshold, conf, label, score):
    rows = candidates(PETS, [0.9, 0.1, 0.9, 0.1, 0.8, 0.2], objectness=0.5)
    found = Selection(PETS.ids, conf, 0.45, tree=PETS, hier_threshold=threshold)(rows, WHOLE)
    assert (found.labels, found.scores.tolist()) == ([label], [pytest.approx(score)])


def test_one_object_is_not_both_a_dog_and_a_terrier():
    terrier = [1, 0, 1, 0, 0.7, 0.3]
    dog = [1, 0, 0.9, 0.1, 0.5, 0.5]
    cat = [1, 0, 0, 1, 0.5, 0.5]
    rows = [candidates(PETS, terrier, 0.9), candidates(PETS, dog, 0.8), candidates(PETS, cat, 0.5)]
    rows.append(candidates(PETS, dog, 0.4, box=(60, 60, 90, 90)))
    found = Selection(PETS.ids, 0.25, 0.45, tree=PETS)(np.concatenate(rows), WHOLE)
    assert found.paths == [("animal", "dog", "terrier"), ("animal", "cat"), ("animal", "dog")]


@pytest.mark.parametrize("backend", ["openvino", "torch"])
def test_a_detector_matches_darknet(data, backend):
    folder = data / "golden/tree-region"
    model = open_model(folder / "model.weights")
    expected = json.loads((folder / "expected.json").read_text())
    absolute = absolute_by_hand(model.info.tree, expected["conditional_probabilities"])
    scores = (np.array(expected["objectness"])[..., None] * absolute).reshape(-1, 12)
    engines = EnginePool(open_backend(model, Preferences(backend, precision="fp32")), 0)
    ((rows, _),) = engines.run([cv2.imread(str(folder / "input.png"), cv2.IMREAD_COLOR_RGB)])
    by_box = rows[np.lexsort((rows[:, 5], rows[:, 6])), 4].reshape(-1, 12)
    np.testing.assert_allclose(by_box, scores[np.argsort(expected["objectness"], axis=None)], atol=0.002)


def test_a_classifier_matches_darknet(data):
    folder = data / "golden/tree-classifier"
    flags = {"model": folder / "model.weights", "precision": "fp32", "top": 12, "hier-threshold": 0.2}
    line = json.loads(lookonce_here("classify", folder / "input.png", json=True, **flags).stdout)
    conditionals = json.loads((folder / "expected.json").read_text())["conditional_probabilities"]
    scores = [entry["score"] for entry in sorted(line["top"], key=lambda entry: entry["class"])]
    np.testing.assert_allclose(scores, absolute_by_hand(open_model(flags["model"]).info.tree, conditionals), atol=0.002)
    assert [entry["label"] for entry in line["path"]] == ["n01", "n06"]


def test_a_wide_head_gives_what_the_dense_one_does_and_bounds_the_rest(tmp_path):
    model = open_model(write_wide(tmp_path))
    network = loaded_network(model.graph, model.weights).eval()
    pixels = np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8)
    dense = CandidateNetwork(network, 2048)
    assert dense.late_classes
    dense.late_classes = None
    with torch.no_grad():
        expected = dense(torch.from_numpy(pixels))[0].numpy()
        late = CandidateNetwork(network, 2048)(torch.from_numpy(pixels))
        assert network.heads[0].rows(network(as_pictures(torch.from_numpy(pixels)))[0]).shape[1] > 2 * 3 * 32
    engine = open_backend(model, Preferences("openvino", precision="fp32")).load(Size(64, 64), 2048)
    for answers in (zip(*(part.numpy() for part in late), strict=True), engine.run(list(pixels))):
        for (rows, cutoff), wanted in zip(answers, expected, strict=True):
            count = (wanted[:, 4] > cutoff + 1e-4).sum()
            assert count >= 5
            np.testing.assert_allclose(np.sort(rows[:count], axis=0), np.sort(wanted[:count], axis=0), atol=2e-3)


@pytest.fixture(scope="module")
def tree_spotter(tmp_path_factory):
    """Red and green are kinds of patch. It is sure of red, and 60 % sure of green."""
    folder = tmp_path_factory.mktemp("tree-spotter")
    cfg = SPOTTER_CFG.replace("filters=7", "filters=8").replace("classes=2", "classes=3\ntree=kinds.tree")
    (folder / "net.cfg").write_text(cfg.replace("[yolo]", "[region]").replace("8,8", "1,1"))
    (folder / "kinds.tree").write_text("n1 -1\nn2 0\nn3 0\n")
    (folder / "kinds.names").write_text("patch\nred\ngreen\n")
    head = np.array([[0, 0]] * 4 + [[20, 20], [0, 0], [40, 0], [0, 0]])
    arrays = [*spotter_body(), [0, 0, 0, 0, -10, 0, 0, np.log(1.5)], head]
    return write_weights(folder / "net.weights", arrays)


def test_labels_paths_and_classes_in_every_interface(tree_spotter, clip, tmp_path):
    built = tmp_path / "net.onnx"
    write_onnx(open_model(tree_spotter), built, Preferences())
    assert str(tree_spotter.parent).encode() not in built.read_bytes()
    for settings, labels in [
        ({}, {"red", "green"}),
        ({"hier_threshold": 0.7}, {"red", "patch"}),
        ({"classes": "patch"}, {"red", "green"}),
        ({"classes": "green"}, {"green"}),
    ]:
        assert set(Detector(built, precision="fp32", **settings)(scene()).labels) == labels
    (result,) = Pipeline(clip, model=tree_spotter, precision="fp32", frames=1, hier_threshold=0.7)
    assert {tuple(entry["path"]) for entry in result.to_dict()["detections"]} == {("patch",), ("patch", "red")}


def test_eval_scores_through_names_or_a_map(tree_spotter, tmp_path):
    picture = np.zeros((128, 128, 3), np.uint8)
    picture[8:16, 8:16] = (0, 0, 255)
    picture[32:40, 64:72] = (0, 255, 0)
    voc = tmp_path / "voc"
    voc.mkdir()
    cv2.imwrite(str(voc / "cells.png"), picture)
    objects = voc_object("red", 9, 9, 16, 16), voc_object("green", 65, 33, 72, 40)
    (voc / "cells.xml").write_text(voc_file(*objects, size=(128, 128)))
    (tmp_path / "right.map").write_text("2\n1\n")
    (tmp_path / "swapped.map").write_text("1\n2\n")
    flags = {"model": tree_spotter, "data": voc, "precision": "fp32", "json": True}
    by_name, right, swapped = (
        json.loads(lookonce_here("eval", **flags, **more).stdout)["ap50"]
        for more in ({}, {"map": tmp_path / "right.map"}, {"map": tmp_path / "swapped.map"})
    )
    assert by_name == right == 1 and swapped < 0.5
