"""Data sets in the shapes that Roboflow, CVAT and Label Studio export, and every kind of YOLO row."""

import json
import shutil

import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from lookonce import InputError
from lookonce_engines.datasets.checks.survey import survey
from lookonce_engines.datasets.formats.yolo_rows import RowReader
from lookonce_engines.datasets.layouts import read_dataset
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.splits import read_splits
from support.labelled import HEIGHT, NAMES, WIDTH, voc_file, voc_object, write_coco, write_voc, write_yaml

CLASSES = "green\nred\n"


def checked(path):
    return survey(path, None, lambda *_: None)


def boxes(found):
    truths = (truth for sample in found.everything.samples for truth in sample.truths)
    return sorted((found.everything.names[truth.class_index], *np.round(truth.xyxy, 3).tolist()) for truth in truths)


def read_rows(folder, text, keypoint_values=None):
    (path := folder / "a.txt").write_text(text)
    problems = Problems()
    truths = RowReader([path], 2, keypoint_values, problems).read(path)
    return [tuple(np.round(truth.xyxy, 4).tolist()) for truth in truths], problems


@pytest.mark.parametrize(
    ("row", "keypoint_values", "expected", "said"),
    [
        ("1 .5 .5 .8 .55 .75 .9 .55 .8 .5 .5", None, (0.5, 0.5, 0.8, 0.9), None),
        ("1 .1 .1 .4 .1 .2 .3", None, (0.1, 0.1, 0.4, 0.3), None),
        ("1 .5 .5 .6 .5 .6 .6 .5 .6", None, (0.5, 0.5, 0.6, 0.6), None),
        ("1 0 0 1 0 1 1 0 1 0 0", None, (0, 0, 1, 1), None),
        ("1 -.1 .5 .2 .2 .5 .5 .2 .8", None, (0, 0.2, 0.5, 0.8), "Clipped"),
        ("1 .5 .5 .2 .4 .5 .4 2 0 0 0", None, (0.4, 0.3, 0.6, 0.7), None),
        ("1 .5 .5 .2 .4 .5 .4 2.000000", None, (0.4, 0.3, 0.6, 0.7), None),
        ("1 .5 .5 .2 .4 .5 .4 .45 .6", 4, (0.4, 0.3, 0.6, 0.7), None),
        ("1 .5 .5 .2 .4 .5 .4 .93 .45 .6 .81 .77", 6, (0.4, 0.3, 0.6, 0.7), "confidence or track id"),
        ("1 .5 .5 .2 .4 .87", None, (0.4, 0.3, 0.6, 0.7), "confidence or track id"),
        ("1 .5 .5 .2 .4 17", None, (0.4, 0.3, 0.6, 0.7), "confidence or track id"),
        ("1 .5 .5 .2 .4 .87 17", None, (0.4, 0.3, 0.6, 0.7), "confidence or track id"),
        ("1 .1 .1 .4 .1 .4 .3 .1 .3 .87", None, (0.1, 0.1, 0.4, 0.3), "confidence or track id"),
        ("1 .1 .1 .4 .1 .4 .3 .1 .3 .87 5", None, (0.1, 0.1, 0.4, 0.3), "confidence or track id"),
    ],
)
def test_a_row_of_any_kind_gives_its_box(row, keypoint_values, expected, said, tmp_path):
    found, problems = read_rows(tmp_path, row, keypoint_values)
    assert (found, problems.errors) == ([expected], [])
    assert [said in warning for warning in problems.warnings] == ([True] if said else [])


@pytest.mark.parametrize(
    ("row", "keypoint_values", "message"),
    [
        ("1 10 10 40 10 20 30", None, "not in pixels"),
        ("1 .5 .5 .2", None, "expected five numbers"),
        ("1 .5 .5 .2 nan", None, "expected five numbers"),
        ("1 .5 .5 .2 .4 37.5", None, "neither a confidence nor a track id"),
        ("1 .5 .5 .2 .4 .5 .4 2", 6, "a pose has 11 numbers"),
    ],
)
def test_a_row_that_is_none_of_them_is_refused(row, keypoint_values, message, tmp_path):
    assert message in read_rows(tmp_path, row, keypoint_values)[1].errors[0]


