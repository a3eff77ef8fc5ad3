"""Makes footage of moving patches, and a model that has something to learn from the spotter about them."""

import numpy as np

from support.networks import SPOTTER_CFG, spotter_body, write_weights
from support.videos import write_video

RED = (0, 0, 255)
GREEN = (0, 255, 0)
SIZE = (128, 64)


def frame_with(*patches, grey=110):
    """Return a BGR picture with a patch on each of these cells of the spotter, given as (column, row, colour)."""
    picture = np.full((SIZE[1], SIZE[0], 3), grey, np.uint8)
    for column, row, colour in patches:
        picture[8 * row : 8 * row + 8, 8 * column : 8 * column + 8] = colour
    return picture


def write_passing_patches(path, frames=40):
    """Write a video in which two red patches wander about, and return its path."""
    pictures = [frame_with((n % 16, n % 3, RED), (15 - n % 13, 4 + n % 4, RED)) for n in range(frames)]
    return write_video(path, pictures, codec_options={"crf": "5"})


def write_shy_spotter(folder):
    """Write a spotter that sees green patches, but is not quite sure enough of red ones to report them."""
    head_bias = [0, 0, 0, 0, -10, 0, 0]
    head_kernel = np.array([[0, 0]] * 4 + [[8.7, 20], [10, -10], [-10, 10]])
    (folder / "shy.cfg").write_text(SPOTTER_CFG.replace("height=128", "height=64"))
    (folder / "shy.names").write_text("red\ngreen\n")
    return write_weights(folder / "shy.weights", [*spotter_body(), head_bias, head_kernel])
