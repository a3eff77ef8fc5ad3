"""Every kind of row in a YOLO label file."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce_engines.datasets.formats.yolo_rows import RowReader
from lookonce_engines.datasets.problems import Problems
from support.labelled import (
    all_boxes,
    checked,
    write_yaml,
)

pytestmark = pytest.mark.quick


def read_rows(folder, text, keypoint_values=None):
    path = folder / "a.txt"
    path.write_text(text)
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
    clean = all_boxes(checked(path))
    description = path.read_text()
    for labels in tmp_path.glob("labels/*"):
        rows = map(str.split, labels.read_text().splitlines())
        labels.write_text("".join(" ".join(row + row[1:3] * 3) + "\n" for row in rows))
    assert "kpt_shape" in checked(path).problems.errors[0]
    path.write_text(description + "kpt_shape: [3, 2]\n")
    found = checked(path)
    assert (all_boxes(found), found.problems) == (clean, Problems())
    path.write_text(description + "kpt_shape: []\n")
    assert not checked(path).problems.errors


@given(st.lists(st.tuples(*[st.integers(1, 999).map(lambda n: n / 1000)] * 2), min_size=3, max_size=12))
def test_any_polygon_gives_its_bounds(tmp_path_factory, points):
    found, problems = read_rows(tmp_path_factory.getbasetemp(), " ".join(map(str, (0, *np.ravel(points)))))
    assert (found, problems.errors) == ([(*np.min(points, axis=0), *np.max(points, axis=0))], [])
