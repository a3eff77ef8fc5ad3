"""A flat road as a camera on a pole sees it, with things that move over it at known speeds."""

from typing import NamedTuple

import numpy as np

RECTANGLE = ((-4, 40), (4, 40), (4, 15), (-4, 15))  # metres to the right of the pole, and ahead of it


class RoadCamera(NamedTuple):
    """Projects places on the ground, in metres, as a pinhole camera that is tilted down and turned does."""

    size: tuple[int, int] = (1280, 720)
    height: float = 8
    tilt: float = 18  # degrees
    turn: float = 0
    focal: float = 0.9  # in widths of the picture

    def pixels(self, x, y, z=0.0):
        tilt, turn = np.radians((self.tilt, self.turn))
        right = x * np.cos(turn) - y * np.sin(turn)
        ahead = x * np.sin(turn) + y * np.cos(turn)
        below = self.height - z
        depth = ahead * np.cos(tilt) + below * np.sin(tilt)
        down = below * np.cos(tilt) - ahead * np.sin(tilt)
        return np.divide(self.size, 2) + self.focal * self.size[0] * np.array((right, down)) / depth

    def box(self, x, y, width=2.0, height=1.5):
        """Return the box of an upright board that faces the camera and stands here. It may leave the picture."""
        foot_x, foot_y = self.pixels(x, y)
        tall = foot_y - self.pixels(x, y, height)[1]
        half = tall * width / height / 2
        return np.array((foot_x - half, foot_y - tall, foot_x + half, foot_y))

    def fractions(self, *places):
        return [(self.pixels(*place) / self.size).tolist() for place in places]

    @property
    def ground(self):
        """Return the setting that measures `RECTANGLE`."""
        return {"points": self.fractions(*RECTANGLE), "width": 8, "length": 25}


class Trip(NamedTuple):
    """Describes a steady drive from one place to another."""

    start: tuple[float, float]
    end: tuple[float, float]
    kmh: float

    @property
    def seconds(self):
        return float(np.hypot(*np.subtract(self.end, self.start)) / self.kmh * 3.6)

    def place(self, time):
        return np.add(self.start, np.subtract(self.end, self.start) * time / self.seconds)
