"""The two scoring rules, the matching of classes, and `eval` on each layout of labels."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from lookonce import Detections, Detector, InputError
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import read_picture
from lookonce_engines.datasets.dataset import Truth
from lookonce_engines.datasets.layouts import read_dataset
from lookonce_engines.evaluation.counting import Counts, count, count_by_class, count_by_threshold
from lookonce_engines.evaluation.evaluate import evaluate
from lookonce_engines.evaluation.evaluated_picture import EvaluatedPicture
from lookonce_engines.evaluation.scores import score
from lookonce_engines.models.class_matching import match_classes
from support.command import lookonce_here
from support.networks import write_spotter


def found(*rows):
    """Rows of x1, y1, x2, y2, score, class."""
    table = np.array(sorted(rows, key=lambda row: -row[4]), np.float32).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.int32), ())


def test_voc07_on_a_case_worked_by_hand():
    a, b, c, hard = ((x, 0, x + 10, 10) for x in (0, 20, 40, 60))
    truths = [Truth(0, a), Truth(0, b), Truth(0, c), Truth(0, hard, difficult=True)]
    # A hit, a duplicate, one that is ignored, a hit: precision 1 up to recall 1/3, then 2/3 up to 2/3.
    scores = score(
        [EvaluatedPicture(truths, found((*a, 0.9, 0), (*a, 0.8, 0), (*hard, 0.7, 0), (*b, 0.6, 0)))], ["thing"]
    )
    assert scores.overall()["voc07"] == pytest.approx((4 * 1 + 3 * 2 / 3) / 11)
    assert scores.overall()["ap50"] == pytest.approx((34 * 1 + 33 * 2 / 3) / 101)


def test_counts_on_a_case_worked_by_hand():
    a, b, c, hard = ((x, 0, x + 10, 10) for x in (0, 20, 40, 60))
    crowd = Truth(0, (100, 0, 200, 100), crowd=True)
    truths = [Truth(0, a), Truth(0, b), Truth(1, c), Truth(0, hard, difficult=True), crowd]
    # A hit, its duplicate, one of the wrong class, two that are excused, and a weak hit.
    rows = (*a, 0.9, 0), (*a, 0.8, 0), (*c, 0.7, 0), (*hard, 0.7, 0), (110, 10, 120, 20, 0.7, 0), (*b, 0.2, 0)
    pictures = [EvaluatedPicture(truths, found(*rows)), EvaluatedPicture([], found())]
    counts = count(pictures, 0.25)
    assert counts == Counts(hits=1, false_alarms=2, misses=2)
    assert count_by_class(pictures, 0.1, 2) == [Counts(2, 2, 0), Counts(0, 0, 1)]
    assert count_by_threshold(pictures, [0.1, 0.25, 0.85]) == {
        0.1: Counts(2, 2, 1),
        0.25: counts,
        0.85: Counts(1, 0, 2),
    }
    assert (Counts(2, 2, 1).precision, Counts(2, 2, 1).recall, Counts(2, 2, 1).f1) == (2 / 4, 2 / 3, 4 / 7)


def test_finding_nothing_scores_zero():
    assert score([EvaluatedPicture([Truth(0, (0, 0, 9, 9))], found())], ["thing"]).overall() == {
        "ap50": 0,
        "ap": 0,
        "voc07": 0,
    }


def test_the_coco_rule_is_pycocotools(data):
    reference = COCO(data / "coco-val/instances.json")
    dataset = read_dataset(data / "coco-val/instances.json")
    categories = sorted(reference.cats)
    rng = np.random.default_rng(0)
    outcomes = []
    results = []
    for image, sample in zip(reference.imgs, dataset.samples, strict=True):
        rows = [
            (*(t.xyxy + np.repeat(rng.normal(0, 6, (1, 2)), 2, 0).ravel()), rng.random(), t.class_index)
            for t in sample.truths * 2
        ]
        outcomes.append(EvaluatedPicture(sample.truths, found(*rows)))
        results += [
            {
                "image_id": image,
                "category_id": categories[index],
                "bbox": [x1, y1, x2 - x1, y2 - y1],
                "score": confidence,
            }
            for x1, y1, x2, y2, confidence, index in rows
        ]
    expected = COCOeval(reference, reference.loadRes(results), "bbox")
    expected.evaluate()
    expected.accumulate()
    expected.summarize()
    scores = score(outcomes, dataset.names)
    ours = [scores.overall()["ap"], scores.overall()["ap50"], *scores.ap_by_size.values()]
    assert ours == pytest.approx(expected.stats[[0, 1, 3, 4, 5]], abs=1e-4)
    of_all_sizes = [entry for entry in expected.evalImgs if entry and entry["aRng"] == expected.params.areaRng[0]]
    is_hit = np.concatenate([entry["dtMatches"][0][entry["dtIgnore"][0] == 0] > 0 for entry in of_all_sizes])
    counts = count(outcomes, 0)
    assert (counts.hits, counts.false_alarms) == (is_hit.sum(), (~is_hit).sum())


@pytest.mark.parametrize(
    ("model", "dataset", "expected"),
    [
        (["motorbike", "pottedplant", "Dog"], ["dog", "potted plant", "motorcycle"], {0: 2, 1: 1, 2: 0}),
        (["0", "1"], ["cat", "dog"], {0: 0, 1: 1}),
        (["cat", "dog", "cow"], ["cow", "yak"], {2: 0}),
    ],
)
def test_classes_are_matched_by_name_or_else_in_order(model, dataset, expected):
    assert match_classes(model, dataset) == expected


def test_unrelated_classes_are_refused():
    with pytest.raises(InputError, match="nothing in common"):
        match_classes(["cat"], ["RBC", "WBC"])


@pytest.fixture
def layouts(tmp_path):
    """One picture with one red cell, labelled in every layout."""
    picture = np.zeros((128, 256, 3), np.uint8)
    picture[16:24, 32:48] = (0, 0, 255)
    files = {
        "voc/Annotations/a.xml": "<annotation><filename>wrong.jpg</filename><object><name> red </name>"
        "<part><name>hand</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>2</ymax></bndbox></part>"
        "<bndbox><xmin>48</xmin><ymin>17.0</ymin><xmax>33</xmax><ymax>24</ymax></bndbox></object></annotation>",
        "voc/ImageSets/Main/test.txt": "\ufeffa\r\n\r\n",
        "coco/all.json": json.dumps(
            {
                "images": [{"id": 7, "file_name": "a.png"}],
                "categories": [{"id": 3, "name": "red"}],
                "annotations": [{"image_id": 7, "category_id": 3, "bbox": [32, 16, 16, 8]}],
            }
        ),
        "yolo/labels/val/a.txt": "\ufeff" + "0 0.15625 0.15625 0.0625 0.0625\r\n" * 2,
        "yolo/data.yaml": "path: /somewhere/else/yolo\nval: images/val\nnames:\n  0: red\n  1: green\n",
        "yolo/obj.data": "valid = data/val.txt\nnames = data/obj.names\n",
        "yolo/val.txt": "data/images/val/a.png\n",
        "yolo/obj.names": "red\ngreen\n",
    }
    pictures = dict.fromkeys(
        ["voc/JPEGImages/a.png", "coco/images/a.png", "yolo/images/val/a.png"], cv2.imencode(".png", picture)[1]
    )
    for name, content in {**{name: text.encode() for name, text in files.items()}, **pictures}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    return tmp_path


@pytest.mark.parametrize("name", ["voc", "coco/all.json", "yolo/data.yaml", "yolo/obj.data"])
def test_every_layout_gives_the_same_truth(layouts, name):
    dataset = read_dataset(layouts / name)
    ((truth,),) = [sample.truths_in(Size(256, 128)) for sample in dataset.samples if sample.picture.exists()]
    assert (dataset.names[truth.class_index], truth.xyxy) == ("red", (32, 16, 48, 24))


@pytest.mark.parametrize(
    ("file", "content", "dataset", "message"),
    [
        ("yolo/labels/val/a.txt", "0 40 20 16 8", "yolo/data.yaml", "a.txt, line 1: .* not in pixels"),
        ("yolo/labels/val/a.txt", "\n2 .5 .5 .1 .1", "yolo/data.yaml", "a.txt, line 2: the class must be from 0 to 1"),
        ("yolo/labels/val/a.txt", "0 0,5 0,5 0,1 0,1", "yolo/obj.data", "expected five numbers"),
        ("yolo/labels/val/a.txt", "", "yolo/obj.data", "no labelled objects"),
        ("voc/Annotations/a.xml", "<annotation>", "voc", "a.xml is not valid XML"),
        ("voc/ImageSets/Main/test.txt", "b", "voc", "'b' needs both"),
        ("coco/all.json", '{"images": []}', "coco/all.json", "'categories' is missing"),
        ("coco/all.json", "[" * 100_000, "coco/all.json", "not a COCO instances file"),
    ],
    ids=range(8),
)
def test_bad_labels_are_refused_by_file(layouts, file, content, dataset, message):
    (layouts / file).write_text(content)
    with pytest.raises(InputError, match=message):
        read_dataset(layouts / dataset)


def test_eval_prints_scores_and_draws_plots(spotter, layouts):
    report = json.loads(
        lookonce_here("eval", **spotter, data=layouts / "voc", json=True, plots=layouts / "plots").stdout
    )
    assert [report[key] for key in ("ap50", "ap", "voc07")] == pytest.approx([1, 1, 1])
    assert [cv2.imread(str(path)).std() > 10 for path in (layouts / "plots").iterdir()] == [True] * 3
    assert "red" in lookonce_here("eval", **spotter, data=layouts / "yolo/data.yaml", resize="fit").stdout


def test_eval_sets_two_models_side_by_side(spotter, layouts):
    colour_blind = write_spotter(layouts, swap_colours=True)
    flags = {**spotter, "data": layouts / "yolo/data.yaml", "against": colour_blind}
    report = json.loads(lookonce_here("eval", **flags, json=True, plots=layouts / "plots").stdout)
    perfect = {"conf": 0.25, "precision": 1, "recall": 1, "f1": 1, "hits": 1, "false_alarms": 0, "misses": 0}
    assert report["at_conf"] == perfect
    assert [report["against"]["at_conf"][key] for key in ("hits", "false_alarms", "misses")] == [0, 1, 1]
    assert report["model"] != report["against"]["model"]
    assert cv2.imread(str(layouts / "plots/differences.jpg")).std() > 10
    rows = [line.split() for line in lookonce_here("eval", **flags, conf=0.5).stdout.splitlines()]
    assert ["F1", "100.0", "0.0"] in rows
    assert ["At", "--conf", "0.5", "0.5"] in rows


def test_eval_counts_the_tiles_in_a_models_speed(spotter, layouts, monkeypatch):
    monkeypatch.setattr("lookonce_engines.evaluation.speed.pictures_a_second", lambda *_: 100)
    picture = read_picture(read_dataset(layouts / "yolo/data.yaml").samples[0].picture)
    flags = {**spotter, "data": layouts / "yolo/data.yaml", "against": spotter["model"], "tile-overlap": 0}
    quarter = f"{picture.size.width // 2}x{picture.size.height // 2}"
    report = json.loads(lookonce_here("eval", "--tile-size", quarter, **flags, json=True).stdout)
    assert report["pictures_a_second"] == pytest.approx(100 / 5)


def test_eval_names_what_it_cannot_score_and_refuses_labels_of_another_size(spotter, layouts, caplog):
    detector = Detector(**spotter)._detector
    dataset = read_dataset(layouts / "yolo/data.yaml")
    (sample,) = dataset.samples
    crowds = (Truth(0, (0.5, 0.5, 1, 1), crowd=True), Truth(1, (0.5, 0.5, 1, 1), crowd=True))
    scores = evaluate(detector, replace(dataset, samples=[replace(sample, truths=sample.truths + crowds)]))
    assert [(entry.label, entry.objects) for entry in scores.classes] == [("red", 1)]
    assert "not scored: green" in caplog.text
    dataset = read_dataset(layouts / "coco/all.json")
    (sample,) = dataset.samples
    with pytest.raises(InputError, match="are for 512x256"):
        evaluate(detector, replace(dataset, samples=[replace(sample, stated_size=Size(512, 256))]))
