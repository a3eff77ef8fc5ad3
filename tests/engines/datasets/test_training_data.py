"""Labels as people really have them, and what `check-data` and `anchors` say about them."""

import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lookonce import InputError
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import decoded_size, header_size, read_picture
from lookonce_engines.datasets.anchors import cluster, mean_iou
from lookonce_engines.datasets.checks.inspection import inspect_datasets
from lookonce_engines.datasets.checks.survey import survey
from lookonce_engines.datasets.dataset import Dataset, Sample, Truth
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.splits import read_splits
from lookonce_engines.inference.nms import class_numbers
from lookonce_engines.training.feeding.augmentation import Augmentation, augment
from support.command import lookonce, train
from support.labelled import HEIGHT, LAYOUTS, NAMES, WIDTH, voc_file, voc_object, write_coco, write_voc, write_yaml


def checked(path):
    return survey(path, None, lambda *_: None)


def boxes_of(found, number=0):
    sample = next(sample for sample in found.everything.samples if sample.picture.stem == str(number))
    return [(truth.class_index, *np.round(truth.xyxy, 3).tolist()) for truth in sample.truths_in(sample.stated_size)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_boxes_and_holds_pictures_out(layout, tmp_path):
    path = LAYOUTS[layout](tmp_path / "given")
    found, reference = checked(path), checked(write_voc(tmp_path / "reference"))
    assert (found.everything.names, found.problems.errors) == (NAMES, [])
    assert [boxes_of(found, n) for n in range(12)] == [boxes_of(reference, n) for n in range(12)]
    training, validation = ({s.picture for s in data.samples} for data in read_splits(path, None, None, Problems(), 99))
    assert (len(training), len(validation), training & validation) == (11, 1, set())


@pytest.mark.parametrize(
    ("lists", "split", "trained", "validated"),
    [
        ({"train": "0 1 2", "val": "3 4", "trainval": "0 1 2 3 4", "test": "5"}, None, 3, 2),
        ({"train": "0 1 2", "val": "3 4", "trainval": "0 1 2 3 4", "test": "5"}, "trainval", 4, 1),
        ({"train": "0 1 2", "val": "2 3"}, None, 3, 1),
        ({"test": "5 6"}, None, 9, 1),
        ({"val": "3 4", "test": "5"}, None, 9, 2),
    ],
)
def test_no_picture_both_trains_and_validates_and_the_test_split_does_neither(
    lists, split, trained, validated, tmp_path
):
    (write_voc(tmp_path) / "ImageSets/Main").mkdir(parents=True)
    for name, stems in lists.items():
        (tmp_path / f"ImageSets/Main/{name}.txt").write_text("\n".join(stems.split()))
    first, second = (
        {s.picture.stem for s in data.samples} for data in read_splits(tmp_path, split, None, Problems(), 99)
    )
    assert (len(first), len(second)) == (trained, validated)
    assert not first & second
    assert "5" not in first | second


def test_xml_files_may_lie_beside_pictures_whose_names_repeat(tmp_path):
    reference = checked(write_voc(tmp_path / "voc", 3))
    for number, folder in enumerate(("train/gate", "train/yard", "valid")):
        (tmp_path / "loose" / folder).mkdir(parents=True)
        for path in tmp_path.glob(f"voc/*/{number}.*"):
            path.rename(tmp_path / "loose" / folder / f"frame{path.suffix}")
    found = checked(tmp_path / "loose")
    assert (found.pictures, found.problems) == ({"train": 2, "valid": 1}, Problems())
    assert [s.truths for s in found.everything.samples] == [s.truths for s in reference.everything.samples]
    (tmp_path / "loose/train/gate/frame.png").rename(tmp_path / "loose/train/frame.png")
    assert "its picture is not clear" in checked(tmp_path / "loose").problems.errors[0]


PART = "<part><name>hand</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></part>"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (voc_file(voc_object("red", 11, 21, 40, 50), size=(0, 0)), [(1, 10, 20, 40, 50)]),
        (voc_file(voc_object("red", 11.5, 21.25, 40.5, 50)), [(1, 10.5, 20.25, 40.5, 50)]),
        (voc_file(voc_object(" red\n", 40, 50, 11, 21)), [(1, 10, 20, 40, 50)]),
        (voc_file(voc_object("red", 11, 21, 40, 50, PART)), [(1, 10, 20, 40, 50)]),
        (voc_file(), []),
    ],
    ids=["size 0x0", "fractions", "swapped corners", "parts", "no objects"],
)
def test_voc_files_from_the_field(text, expected, tmp_path):
    (write_voc(tmp_path) / "Annotations/0.xml").write_text(text)
    found = checked(tmp_path)
    assert (boxes_of(found), found.problems, found.everything.names) == (expected, Problems(), NAMES)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"1 0.5 0.5 0.5 1.0004\n", [(1, 24, 0, 72, 64)]),
        (b"\xef\xbb\xbf1 0.5 0.5 0.5 1\r\n\r\n", [(1, 24, 0, 72, 64)]),
        (b"1 0.5 0.5 0.5 1\n1 0.5 0.5 0.5 1", [(1, 24, 0, 72, 64)]),
        (b"1 0.5 0.5 0 0.5\n0 1.0 1.0 0.5 0.5", [(0, 72, 48, 96, 64)]),
        (b"", []),
    ],
    ids=["past the border", "BOM and CRLF", "duplicates", "no width, and a centre at 1", "empty"],
)
def test_yolo_files_from_the_field(content, expected, tmp_path):
    path = write_yaml(tmp_path)
    (tmp_path / "labels/0.txt").write_bytes(content)
    found = checked(path)
    assert (boxes_of(found), found.problems.errors) == (expected, [])


