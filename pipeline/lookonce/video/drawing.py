"""Boxes, labels and strokes, drawn the same way on BGR pictures and straight on YUV planes."""

import colorsys
import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce.video.frames import Overlay, Rgb
from lookonce.video.yuv import Colours
from lookonce_engines.detections import NO_TRACK, Detections
from lookonce_engines.geometry import Floats, Pixels, Placement, Size, place
from lookonce_engines.pictures import Picture

Point = tuple[int, int]

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GOLDEN_RATIO = 0.618034


class Canvas(Protocol):
    size: Size

    def fill(self, left: int, top: int, right: int, bottom: int, colour: Rgb) -> None: ...

    def write(self, text: str, at: Point, scale: float, grey: int) -> None: ...

    def trace(self, points: NDArray[np.int32], is_closed: bool, colour: Rgb, width: int) -> None: ...


class BgrCanvas:
    def __init__(self, pixels: Pixels) -> None:
        self.pixels = pixels
        self.size = Size(pixels.shape[1], pixels.shape[0])

    def fill(self, left: int, top: int, right: int, bottom: int, colour: Rgb) -> None:
        self.pixels[top:bottom, left:right] = colour[::-1]

    def write(self, text: str, at: Point, scale: float, grey: int) -> None:
        cv2.putText(self.pixels, text, at, _FONT, scale, (grey,) * 3, _weight(scale), cv2.LINE_AA)

    def trace(self, points: NDArray[np.int32], is_closed: bool, colour: Rgb, width: int) -> None:
        cv2.polylines(self.pixels, [points], is_closed, colour[::-1], width)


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

    def trace(self, points: NDArray[np.int32], is_closed: bool, colour: Rgb, width: int) -> None:
        for plane, value, halvings in zip(self.planes, _as_yuv(colour, self.colours), (0, 1, 1), strict=True):
            cv2.polylines(plane, [points], is_closed, (value,), max(2, width >> halvings), shift=halvings)


def annotated(picture: Picture, overlay: Overlay, within: Size | None = None) -> Pixels:
    """BGR, at the picture's own size or fitted `within` another."""
    if within:
        size = place(picture.size, within, "fit", pixel_aspect=picture.pixel_aspect).inner
        canvas = BgrCanvas(cast(Pixels, cv2.cvtColor(picture.resized_rgb(size), cv2.COLOR_RGB2BGR)))
    else:
        canvas = BgrCanvas(picture.bgr().copy())
    draw(canvas, overlay, Placement(picture.size, canvas.size, canvas.size))
    return canvas.pixels


def as_jpeg(bgr: Pixels, quality: int = 85) -> bytes:
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def draw(canvas: Canvas, overlay: Overlay, placement: Placement) -> None:
    placement, line = replace(placement, picture=overlay.size), 2 * max(1, round(max(canvas.size) / 1100))
    for stroke in overlay.strokes:
        points = placement.to_canvas(np.tile(stroke.points, 2))[:, :2].round().astype(np.int32)
        canvas.trace(points, stroke.is_closed, stroke.colour, line)
        if stroke.label:
            left, top = (points[points[:, 1].argmin()] // 2 * 2).tolist()
            draw_label(canvas, stroke.label, (left, top), stroke.colour)
    _draw_detections(canvas, overlay.detections, placement.to_canvas(overlay.detections.boxes), line)


def _draw_detections(canvas: Canvas, detections: Detections, xyxy: Floats, line: int) -> None:
    corners = ((xyxy / 2).round().astype(int) * 2).tolist()  # even, so that colour and brightness edges coincide
    colours = [class_colour(index) for index in detections.classes.tolist()]
    for (left, top, right, bottom), colour in zip(corners, colours, strict=True):
        canvas.fill(left, top, right, top + line, colour)
        canvas.fill(left, max(bottom - line, 0), right, bottom, colour)
        canvas.fill(left, top, left + line, bottom, colour)
        canvas.fill(max(right - line, 0), top, right, bottom, colour)
    tracks = [NO_TRACK] * len(detections) if detections.tracks is None else detections.tracks.tolist()
    labels = zip(corners, colours, detections.labels, detections.scores.tolist(), tracks, strict=True)
    for (left, top, _, _), colour, label, score, track in reversed(list(labels)):  # the surest ends up on top
        draw_label(canvas, f"{label} {score:.2f}" if track == NO_TRACK else f"{label} #{track}", (left, top), colour)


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