def test_poses_without_visibilities_need_their_shape(tmp_path):
    path = write_yaml(tmp_path)
    clean, description = boxes(checked(path)), path.read_text()
    for labels in tmp_path.glob("labels/*"):
        rows = map(str.split, labels.read_text().splitlines())
        labels.write_text("".join(" ".join(row + row[1:3] * 3) + "\n" for row in rows))
    assert "kpt_shape" in checked(path).problems.errors[0]
    path.write_text(description + "kpt_shape: [3, 2]\n")
    assert (boxes(found := checked(path)), found.problems) == (clean, Problems())
    path.write_text(description + "kpt_shape: []\n")
    assert not checked(path).problems.errors


@given(st.lists(st.tuples(*[st.integers(1, 999).map(lambda n: n / 1000)] * 2), min_size=3, max_size=12))
def test_any_polygon_gives_its_bounds(tmp_path_factory, points):
    found, problems = read_rows(tmp_path_factory.getbasetemp(), " ".join(map(str, (0, *np.ravel(points)))))
    assert (found, problems.errors) == ([(*np.min(points, axis=0), *np.max(points, axis=0))], [])


class Export:
    """Lays the twelve labelled pictures out anew."""

    def __init__(self, folder):
        self.root, self.clean = folder / "export", folder / "clean"
        self.document = json.loads(write_coco(self.clean / "coco").read_text())
        write_voc(self.clean / "voc")
        write_yaml(self.clean / "yolo")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def copy(self, numbers, *patterns):
        sources = {"png": "yolo/images", "txt": "yolo/labels", "xml": "voc/Annotations"}
        for pattern in patterns:
            for number in numbers:
                (target := self.root / pattern.format(number)).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(self.clean / sources[pattern[-3:]] / f"{number}.{pattern[-3:]}", target)

    def list(self, name, numbers, pattern):
        self.write(name, "".join(pattern.format(number) + "\n" for number in numbers))

    def coco(self, name, numbers, pattern, parent=None):
        categories = [{**category, "supercategory": parent or ""} for category in self.document["categories"]]
        if parent:
            categories.insert(0, {"id": 0, "name": parent, "supercategory": "none"})
        images = [{"id": n, "file_name": pattern.format(n), "width": WIDTH, "height": HEIGHT} for n in numbers]
        annotations = [entry for entry in self.document["annotations"] if int(entry["image_id"]) in numbers]
        self.write(name, json.dumps({"categories": categories, "images": images, "annotations": annotations}))


ALL, FIRST, REST = range(12), range(8), range(8, 12)
ROBOFLOW, CVAT = {"train": FIRST, "valid": REST}, {"Train": FIRST, "Validation": REST}


def roboflow_yolo(export):
    for split, numbers in ROBOFLOW.items():
        export.copy(numbers, split + "/images/{}_png.rf.0a1b.png", split + "/labels/{}_png.rf.0a1b.txt")
    paths = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
    export.write("data.yaml", paths + "nc: 2\nnames: ['green', 'red']\nroboflow:\n  version: 1\n")
    export.copy([0], "../train/images/{}.png")  # another data set's


def roboflow_darknet(export):
    for split, numbers in ROBOFLOW.items():
        export.copy(numbers, split + "/{}.png", split + "/{}.txt")
        export.write(f"{split}/_darknet.labels", CLASSES)


def roboflow_coco(export):
    for split, numbers in ROBOFLOW.items():
        export.copy(numbers, split + "/{}.png")
        export.coco(f"{split}/_annotations.coco.json", numbers, "{}.png", parent="red")


def roboflow_voc(export):
    for split, numbers in ROBOFLOW.items():
        export.copy(numbers, split + "/{}_png.rf.0a1b.png", split + "/{}_png.rf.0a1b.xml")


def cvat_darknet(export):
    for split, numbers in CVAT.items():
        export.copy(numbers, f"obj_{split}_data/{{}}.png", f"obj_{split}_data/{{}}.txt")
        export.list(f"{split}.txt", numbers, f"data/obj_{split}_data/{{}}.png")
    export.write("obj.names", CLASSES)
    lists = "Train = data/Train.txt\nValidation = data/Validation.txt\n"
    export.write("obj.data", f"classes = 2\n{lists}names = data/obj.names\nbackup = backup/\n")


