"""What `check-data` and `train` find wrong with pictures and their labels."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

from lookonce import InputError
from lookonce_engines.core.pictures import decoded_size, header_size, read_picture
from lookonce_engines.datasets.checks.inspection import inspect_datasets
from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.problems import Problems
from support.command import lookonce_here, train
from support.labelled import HEIGHT, WIDTH, checked, voc_file, voc_object, write_coco, write_voc, write_yaml


def test_check_data_lists_every_problem_and_train_refuses_them(tmp_path):
    path = write_yaml(tmp_path)
    (tmp_path / "labels/0.txt").write_text("0 .5 .5 .2 .2\n0 48 32 20 20\n\n2 .5 .5 .2 .2\n")
    (tmp_path / "labels/1.txt").write_text("red .5 .5 .2 .2\n")
    (tmp_path / "labels/2.txt").unlink()
    (tmp_path / "images/3.png").write_text("no picture")
    said = lookonce_here("check-data", data=path, sheet=tmp_path / "sheet.jpg", status=2).stdout
    for problem in (
        "0.txt, line 2: the box must be in fractions",
        "0.txt, line 4: the class must be from 0 to 1",
        "1.txt, line 1: expected five numbers",
        "2.png has no label file",
        "3.png cannot be read",
        "Errors: 4. Warnings: 1.",
    ):
        assert problem in said
    assert cv2.imread(str(tmp_path / "sheet.jpg")).std() > 10
    with pytest.raises(InputError, match=r"0\.txt, line 2"):
        train(model="yolov3-tiny", init="none", data=path, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_voc_and_coco_problems_are_located(tmp_path):
    objects = ("<!-- <object>\n-->\n", voc_object("red", 200, 1, 300, 9), voc_object("red", "", 1, 2, 3))
    (write_voc(tmp_path / "voc") / "Annotations/0.xml").write_text(voc_file(*objects))
    problems = checked(tmp_path / "voc").problems
    assert "0.xml, line 4: the box lies outside" in problems.warnings[0]
    assert "0.xml, line 5: an object needs" in problems.errors[0]

    path = write_coco(tmp_path / "coco")
    document = json.loads(path.read_text())
    document["annotations"][0]["bbox"] = [1, 2, 3]
    document["annotations"][4]["category_id"] = 99
    path.write_text(json.dumps(document))
    assert [error.split(", ")[1][:12] for error in checked(path).problems.errors] == ["annotation 1", "annotation 5"]


@pytest.mark.parametrize(
    ("stated", "right", "refused"),
    [((HEIGHT, WIDTH), 60, False), ((WIDTH, HEIGHT), 60, True), ((0, 0), 90, True), ((0, 0), 60, False)],
)
def test_labels_are_of_the_upright_picture(stated, right, refused, tmp_path):
    (write_voc(tmp_path) / "JPEGImages/0.png").unlink()
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn
    Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / "JPEGImages/0.jpg", exif=exif)
    (tmp_path / "Annotations/0.xml").write_text(voc_file(voc_object("red", 11, 21, right, 50), size=stated))
    assert ["EXIF" in error for error in checked(tmp_path).problems.errors] == ([True] if refused else [])


@pytest.mark.parametrize(("stated", "right", "errors"), [((192, 128), 40, 1), ((200, 200), 150, 1), ((1, 1), 40, 0)])
def test_labels_of_a_resized_picture_are_refused(stated, right, errors, tmp_path):
    (write_voc(tmp_path) / "Annotations/0.xml").write_text(voc_file(voc_object("red", 11, 21, right, 50), size=stated))
    problems = checked(tmp_path).problems
    assert (len(problems.errors), len(problems.warnings)) == (errors, 1 - errors)


def test_a_nearly_square_picture_is_not_taken_for_a_resized_one(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((500, 499, 3), np.uint8))
    sample = Sample(tmp_path / "a.png", (Truth(0, (0, 0, 1, 1)),), relative=True)
    problems = Problems()
    (usable,) = inspect_datasets([Dataset(("a",), [sample])], problems, lambda *_: None)
    assert (problems.errors, len(usable.samples[0].truths)) == ([], 1)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_every_way_to_a_pictures_size_agrees(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"a{suffix}"
    Image.new("RGB", (40, 24)).save(path, exif=exif)
    assert header_size(path) == decoded_size(path) == read_picture(path).size
