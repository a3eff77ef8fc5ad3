"""Brings a picture into the size and the channels that a network takes."""

from typing import cast

import cv2

from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.core.pictures import Picture


def in_channels(rgb: Pixels, channels: int) -> Pixels:
    """Return an RGB picture unchanged if `channels` is 3, or in grey as (height, width, 1) if it is 1."""
    if channels == 1:
        return cast(Pixels, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY))[..., None]
    return rgb


def stretched(picture: Picture, size: Size, channels: int) -> Pixels:
    """Return the picture resized to `size`, whatever its aspect ratio, as (height, width, channels)."""
    return in_channels(picture.resized_rgb(size), channels)
