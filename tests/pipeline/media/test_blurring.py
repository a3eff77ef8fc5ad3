"""What is left of a blurred region, and of the rest of the picture."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce.media.blurring import WHOLE_PICTURE, blurred, covered_cells
from lookonce.media.sub_stream import SubStreamPicture
from lookonce.media.yuv import ColourSpace, Orientation, YuvPicture
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.pictures import StillPicture

pytestmark = pytest.mark.quick

UPRIGHT = Orientation()
TOP_LEFT = np.float32([[0.1, 0.1, 0.4, 0.3]])


def noise(width, height, orientation=UPRIGHT):
    random = np.random.default_rng(0)
    shapes = [(height, width), *[(-(-height // 2), -(-width // 2))] * 2]
    planes = tuple(random.integers(0, 256, shape, np.uint8) for shape in shapes)
    return YuvPicture(planes, ColourSpace(), orientation, 1)


def part(pixels, box):
    left, top, right, bottom = (np.multiply(box, pixels.shape[1::-1] * 2)).astype(int)
    return pixels[top:bottom, left:right]


@pytest.mark.parametrize("orientation", [UPRIGHT, Orientation(True, True, False), Orientation(False, True, True)])
def test_every_plane_is_blurred_in_the_upright_region_and_nowhere_else(orientation):
    original = noise(641, 361, orientation)
    before = [plane.copy() for plane in original.planes]
    for plane, stored in zip(blurred(original, lambda _: TOP_LEFT).planes, before, strict=True):
        assert part(plane, TOP_LEFT[0]).std() < 5
        assert np.array_equal(part(plane, (0.42, 0, 1, 1)), part(orientation.upright(stored), (0.42, 0, 1, 1)))
    assert all(map(np.array_equal, original.planes, before)), "the decoder's memory is left alone"


@pytest.mark.parametrize("side", [16, 64, 250, 1000])
def test_nothing_as_fine_as_an_eye_is_left_of_a_face_of_any_size(side):
    """Two faces that differ in a pattern of eight stripes become the same."""
    region = np.float32([[40, 40, 40 + side, 40 + side]]) / (1920, 1080, 1920, 1080)
    stripes = np.arange(side) * 8 // side % 2 * 200
    faces = []
    for pattern in (stripes, 200 - stripes):
        pixels = np.full((1080, 1920, 3), 100, np.uint8)
        pixels[40 : 40 + side, 40 : 40 + side] = pattern[:, None]
        faces.append(part(blurred(StillPicture(pixels), lambda _: region).bgr(), region[0]))
    assert cv2.absdiff(*faces).mean() < 0.15 * 200


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (900, 3), (33, 17)])
def test_a_picture_of_any_size_can_be_blurred(size):
    assert blurred(noise(*size), lambda _: WHOLE_PICTURE).bgr().shape == (size[1], size[0], 3)


def test_every_way_to_a_sub_stream_s_main_picture_is_blurred():
    paired = SubStreamPicture(noise(176, 144), Size(640, 360), 1)
    paired.pair_with(noise(640, 360))
    picture = blurred(paired, lambda _: TOP_LEFT)
    assert picture.sharpest().planes[0].shape == (360, 640)
    for pixels in (picture.bgr(), picture.sharpest().bgr(), picture.resized_rgb(Size(176, 144))):
        assert part(pixels, (0.12, 0.12, 0.38, 0.28)).std(axis=(0, 1)).max() < 25 < part(pixels, (0.5, 0, 1, 1)).std()


@given(st.lists(st.lists(st.floats(-0.5, 1.5, width=32), min_size=4, max_size=4), max_size=6))
def test_the_covered_cells_are_those_that_a_box_touches(corners):
    boxes = np.sort(np.float32(corners).reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    expected = np.zeros((8, 16), bool)
    for left, top, right, bottom in (boxes * (16, 8, 16, 8)).clip(0):
        expected[int(top) : int(np.ceil(bottom)), int(left) : int(np.ceil(right))] = True
    assert np.array_equal(covered_cells(boxes, Size(16, 8)), expected)
