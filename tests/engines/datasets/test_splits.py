"""Which pictures are trained on, and which are validated on."""

import pytest

from lookonce import InputError
from lookonce_engines.datasets.problems import Problems
from lookonce_engines.datasets.splits import read_splits
from support.labelled import (
    LAYOUTS,
    NAMES,
    boxes_of,
    checked,
    write_voc,
    write_yaml,
)

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_boxes_and_holds_pictures_out(layout, tmp_path):
    path = LAYOUTS[layout](tmp_path / "given")
    found = checked(path)
    reference = checked(write_voc(tmp_path / "reference"))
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


def test_no_labels_at_all(tmp_path):
    path = write_yaml(tmp_path)
    (tmp_path / "labels").rename(tmp_path / "elsewhere")
    with pytest.raises(InputError, match="No labels"):
        read_splits(path, None, None, Problems(), 99)
