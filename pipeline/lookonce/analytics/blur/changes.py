"""Finds where a frame that the network has not examined differs from one that it has, since anyone may be there."""

from typing import cast

import cv2
import numpy as np

from lookonce.media.blurring import covered_cells
from lookonce_engines.core.geometry import Floats, Pixels, Size, place
from lookonce_engines.core.pictures import Picture

_LARGEST_THUMBNAIL = Size(160, 160)
_SAMPLES_ACROSS = 3  # a thumbnail's pixel; their mean is clear of a sensor's noise
_LEAST_CHANGE = 10  # levels of red, green or blue
_REACH = np.ones((5, 5), np.uint8)  # joins the parts of an object, some of which have the colour of the ground


def thumbnail_of(picture: Picture) -> Pixels:
    """Return a small RGB copy of the picture, for `changed_regions`."""
    size = place(picture.size, _LARGEST_THUMBNAIL, "fit").inner
    samples = picture.resized_rgb(Size(_SAMPLES_ACROSS * size.width, _SAMPLES_ACROSS * size.height))
    return cast(Pixels, cv2.resize(samples, size, interpolation=cv2.INTER_AREA))


def changed_regions(picture: Picture, thumbnail: Pixels, within: Floats) -> Floats:
    """Return a box around each part of the picture that differs from the thumbnail, and lies `within` some box.

    All boxes are in shares of the picture's width and height.
    """
    grid = Size(*thumbnail.shape[1::-1])
    own = cv2.resize(thumbnail_of(picture), grid)  # a camera's two streams may differ in shape
    is_same = cv2.inRange(cv2.absdiff(own, thumbnail), (0,) * 3, (_LEAST_CHANGE,) * 3)
    has_changed = (is_same == 0) & covered_cells(within, grid)
    outlines, _ = cv2.findContours(
        cv2.dilate(has_changed.view(np.uint8), _REACH), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    boxes = np.array([cv2.boundingRect(outline) for outline in outlines], np.float32).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return np.asarray(boxes / (grid * 2), np.float32)
