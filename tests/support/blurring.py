"""Scenes with a fine pattern, which a blur wipes out, and ways to see whether it is still there."""

import cv2
import numpy as np

RED_SIZE = (60, 60)


def patterned_scene(red_at=None, width=320, height=240):
    """Return a chequered grey BGR picture with a green patch, and a chequered red one if its corner is given."""
    picture = np.full((240, 320, 3), 110, np.uint8)
    if red_at:
        left, top = red_at
        picture[top : top + RED_SIZE[1], left : left + RED_SIZE[0]] = (0, 0, 255)
    rows, columns = np.indices((240, 320)) // 4
    is_dark = (rows + columns) % 2 == 1
    picture[is_dark] = picture[is_dark] * 0.7
    picture[210:, 280:] = (0, 255, 0)
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)


def walk(frames, start=0, **size):
    """Return the frames of a red patch that comes at frame `start`, and then moves to the right.

    It steps from one of the spotter's cells to the next, since that network misses a cell that is only partly red.
    """
    corners = [(20 * (index // 4), 60) if index >= start else None for index in range(frames)]
    return [patterned_scene(corner, **size) for corner in corners]


def shows_red(bgr):
    """Say whether any part of the red patch still has its pattern."""
    bgr = cv2.resize(bgr, (320, 240), interpolation=cv2.INTER_AREA)
    is_red = cv2.inRange(bgr, (0, 0, 150), (50, 50, 255))
    return bool(_has_pattern(bgr)[cv2.erode(is_red, np.ones((5, 5))) > 0].any())


def shows_ground(bgr):
    """Say whether the bottom left corner, far from every patch, still has its pattern."""
    return bool(_has_pattern(cv2.resize(bgr, (320, 240), interpolation=cv2.INTER_AREA))[215:235, 5:25].all())


def _has_pattern(bgr):
    """Say for each pixel whether the red around it alternates as in the pattern, which no slope or edge does."""
    red = bgr[..., 2]
    left, right, above, below = (np.roll(red, shift, axis) for axis in (1, 0) for shift in (4, -4))
    brighter = cv2.subtract(red, np.max((left, right, above, below), axis=0))
    darker = cv2.subtract(np.min((left, right, above, below), axis=0), red)
    return cv2.medianBlur(np.maximum(brighter, darker), 7) > 8
