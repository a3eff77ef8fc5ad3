"""Placing pictures in the network's input, and the boxes that come back."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce_engines.core.geometry import Size, pairwise_iou, place
from lookonce_engines.inference.nms import Selection, suppress

pytestmark = pytest.mark.quick

sizes = st.builds(Size, st.integers(1, 5000), st.integers(1, 5000))
networks = st.builds(Size, *[st.integers(1, 30).map(lambda n: 32 * n)] * 2)
modes = st.sampled_from(["stretch", "letterbox", "fit"])


@pytest.mark.parametrize(
    ("picture", "aspect", "canvas"),
    [
        ((1920, 1080), 1, (416, 256)),
        ((1080, 1920), 1, (256, 416)),
        ((640, 480), 1, (416, 320)),
        ((720, 576), 64 / 45, (416, 256)),
    ],
)
def test_fit_shrinks_the_input_to_the_shown_shape(picture, aspect, canvas):
    assert place(Size(*picture), Size(416, 416), "fit", 32, aspect).canvas == canvas


@given(sizes, networks, modes)
def test_the_picture_lies_inside_a_canvas_that_the_network_can_take(picture, network, mode):
    placement = place(picture, network, mode, 32)
    assert all(
        0 < inner <= side <= full for inner, side, full in zip(placement.inner, placement.canvas, network, strict=True)
    )
    assert placement.canvas.width % 32 == placement.canvas.height % 32 == 0


@given(sizes, networks, modes, st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_boxes_come_back_where_they_were(picture, network, mode, fractions):
    placement = place(picture, network, mode, 32)
    box = np.array([fractions], np.float32) * np.array(picture * 2, np.float32)
    np.testing.assert_allclose(placement.to_picture(placement.to_canvas(box)), box, atol=0.2)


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
