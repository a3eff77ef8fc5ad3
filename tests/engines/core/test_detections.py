"""Selecting objects from the result of a detection."""

import json
import pickle

import numpy as np
import pytest

from lookonce_engines.core.detections import Detections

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
