"""Places a picture in the network's input, maps boxes between the two, and measures how boxes overlap."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
AnyPixels = NDArray[Any]  # as a program gives them; OpenCV's type hints do not promise uint8
Floats = NDArray[np.float32]
ResizeMode = Literal["stretch", "letterbox", "fit"]


class Size(NamedTuple):
    """Gives a width and a height in pixels."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


_USUAL_SHAPES = (Size(16, 9), Size(4, 3), Size(3, 4), Size(9, 16))


class Rectangle(NamedTuple):
    """Gives a part of a picture by its corners, in whole pixels."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def size(self) -> Size:
        """Return the width and the height."""
        return Size(self.right - self.left, self.bottom - self.top)

    def region_of(self, pixels: Pixels) -> Pixels:
        """Return a view of this part of `pixels`."""
        return pixels[self.top : self.bottom, self.left : self.right]


@dataclass(frozen=True, slots=True)
class Placement:
    """Says where a picture lies in the network's input, which is called the canvas.

    A picture of size `picture` is scaled to `inner`. Its top left corner lies at the x and y of `corner`, or else the
    picture lies in the middle of the `canvas`.
    """

    picture: Size
    inner: Size
    canvas: Size
    corner: tuple[int, int] | None = None

    @property
    def left(self) -> int:
        """Return the width of the padding to the left of the picture."""
        return self.corner[0] if self.corner else (self.canvas.width - self.inner.width) // 2

    @property
    def top(self) -> int:
        """Return the height of the padding above the picture."""
        return self.corner[1] if self.corner else (self.canvas.height - self.inner.height) // 2

    def region_of(self, canvas: Pixels) -> Pixels:
        """Return a view of the part of `canvas`, the network's input, that the picture covers."""
        return canvas[self.top : self.top + self.inner.height, self.left : self.left + self.inner.width]

    def to_picture(self, xyxy: Floats) -> Floats:
        """Map (n, 4) box corners from the network's input to the picture, and clip them to the picture."""
        offset = np.array((self.left, self.top) * 2, np.float32)
        limit = np.array(self.picture * 2, np.float32)
        scale = limit / np.array(self.inner * 2, np.float32)
        return np.asarray(((xyxy - offset) * scale).clip(0, limit), np.float32)

    def to_canvas(self, xyxy: Floats) -> Floats:
        """Map (n, 4) box corners from the picture to the network's input."""
        scale = np.array(self.inner * 2, np.float32) / np.array(self.picture * 2, np.float32)
        return np.asarray(xyxy * scale + (self.left, self.top) * 2, np.float32)


def place(picture: Size, canvas: Size, mode: ResizeMode, stride: int = 1, pixel_aspect: float = 1.0) -> Placement:
    """Return where a picture lies once it is resized into a network input of the size `canvas`.

    The mode `stretch` fills the canvas. `letterbox` keeps the picture's shape and pads it. `fit` does the same, and
    then trims the canvas to the next multiple of `stride`. `pixel_aspect` is a pixel's width over its height.
    """
    if mode == "stretch":
        return Placement(picture, canvas, canvas)
    shown_width = picture.width * pixel_aspect
    scale = min(canvas.width / shown_width, canvas.height / picture.height)
    inner = Size(max(1, round(shown_width * scale)), max(1, round(picture.height * scale)))
    if mode == "fit":
        width = min(canvas.width, math.ceil(inner.width / stride) * stride)
        height = min(canvas.height, math.ceil(inner.height / stride) * stride)
        canvas = Size(width, height)
    return Placement(picture, inner, canvas)


def in_usual_shape(placement: Placement, largest: Size, stride: int) -> Placement:
    """Return a placement by `fit` with its canvas grown to the smallest that a picture of a usual shape would get.

    `largest` is the canvas that `fit` started from. Pictures of any shapes then share at most five canvases. The
    further padding goes below and to the right, so that the picture keeps its place on the network's grid.
    """
    inner = placement.inner
    canvases = [place(shape, largest, "fit", stride).canvas for shape in _USUAL_SHAPES]
    roomy = [canvas for canvas in canvases if canvas.width >= inner.width and canvas.height >= inner.height]
    canvas = min(roomy, key=math.prod, default=largest)
    return placement if canvas == placement.canvas else replace(placement, canvas=canvas, corner=(0, 0))


def trimmed(placement: Placement, stride: int) -> Placement:
    """Return the placement without the rows and columns of cells, each `stride` pixels wide, that hold only padding.

    The picture keeps its place within the cells, so the network's answers change as little as they can.
    """
    left = placement.left % stride
    top = placement.top % stride
    width = min(placement.canvas.width, math.ceil((left + placement.inner.width) / stride) * stride)
    height = min(placement.canvas.height, math.ceil((top + placement.inner.height) / stride) * stride)
    return replace(placement, canvas=Size(width, height), corner=(left, top))


def pairwise_iou(first: Floats, second: Floats) -> Floats:
    """Return the (n, m) intersections over unions of every pair from (n, 4) and (m, 4) corners."""
    return iou(first[:, None], second[None])


def iou(a: Floats, b: Floats) -> Floats:
    """Return the intersections over unions of two arrays of (..., 4) corners, which broadcast against each other."""
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1)
    union = (a[..., 2:] - a[..., :2]).prod(axis=-1) + (b[..., 2:] - b[..., :2]).prod(axis=-1) - shared
    return np.asarray(shared / np.maximum(union, 1e-9), np.float32)
