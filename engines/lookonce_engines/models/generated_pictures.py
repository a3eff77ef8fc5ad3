"""Generates pictures for calibration and checks, so that int8 needs no data and never depends on the feed."""

import cv2
import numpy as np

from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.core.pictures import StillPicture
from lookonce_engines.core.pixels import stretched

CALIBRATION_SEEDS = range(16)
CHECK_SEEDS = range(100, 112)  # other pictures than those of the calibration, so that the check is fair
_SHAPES = 1500


def generated_inputs(size: Size, channels: int, seeds: range) -> list[Pixels]:
    """Return one network input of (height, width, channels) for each seed. A seed always gives the same picture."""
    return [stretched(StillPicture(dead_leaves(size, seed)), size, channels) for seed in seeds]


def dead_leaves(size: Size, seed: int) -> Pixels:
    """Return a picture of overlapping discs and rectangles, whose sizes follow a power law.

    This is the "dead leaves" model of images, which has the edge statistics of photographs.
    """
    random = np.random.default_rng(seed)
    picture = np.full((size.height, size.width, 3), random.integers(0, 256, 3), np.uint8)
    smallest = max(size) / 100
    largest = max(size) / 2.5
    radii = 1 / random.uniform(1 / largest, 1 / smallest, _SHAPES)
    centres = random.uniform(0, 1, (_SHAPES, 2)) * size
    greys = random.uniform(0, 255, (_SHAPES, 1))
    saturation = random.uniform(0.2, 1)
    colours = greys + saturation * (random.uniform(0, 255, (_SHAPES, 3)) - greys)
    for (x, y), radius, colour in zip(centres.tolist(), radii.tolist(), colours.tolist(), strict=True):
        if random.random() < 0.5:
            cv2.circle(picture, (round(x), round(y)), round(radius), colour, cv2.FILLED, cv2.LINE_AA)
        else:
            sides = (2 * radius, 2 * radius * random.uniform(0.2, 1))
            angles = (0, 90, random.uniform(0, 180))  # most edges in photographs are level or upright
            corners = cv2.boxPoints(((x, y), sides, angles[random.integers(3)]))
            cv2.fillConvexPoly(picture, corners.astype(np.int32), colour, cv2.LINE_AA)
    return picture
