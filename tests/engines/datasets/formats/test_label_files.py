"""Label files as people really have them."""

import pytest

from lookonce_engines.datasets.problems import Problems
from lookonce_engines.inference.nms import class_numbers
from support.labelled import (
    LAYOUTS,
    NAMES,
    boxes_of,
    checked,
    voc_file,
    voc_object,
    write_voc,
    write_yaml,
)

pytestmark = pytest.mark.quick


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


def test_class_folders_may_be_links(tmp_path):
    (tmp_path / "kinds/train").mkdir(parents=True)
    (tmp_path / "kinds/train/patches").symlink_to(write_voc(tmp_path / "voc") / "JPEGImages")
    assert checked(tmp_path / "kinds").objects == {"train": {"patches": 12}}


@pytest.mark.parametrize("layout", ["yaml", "darknet", "coco"])
def test_a_set_from_windows_is_read_whatever_the_letter_case_of_its_files(tmp_path, layout):
    data = LAYOUTS[layout](tmp_path)
    clean = checked(data)
    for path in [*tmp_path.glob("images/*"), *tmp_path.glob("labels/*"), *tmp_path.glob("*s/")]:
        path.rename(path.with_name(path.name.upper()))
    assert checked(data).objects == clean.objects


def test_a_label_file_in_another_case_goes_to_its_picture_unless_that_has_a_namesake(tmp_path):
    data = LAYOUTS["yaml"](tmp_path)
    for old, new in {
        "0.png": "IMG.png",
        "0.txt": "img.txt",
        "1.png": "a.png",
        "1.txt": "a.txt",
        "2.png": "A.png",
    }.items():
        path = next(tmp_path.glob(f"*/{old}"))
        path.rename(path.with_name(new))
    counts = {s.picture.name: len(s.truths) for s in checked(data).everything.samples}
    assert (counts["IMG.png"], counts["a.png"], counts["A.png"]) == (2, 2, 0)


def test_an_accent_is_one_class_however_it_is_stored(tmp_path):
    data = LAYOUTS["voc"](tmp_path)
    for number, path in enumerate(data.glob("Annotations/*")):
        path.write_text(path.read_text().replace("red", "ros\u00e9" if number % 2 else "rose\u0301"), "utf-8")
    found = checked(data)
    assert found.objects["all"] == {"green": 12, "ros\u00e9": 12}
    assert class_numbers(["ROSE\u0301"], found.everything.names) == (1,)
