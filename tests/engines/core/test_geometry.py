"""Placing pictures in the network's input, and the boxes that come back."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce_engines.core.geometry import Size, in_usual_shape, place, trimmed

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


@given(st.lists(sizes, min_size=20, max_size=20), networks)
def test_photos_share_five_canvases_and_keep_their_scale(photos, network):
    fitted = [place(photo, network, "fit", 32) for photo in photos]
    padded = [in_usual_shape(placement, network, 32) for placement in fitted]
    assert len({placement.canvas for placement in padded}) <= 5
    for before, after in zip(fitted, padded, strict=True):
        assert after.inner == before.inner and after.left >= 0 and after.top >= 0


@given(sizes, networks, modes, st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_boxes_come_back_where_they_were(picture, network, mode, fractions):
    placement = place(picture, network, mode, 32)
    box = np.array([fractions], np.float32) * np.array(picture * 2, np.float32)
    np.testing.assert_allclose(placement.to_picture(placement.to_canvas(box)), box, atol=0.2)


@given(sizes, networks)
def test_trimming_keeps_the_picture_whole_and_in_its_place_within_the_cells(picture, network):
    whole = place(picture, network, "letterbox")
    small = trimmed(whole, 32)
    assert (small.left % 32, small.top % 32, small.inner) == (whole.left % 32, whole.top % 32, whole.inner)
    for start, inner, side in zip((small.left, small.top), small.inner, small.canvas, strict=True):
        assert side % 32 == 0 and start < 32 and 0 <= side - start - inner < 32