def test_check_data_lists_every_problem_and_train_refuses_them(tmp_path):
    path = write_yaml(tmp_path)
    (tmp_path / "labels/0.txt").write_text("0 .5 .5 .2 .2\n0 48 32 20 20\n\n2 .5 .5 .2 .2\n")
    (tmp_path / "labels/1.txt").write_text("red .5 .5 .2 .2\n")
    (tmp_path / "labels/2.txt").unlink()
    (tmp_path / "images/3.png").write_text("no picture")
    said = lookonce("check-data", data=path, sheet=tmp_path / "sheet.jpg", status=2).stdout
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


def test_no_labels_at_all(tmp_path):
    path = write_yaml(tmp_path)
    (tmp_path / "labels").rename(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="No labels"):
        read_splits(path, None, None, Problems(), 99)


def test_voc_and_coco_problems_are_located(tmp_path):
    objects = ("<!-- <object>\n-->\n", voc_object("red", 200, 1, 300, 9), voc_object("red", "", 1, 2, 3))
    (write_voc(tmp_path / "voc") / "Annotations/0.xml").write_text(voc_file(*objects))
    problems = checked(tmp_path / "voc").problems
    assert "0.xml, line 4: the box lies outside" in problems.warnings[0]
    assert "0.xml, line 5: an object needs" in problems.errors[0]

    document = json.loads((path := write_coco(tmp_path / "coco")).read_text())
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
    assert ["EXIF" in error for error in checked(tmp_path).problems.errors] == [True] * refused


@pytest.mark.parametrize(("stated", "right", "errors"), [((192, 128), 40, 1), ((200, 200), 150, 1), ((1, 1), 40, 0)])
def test_labels_of_a_resized_picture_are_refused(stated, right, errors, tmp_path):
    (write_voc(tmp_path) / "Annotations/0.xml").write_text(voc_file(voc_object("red", 11, 21, right, 50), size=stated))
    problems = checked(tmp_path).problems
    assert (len(problems.errors), len(problems.warnings)) == (errors, 1 - errors)


def test_class_folders_may_be_links(tmp_path):
    (tmp_path / "kinds/train").mkdir(parents=True)
    (tmp_path / "kinds/train/patches").symlink_to(write_voc(tmp_path / "voc") / "JPEGImages")
    assert checked(tmp_path / "kinds").objects == {"train": {"patches": 12}}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    return checked(write_voc(tmp_path_factory.mktemp("voc"))).everything.samples


