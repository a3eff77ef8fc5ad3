"""From a picture to the network's input."""

from typing import cast

import cv2
import numpy as np

from lookonce_engines.geometry import Pixels, Placement
from lookonce_engines.pictures import Picture

_PADDING = 128  # Darknet pads with 0.5


def network_input(picture: Picture, placement: Placement, channels: int) -> Pixels:
    pixels = picture.resized_rgb(placement.inner)
    if channels == 1:
        pixels = cast(Pixels, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))[..., None]
    if placement.inner == placement.canvas:
        return pixels
    canvas = np.full((placement.canvas.height, placement.canvas.width, channels), _PADDING, np.uint8)
    placement.region_of(canvas)[:] = pixels
    return canvas
