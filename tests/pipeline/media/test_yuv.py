import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookonce.media.yuv import ColourSpace, Orientation, YuvPicture
from lookonce_engines.core.geometry import Rectangle, Size

pytestmark = pytest.mark.quick

even = st.integers(1, 7).map(lambda half: 2 * half)


@given(st.builds(Orientation, st.booleans(), st.booleans(), st.booleans()), even, even, even, even)
def test_a_crop_shows_the_same_part_of_every_plane_however_the_frame_is_stored(orientation, left, top, width, height):
    random = np.random.default_rng(0)
    planes = tuple(random.integers(0, 256, shape, np.uint8) for shape in ((32, 48), (16, 24), (16, 24)))
    picture = YuvPicture(planes, ColourSpace(), orientation, 1)
    part = Rectangle(left, top, left + width, top + height)
    crop = picture.cropped(part)
    assert crop.size == part.size
    for index, step in enumerate((1, 2, 2)):
        whole = picture.resized_plane(index, Size(*(side // step for side in picture.size)))
        expected = Rectangle(*(side // step for side in part)).region_of(whole)
        np.testing.assert_array_equal(crop.resized_plane(index, Size(width // step, height // step)), expected)


@pytest.mark.parametrize("size", [Size(18, 12), Size(30, 20), Size(45, 30), Size(18, 20), Size(90, 60), Size(180, 120)])
def test_a_plane_is_resized_as_opencv_would_at_any_ratio(size):
    plane = np.random.default_rng(0).integers(0, 256, (60, 90), np.uint8)
    picture = YuvPicture((plane,) * 3, ColourSpace(), Orientation(), 1)
    np.testing.assert_array_equal(picture.resized_plane(0, size), cv2.resize(plane, size))
