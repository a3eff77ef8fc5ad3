"""Turns a picture into the network's input."""

import numpy as np

from lookonce_engines.core.geometry import Pixels, Placement, Size, place
from lookonce_engines.core.pictures import Picture, StillPicture
from lookonce_engines.core.pixels import in_channels, stretched
from lookonce_engines.models.contract import PADDING


def network_input(
    picture: Picture, placement: Placement, channels: int, canvas: Pixels | None = None, padding: int = PADDING
) -> Pixels:
    """Return the picture resized and padded as `placement` says, as (height, width, channels) in RGB or grey.

    If a `canvas` is given, the result is written straight into it.
    """
    if canvas is None:
        canvas = np.empty((placement.canvas.height, placement.canvas.width, channels), np.uint8)
    if placement.inner != placement.canvas:
        canvas.fill(padding)
    region = placement.region_of(canvas)
    if channels == 3:
        picture.resized_rgb(placement.inner, region)
    else:
        region[:] = in_channels(picture.resized_rgb(placement.inner), channels)
    return canvas


def centre_crop(picture: Picture, size: Size, channels: int) -> Pixels:
    """Return a classifier's input: the picture's largest centre crop with the shape of `size`, resized to `size`.

    Darknet crops in the same way for validation.
    """
    crop = StillPicture(place(size, picture.size, "letterbox").region_of(picture.bgr()))
    return stretched(crop, size, channels)
