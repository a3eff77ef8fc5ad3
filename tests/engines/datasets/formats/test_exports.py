"""Data sets in the shapes that Roboflow, CVAT and Label Studio export."""

import json
import shutil

import numpy as np
import pytest
import yaml

from lookonce import InputError
from lookonce_engines.datasets.layouts import read_dataset
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.splits import read_splits
from support.labelled import (
    HEIGHT,
    NAMES,
    WIDTH,
    all_boxes,
    checked,
    voc_file,
    voc_object,
    write_coco,
    write_voc,
    write_yaml,
)

pytestmark = pytest.mark.quick

CLASSES = "green\nred\n"


class Export:
    """Lays the twelve labelled pictures out anew."""

    def __init__(self, folder):
        self.root = folder / "export"
        self.clean = folder / "clean"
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
                target = self.root / pattern.format(number)
                target.parent.mkdir(parents=True, exist_ok=True)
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


@pytest.fixture
def export(tmp_path):
    return Export(tmp_path)


ALL = range(12)
ROBOFLOW = {"train": ALL[:8], "valid": ALL[8:]}
CVAT = {"Train": ALL[:8], "Validation": ALL[8:]}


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
def test_an_exported_folder_gives_the_same_boxes_and_its_own_splits(lay_out, export):
    lay_out(export)
    found = checked(export.root)
    assert (found.everything.names, all_boxes(found)) == (NAMES, all_boxes(checked(export.clean / "voc")))
    assert found.problems.errors == []
    expected = [True] if lay_out is roboflow_yolo else []
    assert ["no test split" in warning for warning in found.problems.warnings] == expected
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
def test_a_coco_file_finds_its_pictures_whatever_paths_it_has(written, export):
    export.copy(ALL, "images/gate {}.png")
    export.coco("result.json", ALL, written)
    assert all_boxes(checked(export.root / "result.json")) == all_boxes(checked(export.clean / "voc"))


def test_two_paths_are_never_taken_for_one_picture(export):
    export.copy([0], "images/{}.png")
    export.coco("result.json", [0, 1], "/camera{}/0.png")
    assert "but there is only" in checked(export.root).problems.errors[0]


def test_ids_may_have_a_decimal_point(tmp_path):
    path = write_coco(tmp_path)
    clean = all_boxes(checked(path))
    path.write_text(path.read_text().replace('"category_id": 7', '"category_id": 7.0'))
    assert all_boxes(checked(path)) == clean


def test_label_studios_own_class_numbers(export):
    label_studio_yolo(export)
    export.write("notes.json", json.dumps({"categories": [{"id": 0, "name": "green"}, {"id": 2, "name": "red"}]}))
    for path in export.root.glob("labels/*"):
        path.write_text(path.read_text().replace("\n1 ", "\n2 "))
    assert checked(export.root / "classes.txt").objects == {"all": {"green": 12, "1": 0, "red": 12}}


def test_whatever_is_left_out_is_named(export):
    cvat_ultralytics(export)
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
    path = write_coco(tmp_path / "coco")
    document = json.loads(path.read_text())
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
    path = write_coco(tmp_path)
    document = json.loads(path.read_text())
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
def test_a_class_that_only_validation_counts_is_named(replacement, said, export):
    roboflow_voc(export)
    for path in export.root.glob("train/*.xml"):
        path.write_text(path.read_text().replace("red</name>", replacement))
    found = checked(export.root)
    assert [counts["red"] for counts in found.objects.values()] == [0, 4]
    assert said in found.problems.warnings[0]


def test_an_export_without_pictures_says_so(export):
    label_studio_yolo(export)
    for path in export.root.glob("images/*"):
        path.unlink()
    with pytest.raises(InputError, match="Export the data set with its images"):
        checked(export.root)
