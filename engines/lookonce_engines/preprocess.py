"""From a picture to the network's input."""

from typing import cast

import cv2
import numpy as np

from lookonce_engines.geometry import Pixels, Placement, Size, place
from lookonce_engines.pictures import Picture, StillPicture

PADDING = 128  # Darknet pads with 0.5


def in_channels(rgb: Pixels, channels: int) -> Pixels:
    return cast(Pixels, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))[..., None] if channels == 1 else rgb


def network_input(picture: Picture, placement: Placement, channels: int) -> Pixels:
    pixels = in_channels(picture.resized_rgb(placement.inner), channels)
    if placement.inner == placement.canvas:
        return pixels
    canvas = np.full((placement.canvas.height, placement.canvas.width, channels), PADDING, np.uint8)
    placement.region_of(canvas)[:] = pixels
    return canvas


def centre_crop(picture: Picture, size: Size, channels: int) -> Pixels:
    """A classifier sees the largest centre crop of its own shape, as Darknet's are validated."""
    crop = StillPicture(place(size, picture.size, "letterbox").region_of(picture.bgr()))
    return network_input(crop, place(crop.size, size, "stretch"), channels)
