"""A flat road as a camera on a pole sees it, with things that move over it at known speeds."""

from typing import NamedTuple

import cv2
import numpy as np
import onnx
from onnx import numpy_helper, parser

RECTANGLE = ((-4, 40), (4, 40), (4, 15), (-4, 15))  # metres to the right of the pole, and ahead of it
PAUSE_SECONDS = 1.5  # between two trips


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


def road_frames(camera, trips, sprite, rate, width=2.0):
    """Yield BGR frames in which an upright `sprite`, so many metres wide, makes the trips one after the other."""
    road = np.full((*camera.size[::-1], 3), 110, np.uint8)
    rows, columns = sprite.shape[:2]
    for trip in trips:
        for time in np.arange(0, trip.seconds, 1 / rate):
            left, top, right, _ = camera.box(*trip.place(time), width, width * rows / columns)
            scale = (right - left) / columns
            placing = np.array([[scale, 0, left], [0, scale, top]])
            yield cv2.warpAffine(sprite, placing, camera.size, road.copy(), borderMode=cv2.BORDER_TRANSPARENT)
        yield from [road] * round(PAUSE_SECONDS * rate)


def trip_at(trips, time):
    """Return the trip that `road_frames` shows at about this time."""
    ends = np.cumsum([trip.seconds + PAUSE_SECONDS for trip in trips])
    return trips[np.searchsorted(ends - PAUSE_SECONDS / 2, time)]


def write_red_finder(path, size):
    """Write a network that puts one tight box round all the red of a picture of this size. Return its keywords."""
    width, height = size
    graph = f"""<ir_version: 7, opset_import: ["" : 13]>
    g (float[1, 3, {height}, {width}] images) => (float[1, 6, 8] out) {{
        redness = Conv (images, kernel, bias)
        red = Sigmoid (redness)
        columns = ReduceMax <axes = [2], keepdims = 0> (red)
        rows = ReduceMax <axes = [3], keepdims = 0> (red)
        xs = MatMul (columns, x_moments)
        ys = MatMul (rows, y_moments)
        x_sum, w = Split <axis = 2> (xs)
        y_sum, h = Split <axis = 2> (ys)
        some_w = Add (w, tiny)
        some_h = Add (h, tiny)
        x = Div (x_sum, some_w)
        y = Div (y_sum, some_h)
        score = ReduceMax <axes = [2]> (columns)
        row = Concat <axis = 1> (x, y, w, h, score, score)
        out = Mul (row, first_only)
    }}"""
    first_only = np.ones((6, 8))
    first_only[4:] = 0.001
    first_only[4, 0] = 0.9
    constants = {
        "kernel": np.reshape([40, -40, 0], (1, 3, 1, 1)),
        "bias": [-18],
        "x_moments": np.column_stack((np.arange(width) + 0.5, np.ones(width))),
        "y_moments": np.column_stack((np.arange(height) + 0.5, np.ones(height))),
        "tiny": [1e-6],
        "first_only": first_only,
    }
    model = parser.parse_model(graph)
    model.graph.initializer.extend(
        numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()
    )
    onnx.helper.set_model_props(model, {"names": "{0: 'car', 1: 'bus'}"})
    onnx.save(model, path)
    return {"model": path, "layout": "yolov8", "precision": "fp32"}
