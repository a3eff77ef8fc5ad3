"""Boxes, labels and strokes, drawn the same way on BGR pictures and straight on YUV planes."""

import colorsys
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce.media.frames import Overlay, Rgb, Stroke
from lookonce.media.yuv import ColourSpace
from lookonce_engines.core.detections import NO_TRACK
from lookonce_engines.core.geometry import Pixels, Placement, Size, place
from lookonce_engines.core.pictures import Picture

Points = NDArray[np.int32]

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_GOLDEN_RATIO = 0.618034
_HALVINGS = (0, 1, 1)
_KEPT_PLATES = 1024


class Canvas:
    """Planes of pixels, of which all but the first may have half the size."""

    def __init__(self, planes: Sequence[Pixels], colours: ColourSpace | None = None) -> None:
        """One plane in BGR or, with `colours`, the three of YUV 4:2:0."""
        self.planes, self.colours = planes, colours
        self.size = Size(planes[0].shape[1], planes[0].shape[0])

    def fill(self, colour: Rgb) -> None:
        for plane, value, _ in self._layers(colour):
            plane[:] = value

    def trace(self, lines: Sequence[Points], is_closed: bool, colour: Rgb, width: int) -> None:
        for plane, value, halvings in self._layers(colour):
            cv2.polylines(plane, lines, is_closed, value, max(2, width >> halvings), shift=halvings)

    def outline(self, corners: Points, colour: Rgb, width: int) -> None:
        """(n, 4), all even. As thin rectangles inside one another, which are sharp and take one call for all."""
        for plane, value, halvings in self._layers(colour):
            inwards = np.arange(width >> halvings)[:, None, None] * (1, 1, -1, -1)
            rings = ((corners >> halvings) - (0, 0, 1, 1) + inwards).reshape(-1, 4).astype(np.int32)
            cv2.polylines(plane, rings.take(((0, 1), (2, 1), (2, 3), (0, 3)), axis=1), True, value, 1, cv2.LINE_4)

    def label(self, text: str, corner: Sequence[int], colour: Rgb) -> None:
        """Above and right of `corner`, which is even, or as near as fits."""
        plate = _plate(text, colour, max(0.45, max(self.size) / 2400), self.colours)
        height, width = plate[0].shape[:2]
        left, top = max(0, min(corner[0], self.size.width - width)), max(0, corner[1] - height)
        for plane, pixels, halvings in zip(self.planes, plate, _HALVINGS, strict=False):
            region = plane[top >> halvings : top + height >> halvings, left >> halvings : left + width >> halvings]
            region[:] = pixels[: region.shape[0], : region.shape[1]]

    def _layers(self, colour: Rgb) -> Iterator[tuple[Pixels, Sequence[int], int]]:
        return zip(self.planes, _values(colour, self.colours), _HALVINGS, strict=False)


def annotated(picture: Picture, overlay: Overlay, within: Size | None = None) -> Pixels:
    """BGR, at the picture's own size or fitted `within` another."""
    if within:
        size = place(picture.size, within, "fit", pixel_aspect=picture.pixel_aspect).inner
        bgr = cast(Pixels, cv2.cvtColor(picture.resized_rgb(size), cv2.COLOR_RGB2BGR))
    else:
        bgr = picture.bgr().copy()
    draw(canvas := Canvas([bgr]), overlay, Placement(picture.size, canvas.size, canvas.size))
    return bgr


def as_jpeg(bgr: Pixels, quality: int = 85) -> bytes:
    return cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes()


def draw(canvas: Canvas, overlay: Overlay, placement: Placement) -> None:
    """Things of one colour are drawn together, since a crowd would spend its time on calls."""
    placement, width = replace(placement, picture=overlay.size), 2 * max(1, round(max(canvas.size) / 1100))
    if overlay.strokes:
        _draw_strokes(canvas, overlay.strokes, placement, width)
    found = overlay.detections
    corners = (placement.to_canvas(found.boxes) / 2).round().astype(np.int32) * 2  # so that all planes' edges coincide
    for index in np.unique(found.classes).tolist():
        canvas.outline(corners[found.classes == index], class_colour(index), width)
    tracks = [NO_TRACK] * len(found) if found.tracks is None else found.tracks.tolist()
    labels = zip(corners.tolist(), found.classes.tolist(), found.scores.tolist(), tracks, strict=True)
    for corner, index, score, track in reversed(list(labels)):  # the surest ends up on top
        text = f"{found.names[index]} {score:.2f}" if track == NO_TRACK else f"{found.names[index]} #{track}"
        canvas.label(text, corner, class_colour(index))


def _draw_strokes(canvas: Canvas, strokes: Sequence[Stroke], placement: Placement, width: int) -> None:
    given = np.array([point for stroke in strokes for point in stroke.points], np.float32)
    points = placement.to_canvas(np.tile(given, 2))[:, :2].round().astype(np.int32)
    starts = np.cumsum([0, *(len(stroke.points) for stroke in strokes)])
    # Most of a slow object's trail is one point again and again, and each would cost a disc.
    has_moved = np.asarray(np.diff(points, axis=0, prepend=-1).any(axis=1))
    has_moved[starts[:-1]] = True
    points, starts = points[has_moved], np.append(0, has_moved.cumsum())[starts].tolist()
    lines = [points[start:end] for start, end in itertools.pairwise(starts)]
    alike = defaultdict[tuple[bool, Rgb], list[Points]](list)
    for stroke, line in zip(strokes, lines, strict=True):
        alike[stroke.is_closed, stroke.colour].append(line)
    for style, group in alike.items():
        canvas.trace(group, *style, width)
    for stroke, line in zip(strokes, lines, strict=True):
        if stroke.label:
            canvas.label(stroke.label, (line[line[:, 1].argmin()] // 2 * 2).tolist(), stroke.colour)


@functools.cache
def class_colour(index: int) -> Rgb:
    """The same in every frame and run, and far from its neighbours'."""
    red, green, blue = colorsys.hsv_to_rgb((0.3 + index * _GOLDEN_RATIO) % 1, 0.8 - 0.15 * (index // 8 % 2), 1)
    return round(255 * red), round(255 * green), round(255 * blue)


@functools.lru_cache(_KEPT_PLATES)
def _plate(text: str, colour: Rgb, scale: float, colours: ColourSpace | None) -> list[Pixels]:
    """A label's pixels in each plane. Writing text takes many times as long as copying it."""
    weight, height = max(1, round(2 * scale)), 2 * round(19 * scale)
    width = (cv2.getTextSize(text, _FONT, scale, weight)[0][0] + height // 3 + 1) // 2 * 2
    planes = [
        np.full((height >> halvings, width >> halvings, *[3] * (colours is None)), value, np.uint8)
        for value, halvings in zip(_values(colour, colours), _HALVINGS, strict=False)
    ]
    is_light = 0.299 * colour[0] + 0.587 * colour[1] + 0.114 * colour[2] > 128
    ink = _values((0, 0, 0) if is_light else (255, 255, 255), colours)[0]
    cv2.putText(planes[0], text, (height // 6, height * 3 // 4), _FONT, scale, ink, weight, cv2.LINE_AA)
    return planes


@functools.cache
def _values(colour: Rgb, colours: ColourSpace | None) -> list[Sequence[int]]:
    """For each plane."""
    return [(min(255, round(value)),) for value in colours.from_rgb @ (*colour, 1)] if colours else [colour[::-1]]
