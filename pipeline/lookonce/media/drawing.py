"""Draws a frame's boxes, labels, trails and areas, on a copy of its picture or on any canvas."""

import colorsys
import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import cast

import cv2
import numpy as np

from lookonce.media.canvas import Canvas, Points
from lookonce.media.frames import Overlay, Rgb, Stroke
from lookonce_engines.core.detections import NO_TRACK, Detections
from lookonce_engines.core.geometry import Floats, Pixels, Placement, Size, place
from lookonce_engines.core.pictures import Picture

_GOLDEN_RATIO = 0.618034  # hues that are this share of the circle apart stay far from the last few
_PIXELS_PER_LINE_STEP = 1100  # lines get two pixels wider for each so many of the canvas's longer side

_Mapping = Callable[[Floats], Floats]  # of (n, 2) points, from the overlay's pixels to the canvas's


def annotated(picture: Picture, overlay: Overlay, within: Size | None = None) -> Pixels:
    """Return a BGR copy of the picture with the overlay drawn on it, at its own size or fitted `within` another."""
    if within:
        size = place(picture.size, within, "fit", pixel_aspect=picture.pixel_aspect).inner
        bgr = cast(Pixels, cv2.cvtColor(picture.resized_rgb(size), cv2.COLOR_RGB2BGR))
    else:
        bgr = picture.bgr().copy()
    draw_on_array(bgr, overlay)
    return bgr


def draw_on_array(bgr: Pixels, overlay: Overlay) -> None:
    """Draw the overlay on a BGR array, in place. It is scaled if the array has another size than the overlay."""
    canvas = Canvas([bgr])
    draw(canvas, overlay, Placement(overlay.size, canvas.size, canvas.size))


def as_jpeg(bgr: Pixels, quality: int = 85) -> bytes:
    """Return the picture as the content of a JPEG file."""
    _, content = cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, quality))
    return content.tobytes()


def draw(canvas: Canvas, overlay: Overlay, placement: Placement) -> None:
    """Draw the overlay on a canvas, on which the picture lies as `placement` says.

    Things of one colour are drawn in one call, since a crowd would otherwise spend its time on calls.
    """
    to_canvas = _mapping_for(overlay.size, placement)
    line_width = 2 * max(1, round(max(canvas.size) / _PIXELS_PER_LINE_STEP))
    if overlay.strokes:
        _draw_strokes(canvas, overlay.strokes, to_canvas, line_width)
    _draw_detections(canvas, overlay.detections, to_canvas, line_width)


@functools.cache
def class_colour(index: int) -> Rgb:
    """Return the colour of a class. It is the same in every frame and run, and far from those of its neighbours."""
    hue = (0.3 + index * _GOLDEN_RATIO) % 1
    saturation = 0.8 - 0.15 * (index // 8 % 2)  # classes that are eight apart have similar hues
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def _draw_detections(canvas: Canvas, found: Detections, to_canvas: _Mapping, line_width: int) -> None:
    # Corners are rounded to even numbers, so that the edges in the planes of half the size coincide with the others.
    corners = np.rint(to_canvas(found.boxes.reshape(-1, 2)) / 2).astype(np.int32).reshape(-1, 4) * 2
    classes = found.classes.tolist()
    canvas.outline(corners, [class_colour(index) for index in classes], line_width)
    tracks = [NO_TRACK] * len(found) if found.tracks is None else found.tracks.tolist()
    speeds = [math.nan] * len(found) if found.speeds is None else found.speeds.tolist()
    labels = zip(corners.tolist(), classes, found.scores.tolist(), tracks, speeds, strict=True)
    for corner, index, score, track, speed in reversed(list(labels)):  # the surest ends up on top
        text = f"{found.names[index]} {score:.2f}" if track == NO_TRACK else f"{found.names[index]} #{track}"
        if not math.isnan(speed):
            text += f" {speed:.0f} km/h"
        canvas.label(text, corner, class_colour(index))


def _draw_strokes(canvas: Canvas, strokes: Sequence[Stroke], to_canvas: _Mapping, line_width: int) -> None:
    lines = _lines_on_canvas(strokes, to_canvas)
    lines_by_style = defaultdict[tuple[bool, Rgb], list[Points]](list)
    for stroke, line in zip(strokes, lines, strict=True):
        lines_by_style[stroke.is_closed, stroke.colour].append(line)
    for (is_closed, colour), group in lines_by_style.items():
        canvas.trace(group, is_closed, colour, line_width)
    for stroke, line in zip(strokes, lines, strict=True):
        if stroke.label:
            x, y = min(line.tolist(), key=itemgetter(1))  # the highest point
            canvas.label(stroke.label, (x // 2 * 2, y // 2 * 2), stroke.colour)


def _lines_on_canvas(strokes: Sequence[Stroke], to_canvas: _Mapping) -> list[Points]:
    """Return the (n, 2) points of each stroke in the canvas's pixels. All strokes are converted in one array."""
    given = [stroke.points for stroke in strokes]
    points = np.rint(to_canvas(np.concatenate(given, dtype=np.float32))).astype(np.int32)
    starts = list(itertools.accumulate(map(len, given), initial=0))
    # Most of a slow object's trail is one point again and again, and each would cost a disc.
    as_numbers = points.view(np.int64).ravel()
    has_moved = np.empty(len(points), bool)
    has_moved[1:] = as_numbers[1:] != as_numbers[:-1]
    has_moved[starts[:-1]] = True
    (kept,) = has_moved.nonzero()
    kept_points = points.take(kept, axis=0)
    return [kept_points[start:end] for start, end in itertools.pairwise(kept.searchsorted(starts).tolist())]


def _mapping_for(size: Size, placement: Placement) -> _Mapping:
    """Return the mapping from a picture of this size to its place on the canvas."""
    offset = placement.left, placement.top
    if size == placement.inner and offset == (0, 0):
        return lambda points: points
    scale = np.divide(placement.inner, size)
    return lambda points: np.asarray(points * scale + offset, np.float32)
