"""From a picture to the network's input."""

import numpy as np

from lookonce_engines.core.geometry import Pixels, Placement, Size, place
from lookonce_engines.core.pictures import Picture, StillPicture
from lookonce_engines.core.pixels import in_channels, stretched
from lookonce_engines.models.contract import PADDING


def network_input(
    picture: Picture, placement: Placement, channels: int, canvas: Pixels | None = None, padding: int = PADDING
) -> Pixels:
    """Written straight into `canvas`, if there is one."""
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
    """A classifier sees the largest centre crop of its own shape, as Darknet's are validated."""
    crop = StillPicture(place(size, picture.size, "letterbox").region_of(picture.bgr()))
    return stretched(crop, size, channels)
