"""Selecting objects from the result of a detection."""

import json
import pickle
import sys
from dataclasses import replace

import numpy as np
import pytest

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError, LookonceError

pytestmark = pytest.mark.quick

LABELS = ["person", "car", "person"]
FOUND = Detections(np.ones((3, 4), np.float32), np.float32([0.9, 0.8, 0.7]), np.int32([0, 1, 0]), ("person", "car"))


def test_labels_compared_with_a_name_select_its_objects():
    assert FOUND[FOUND.labels == "person"].labels == ["person", "person"]
    assert FOUND[FOUND.labels != "person"].labels == ["car"]
    assert FOUND[(FOUND.labels == "person") & (FOUND.scores > 0.8)].boxes.shape == (1, 4)
    nothing = FOUND[FOUND.labels == "dog"]
    assert nothing.boxes.shape == nothing[nothing.labels == "person"].boxes.shape == (0, 4)


def test_labels_are_still_a_list():
    assert (FOUND.labels == LABELS) is True and (FOUND.labels != LABELS) is False and "car" in FOUND.labels
    assert (str(FOUND.labels), json.dumps(FOUND.labels)) == (str(LABELS), json.dumps(LABELS))
    assert pickle.loads(pickle.dumps(FOUND.labels)) == LABELS


@pytest.mark.parametrize("index", [True, False, np.True_, None, "person", [[0, 1]], np.zeros((2, 1), int), (..., None)])
def test_an_index_that_would_give_nonsense_is_refused(index):
    with pytest.raises(TypeError, match="Index detections by"):
        FOUND[index]


def test_rows_are_chosen_by_number_slice_or_list():
    assert [len(FOUND[index]) for index in (0, -1, slice(2), [0, 2], [])] == [1, 1, 2, 2, 0]
    assert [row.labels[0] for row in FOUND] == LABELS


def test_plain_lists_and_other_detectors_arrays_become_the_usual_columns():
    found = Detections(np.ones((2, 4), int), np.float64([0.5, 0.25]), np.float32([3, 0]), {3: "bus"})
    assert (found.boxes.dtype, found.scores.dtype, found.classes.dtype) == (np.float32, np.float32, np.int32)
    assert found.labels == ["bus", "0"]
    assert (Detections([1, 2, 3, 4]).scores.tolist(), Detections([], [], []).boxes.shape) == ([1], (0, 4))
    assert Detections([1, 2, 3, 4], None, ["b"], np.array(["a", "b"])).classes.tolist() == [1]
    assert FOUND.with_labels(["car", "van", "van"]).classes.tolist() == [1, 2, 2]
    assert len(FOUND[:0].with_labels([])) == 0


@pytest.mark.parametrize("columns", [[np.ones((2, 6))], [np.ones((2, 4)), [1]], [[[1, 2], [3]]], [[1] * 4, 1, 10**9]])
def test_columns_that_do_not_fit_are_refused(columns):
    with pytest.raises(InputError):
        Detections(*columns)


def test_a_crop_is_never_empty():
    image = np.arange(200, dtype=np.uint8).reshape(10, 20)
    crops = Detections([[1.5, 2, 4.2, 6], [3, 3, 3, 3], [50, 50, 60, 60], [-9, -9, -1, 2]]).crops(image)
    assert [crop.shape for crop in crops] == [(4, 4), (1, 1), (1, 1), (2, 1)] and crops[0][0, 0] == 41
    with pytest.raises(InputError, match="as an array"):
        FOUND.crops("dog.jpg")


@pytest.mark.parametrize("rows", [3, 0])
def test_supervision_and_pandas_get_every_column(rows):
    found = replace(FOUND, tracks=[7, -1, 8])[:rows]
    theirs = found.to_supervision()
    assert (theirs["class_name"].tolist(), theirs.tracker_id.tolist()) == (LABELS[:rows], [7, -1, 8][:rows])
    table = found.to_pandas()
    assert table.equals(Detections.from_supervision(theirs).to_pandas())
    assert list(table) == ["label", "class", "score", "left", "top", "right", "bottom", "track"]
    assert table["track"].dropna().tolist() == [7, 8][:rows]
    theirs.confidence = theirs.class_id = theirs.tracker_id = None
    assert Detections.from_supervision(theirs).labels == LABELS[:rows]


def test_a_library_that_is_missing_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(LookonceError, match="needs the package pandas"):
        FOUND.to_pandas()