def cvat_ultralytics(export):
    for split, numbers in CVAT.items():
        export.copy(numbers, f"images/{split}/{{}}.png", f"labels/{split}/{{}}.txt")
        export.list(f"{split}.txt", numbers, f"data/images/{split}/{{}}.png")
    lists = {split: f"{split}.txt" for split in CVAT}
    export.write("data.yaml", yaml.safe_dump({**lists, "path": ".", "names": dict(enumerate(NAMES))}))


def cvat_coco(export):
    for split, numbers in CVAT.items():
        export.copy(numbers, f"images/{split}/gate/{{}}.png")
        export.coco(f"annotations/instances_{split}.json", numbers, "gate/{}.png")


def cvat_voc(export):
    export.copy(ALL, "JPEGImages/gate/{}.png", "Annotations/gate/{}.xml")
    for split, numbers in CVAT.items():
        export.list(f"ImageSets/Main/{split}.txt", numbers, "gate/{}")


def cvat_coco_task(export):
    export.copy(ALL, "task/images/default/{}.png")
    export.coco("task/annotations/instances_default.json", ALL, "{}.png")


def label_studio_yolo(export):
    export.copy(ALL, "images/0a1b2c3d-{}.png", "labels/0a1b2c3d-{}.txt")
    export.write("classes.txt", CLASSES)
    export.write("notes.json", json.dumps({"categories": [{"id": n, "name": name} for n, name in enumerate(NAMES)]}))


def label_studio_yolo_with_the_original_pictures(export):
    export.copy(ALL, "images/gate {}.png", "labels/0a1b2c3d__gate%20{}.txt")
    export.write("classes.txt", CLASSES)


def label_studio_voc(export):
    export.copy(ALL, "images/gate {}.png", "Annotations/0a1b2c3d-gate_{}.xml")


def windows_lists(export):
    export.copy(ALL, "images/{}.png", "labels/{}.txt")
    export.list("lists/all.txt", ALL, "C:\\Users\\me\\set\\images\\{}.png")
    export.write("data.yaml", "path: C:\\Users\\me\\set\ntrain: lists\\all.txt\nnames: [green, red]\n")


WITH_SPLITS = [roboflow_yolo, roboflow_darknet, roboflow_coco, roboflow_voc]
WITH_SPLITS += [cvat_darknet, cvat_ultralytics, cvat_coco, cvat_voc]
WHOLE = [cvat_coco_task, label_studio_yolo, label_studio_yolo_with_the_original_pictures, label_studio_voc]


@pytest.mark.parametrize("lay_out", [*WITH_SPLITS, *WHOLE, windows_lists])
def test_an_exported_folder_gives_the_same_boxes_and_its_own_splits(lay_out, tmp_path):
    lay_out(export := Export(tmp_path))
    found = checked(export.root)
    assert (found.everything.names, boxes(found)) == (NAMES, boxes(checked(export.clean / "voc")))
    assert found.problems.errors == []
    assert ["no test split" in warning for warning in found.problems.warnings] == [True] * (lay_out is roboflow_yolo)
    sizes = [len(data.samples) for data in read_splits(export.root, None, None, Problems(), 99)]
    assert sizes == ([8, 4] if lay_out in WITH_SPLITS else [11, 1])
    if lay_out in WITH_SPLITS:
        assert len(read_dataset(export.root).samples) == len(read_dataset(export.root, "val").samples) == 4


@pytest.mark.parametrize(
    "written",
    [
        "images/gate {}.png",
        "images\\gate {}.png",
        "/data/upload/1/0a1b2c3d-gate {}.png",
        "../../label-studio/media/upload/1/gate {}.png",
        "/data/local-files/?d=site%5Cgate%20{}.png",
        "D:\\sets\\gate {}.png",
        "s3://bucket/site/gate%20{}.png?signature=" + "x" * 300,
    ],
)
def test_a_coco_file_finds_its_pictures_whatever_paths_it_has(written, tmp_path):
    (export := Export(tmp_path)).copy(ALL, "images/gate {}.png")
    export.coco("result.json", ALL, written)
    assert boxes(checked(export.root / "result.json")) == boxes(checked(export.clean / "voc"))


