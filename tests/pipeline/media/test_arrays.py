"""A program's arrays, standing in for decoded frames."""

import cv2
import numpy as np
import pytest

from lookonce.media.arrays import ArrayPicture
from lookonce.media.yuv import BT709, ColourSpace, Orientation, YuvPicture
from lookonce_engines.core.geometry import Size

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("colours", [ColourSpace(), ColourSpace(BT709, full_range=True)], ids=["usual", "other"])
def test_an_array_gives_the_planes_and_thumbnails_of_a_decoded_frame(colours):
    bgr = cv2.resize(np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8), (641, 483))
    picture = ArrayPicture(bgr, colours)
    decoded = YuvPicture(picture.planes, colours, Orientation(), 1)
    np.testing.assert_allclose(decoded.bgr(), bgr, atol=2)
    for size in (Size(80, 60), Size(480, 362)):
        np.testing.assert_allclose(picture.resized_plane(0, size), decoded.resized_plane(0, size), atol=3)
