"""Boxes and labels, drawn the same way on BGR pictures and straight on YUV planes."""

import colorsys
import functools
from collections.abc import Sequence
from typing import Protocol

import cv2

from lookonce.video.yuv import Colours
from lookonce_engines.detections import Detections
from lookonce_engines.geometry import Floats, Pixels, Size
from lookonce_engines.pictures import Picture

Rgb = tuple[int, int, int]
Point = tuple[int, int]

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GOLDEN_RATIO = 0.618034


class Canvas(Protocol):
    size: Size

    def fill(self, left: int, top: int, right: int, bottom: int, colour: Rgb) -> None: ...

    def write(self, text: str, at: Point, scale: float, grey: int) -> None: ...


class BgrCanvas:
    def __init__(self, pixels: Pixels) -> None:
        self.pixels = pixels
        self.size = Size(pixels.shape[1], pixels.shape[0])

    def fill(self, left: int, top: int, right: int, bottom: int, colour: Rgb) -> None:
        self.pixels[top:bottom, left:right] = colour[::-1]

    def write(self, text: str, at: Point, scale: float, grey: int) -> None:
        cv2.putText(self.pixels, text, at, _FONT, scale, (grey,) * 3, _weight(scale), cv2.LINE_AA)


class YuvCanvas:
    """4:2:0 planes."""

    def __init__(self, planes: Sequence[Pixels], colours: Colours) -> None:
        self.planes, self.colours = planes, colours
        self.size = Size(planes[0].shape[1], planes[0].shape[0])

    def fill(self, left: int, top: int, right: int, bottom: int, colour: Rgb) -> None:
        y, u, v = _as_yuv(colour, self.colours)
        self.planes[0][top:bottom, left:right] = y
        self.planes[1][top // 2 : bottom // 2, left // 2 : right // 2] = u
        self.planes[2][top // 2 : bottom // 2, left // 2 : right // 2] = v

    def write(self, text: str, at: Point, scale: float, grey: int) -> None:
        luma = _as_yuv((grey, grey, grey), self.colours)[0]
        cv2.putText(self.planes[0], text, at, _FONT, scale, (luma,), _weight(scale), cv2.LINE_AA)


def annotated(picture: Picture, detections: Detections) -> Pixels:
    canvas = BgrCanvas(picture.bgr().copy())
    draw_detections(canvas, detections, detections.boxes)
    return canvas.pixels


def draw_detections(canvas: Canvas, detections: Detections, xyxy: Floats) -> None:
    """`xyxy` are the detections' boxes in the canvas's pixels."""
    line = 2 * max(1, round(max(canvas.size) / 1100))
    corners = ((xyxy / 2).round().astype(int) * 2).tolist()  # even, so that colour and brightness edges coincide
    colours = [class_colour(index) for index in detections.classes.tolist()]
    for (left, top, right, bottom), colour in zip(corners, colours, strict=True):
        canvas.fill(left, top, right, top + line, colour)
        canvas.fill(left, max(bottom - line, 0), right, bottom, colour)
        canvas.fill(left, top, left + line, bottom, colour)
        canvas.fill(max(right - line, 0), top, right, bottom, colour)
    labels = zip(corners, colours, detections.labels, detections.scores.tolist(), strict=True)
    for (left, top, _, _), colour, label, score in reversed(list(labels)):  # the surest ends up on top
        draw_label(canvas, f"{label} {score:.2f}", (left, top), colour)


def draw_label(canvas: Canvas, text: str, corner: Point, colour: Rgb) -> None:
    """Above and right of `corner`, or as near as fits."""
    scale = max(0.45, max(canvas.size) / 2400)
    width, height = _label_size(text, scale)
    left, top = max(0, min(corner[0], canvas.size.width - width)), max(0, corner[1] - height)
    canvas.fill(left, top, left + width, top + height, colour)
    is_light = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2] > 128
    canvas.write(text, (left + height // 6, top + height * 3 // 4), scale, 0 if is_light else 255)


@functools.cache
def class_colour(index: int) -> Rgb:
    """The same in every frame and run, and far from its neighbours'."""
    red, green, blue = colorsys.hsv_to_rgb((0.3 + index * _GOLDEN_RATIO) % 1, 0.8 - 0.15 * (index // 8 % 2), 1)
    return round(255 * red), round(255 * green), round(255 * blue)


@functools.lru_cache(4096)
def _label_size(text: str, scale: float) -> Size:
    (width, _), _ = cv2.getTextSize(text, _FONT, scale, _weight(scale))
    height = 2 * round(19 * scale)
    return Size((width + height // 3 + 1) // 2 * 2, height)


@functools.cache
def _as_yuv(colour: Rgb, colours: Colours) -> list[int]:
    return [min(255, round(value)) for value in colours.from_rgb @ (*colour, 1)]


def _weight(scale: float) -> int:
    return max(1, round(2 * scale))