def test_two_paths_are_never_taken_for_one_picture(tmp_path):
    (export := Export(tmp_path)).copy([0], "images/{}.png")
    export.coco("result.json", [0, 1], "/camera{}/0.png")
    assert "but there is only" in checked(export.root).problems.errors[0]


def test_ids_may_have_a_decimal_point(tmp_path):
    clean = boxes(checked(path := write_coco(tmp_path)))
    path.write_text(path.read_text().replace('"category_id": 7', '"category_id": 7.0'))
    assert boxes(checked(path)) == clean


def test_label_studios_own_class_numbers(tmp_path):
    label_studio_yolo(export := Export(tmp_path))
    export.write("notes.json", json.dumps({"categories": [{"id": 0, "name": "green"}, {"id": 2, "name": "red"}]}))
    for path in export.root.glob("labels/*"):
        path.write_text(path.read_text().replace("\n1 ", "\n2 "))
    assert checked(export.root / "classes.txt").objects == {"all": {"green": 12, "1": 0, "red": 12}}


def test_whatever_is_left_out_is_named(tmp_path):
    cvat_ultralytics(export := Export(tmp_path))
    export.copy([0], "labels/Train/lost.txt")
    export.write("data.yaml", (export.root / "data.yaml").read_text() + "night: night.txt\n")
    warnings = " ".join(checked(export.root).problems.warnings)
    assert "lost.txt has no picture" in warnings
    assert "only --split selects: night" in warnings
    shutil.rmtree(export.root)
    roboflow_voc(export)
    export.copy([0], "extra/{}.png", "extra/{}.xml")
    assert "extra are in no split" in checked(export.root).problems.warnings[0]


def test_a_box_that_cvat_turned_gives_its_bounds(tmp_path):
    turned = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    (write_voc(tmp_path / "voc", 1) / "Annotations/0.xml").write_text(
        voc_file(voc_object("red", 21, 21, 60, 40, turned))
    )
    document = json.loads((path := write_coco(tmp_path / "coco")).read_text())
    document["annotations"] = [
        {"image_id": "0", "category_id": 8, "bbox": [20, 20, 40, 20], "attributes": {"rotation": 90.0}},
        {"image_id": "1", "category_id": 8, "segmentation": [[30, 10, 50, 20, 40, 50]]},
    ]
    path.write_text(json.dumps(document))
    truths = [t for data in (tmp_path / "voc", path) for sample in read_dataset(data).samples for t in sample.truths]
    assert np.allclose([truth.xyxy for truth in truths], [(30, 10, 50, 50)] * 3)


@pytest.mark.parametrize(
    ("change", "cause"), [({"iscrowd": 1}, "marked `iscrowd`"), ({"bbox": [5, 5, 1, 1]}, "too small")]
)
def test_a_class_that_would_not_be_learned_is_named_and_not_counted(change, cause, tmp_path):
    document = json.loads((path := write_coco(tmp_path)).read_text())
    for annotation in document["annotations"][1::2]:
        annotation.update(change)
    path.write_text(json.dumps(document))
    found = checked(path)
    assert found.objects == {"all": {"green": 12, "red": 0}}
    assert f"'red' is not learned: all 12 of its objects in all are {cause}" in found.problems.warnings[-1]


@pytest.mark.parametrize(
    ("replacement", "said"),
    [("red</name><difficult>1</difficult>", "marked `difficult`"), ("green</name>", "not learned: 'red'")],
)
def test_a_class_that_only_validation_counts_is_named(replacement, said, tmp_path):
    roboflow_voc(export := Export(tmp_path))
    for path in export.root.glob("train/*.xml"):
        path.write_text(path.read_text().replace("red</name>", replacement))
    found = checked(export.root)
    assert [counts["red"] for counts in found.objects.values()] == [0, 4]
    assert said in found.problems.warnings[0]


def test_an_export_without_pictures_says_so(tmp_path):
    label_studio_yolo(export := Export(tmp_path))
    for path in export.root.glob("images/*"):
        path.unlink()
    with pytest.raises(InputError, match="Export the data set with its images"):
        checked(export.root)
