"""Non-maximum suppression, and the clipping of the boxes that it keeps."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce_engines.core.geometry import Size, pairwise_iou, place
from lookonce_engines.inference.nms import Selection, suppress

pytestmark = pytest.mark.quick


@given(st.integers(0, 10_000), st.integers(0, 60), st.floats(0.1, 0.9))
def test_nms_is_the_textbook_loop(seed, count, limit):
    random = np.random.default_rng(seed)
    corners = random.uniform(-150, 50, (count, 2))
    boxes = np.hstack((corners, corners + random.uniform(1, 150, (count, 2)))).astype(np.float32)
    scores = random.uniform(0.1, 1, count).astype(np.float32)
    classes = random.integers(0, 3, count).astype(np.float32)
    overlap = pairwise_iou(boxes, boxes)
    kept = []
    for row in np.argsort(-scores):
        if all(overlap[row, other] <= limit or classes[row] != classes[other] for other in kept):
            kept.append(row)
    assert suppress(boxes, scores, classes, limit).tolist() == kept


def test_a_weak_box_that_ends_in_the_padding_is_kept_and_clipped():
    placement = place(Size(832, 468), Size(416, 416), "letterbox")
    bottom = placement.top + placement.inner.height
    rows = np.array([[10, 200, 50, bottom + 0.4, 0.3, 0], [10, bottom + 5, 50, bottom + 40, 0.9, 0]], np.float32)
    found = Selection(("thing",), conf=0.25, iou=0.45)(rows, placement)
    assert found.boxes.tolist() == [[20, 2 * (200 - placement.top), 100, 468]]