@given(seed=st.integers(0, 2**32), count=st.sampled_from((1, 4)), keep_aspect=st.booleans())
def test_augmented_boxes_stay_on_their_objects(samples, seed, count, keep_aspect):
    how = Augmentation(zoom=1.6, shift=0.3, flip=0.5, hue=0.02, colour=1.2, keep_aspect=keep_aspect)
    rgb, boxes = augment(samples[:count], Size(160, 128), how, np.random.default_rng(seed))
    redness = rgb[..., 0].astype(int) - rgb[..., 1]
    for class_index, *corners in boxes:
        coloured = (redness if class_index else -redness) > 60
        (x1, y1), (x2, y2) = np.ceil(corners[:2]).astype(int), np.floor(corners[2:]).astype(int)
        assert coloured[y1:y2, x1:x2].all()
        if count == 1:
            ys, xs = coloured.nonzero()
            assert np.allclose(corners, (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1), atol=1.5)


def test_clustering_finds_planted_shapes_and_copes_with_too_few():
    planted = np.array([(10, 30), (80, 20), (200, 210)], np.float32)
    sizes = planted.repeat(100, axis=0) * np.random.default_rng(0).uniform(0.9, 1.1, (300, 2)).astype(np.float32)
    assert np.allclose(cluster(sizes, 3), planted, rtol=0.03)
    assert mean_iou(planted[:1], cluster(planted[:1], 6)) == pytest.approx(1)
    assert mean_iou(np.float32([(10, 20), (20, 20)]), np.float32([(20, 10)])) == pytest.approx((1 / 3 + 1 / 2) / 2)


def test_the_anchors_command(data, tmp_path):
    report = json.loads(lookonce("anchors", data=data / "bccd", k=3, plot=tmp_path / "anchors.png", json=True).stdout)
    by_count = list(report["mean_iou_by_k"].values())
    assert by_count[0] < report["mean_iou"] == by_count[2] < by_count[14]
    assert len(report["anchors"]) == 3
    assert cv2.imread(str(tmp_path / "anchors.png")).std() > 10


def test_a_nearly_square_picture_is_not_taken_for_a_resized_one(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.zeros((500, 499, 3), np.uint8))
    sample, problems = Sample(tmp_path / "a.png", (Truth(0, (0, 0, 1, 1)),), relative=True), Problems()
    (checked,) = inspect_datasets([Dataset(("a",), [sample])], problems, lambda *_: None)
    assert (problems.errors, len(checked.samples[0].truths)) == ([], 1)


@pytest.mark.parametrize("layout", ["yaml", "darknet", "coco"])
def test_a_set_from_windows_is_read_whatever_the_letter_case_of_its_files(tmp_path, layout):
    data = LAYOUTS[layout](tmp_path)
    clean = survey(data, None, lambda *_: None)
    for path in [*tmp_path.glob("images/*"), *tmp_path.glob("labels/*"), *tmp_path.glob("*s/")]:
        path.rename(path.with_name(path.name.upper()))
    assert survey(data, None, lambda *_: None).objects == clean.objects


def test_a_label_file_in_another_case_goes_to_its_picture_unless_that_has_a_namesake(tmp_path):
    data = LAYOUTS["yaml"](tmp_path)
    for old, new in {
        "0.png": "IMG.png",
        "0.txt": "img.txt",
        "1.png": "a.png",
        "1.txt": "a.txt",
        "2.png": "A.png",
    }.items():
        (path := next(tmp_path.glob(f"*/{old}"))).rename(path.with_name(new))
    counts = {s.picture.name: len(s.truths) for s in survey(data, None, lambda *_: None).everything.samples}
    assert (counts["IMG.png"], counts["a.png"], counts["A.png"]) == (2, 2, 0)


def test_an_accent_is_one_class_however_it_is_stored(tmp_path):
    data = LAYOUTS["voc"](tmp_path)
    for number, path in enumerate(data.glob("Annotations/*")):
        path.write_text(path.read_text().replace("red", "ros\u00e9" if number % 2 else "rose\u0301"), "utf-8")
    found = survey(data, None, lambda *_: None)
    assert found.objects["all"] == {"green": 12, "ros\u00e9": 12}
    assert class_numbers(["ROSE\u0301"], found.everything.names) == (1,)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_every_way_to_a_pictures_size_agrees(tmp_path, suffix, orientation):
    (exif := Image.Exif())[0x0112] = orientation
    Image.new("RGB", (40, 24)).save(path := tmp_path / f"a{suffix}", exif=exif)
    assert header_size(path) == decoded_size(path) == read_picture(path).size
