"""Where a picture lies in the network's input, and the way back for boxes."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Floats = NDArray[np.float32]
ResizeMode = Literal["stretch", "letterbox", "fit"]


class Size(NamedTuple):
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


@dataclass(frozen=True, slots=True)
class Placement:
    """A `picture` scaled to `inner` on a `canvas`: in its middle, or at its top left."""

    picture: Size
    inner: Size
    canvas: Size
    centred: bool = True

    @property
    def left(self) -> int:
        return (self.canvas.width - self.inner.width) // 2 * self.centred

    @property
    def top(self) -> int:
        return (self.canvas.height - self.inner.height) // 2 * self.centred

    def region_of(self, canvas: Pixels) -> Pixels:
        return canvas[self.top : self.top + self.inner.height, self.left : self.left + self.inner.width]

    def to_picture(self, xyxy: Floats) -> Floats:
        """Map (n, 4) corners from the canvas to the picture, clipped to it."""
        offset = np.array((self.left, self.top) * 2, np.float32)
        limit = np.array(self.picture * 2, np.float32)
        scale = limit / np.array(self.inner * 2, np.float32)
        return np.asarray(((xyxy - offset) * scale).clip(0, limit), np.float32)

    def to_canvas(self, xyxy: Floats) -> Floats:
        scale = np.array(self.inner * 2, np.float32) / np.array(self.picture * 2, np.float32)
        return np.asarray(xyxy * scale + (self.left, self.top) * 2, np.float32)


def place(picture: Size, canvas: Size, mode: ResizeMode, stride: int = 1, pixel_aspect: float = 1.0) -> Placement:
    """Lay a picture on a canvas. `fit` then trims the canvas to the next multiple of `stride`."""
    if mode == "stretch":
        return Placement(picture, canvas, canvas)
    shown_width = picture.width * pixel_aspect
    scale = min(canvas.width / shown_width, canvas.height / picture.height)
    inner = Size(max(1, round(shown_width * scale)), max(1, round(picture.height * scale)))
    if mode == "fit":
        canvas = Size(*(min(full, math.ceil(used / stride) * stride) for used, full in zip(inner, canvas, strict=True)))
    return Placement(picture, inner, canvas)


def pairwise_iou(first: Floats, second: Floats) -> Floats:
    """(n, 4) and (m, 4) corners to (n, m) intersections over unions."""
    return iou(first[:, None], second[None])


def iou(a: Floats, b: Floats) -> Floats:
    """Of (..., 4) corners that broadcast against each other."""
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1)
    union = (a[..., 2:] - a[..., :2]).prod(axis=-1) + (b[..., 2:] - b[..., :2]).prod(axis=-1) - shared
    return np.asarray(shared / np.maximum(union, 1e-9), np.float32)
