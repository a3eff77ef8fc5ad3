"""Draws lines, rectangles and text, in the same way on a BGR picture and straight on YUV planes."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce.media.frames import Rgb
from lookonce.media.yuv import ColourSpace
from lookonce_engines.core.geometry import Pixels, Size

Points = NDArray[np.int32]

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_LEAST_FONT_SCALE = 0.45
_SIDE_AT_FONT_SCALE_1 = 2400  # pixels of the canvas's longer side
_LABEL_HEIGHT = 38  # pixels, at a font scale of 1
_KEPT_LABELS = 1024
_BLACK = (0, 0, 0)
_WHITE = (255, 255, 255)
# By how many bits a coordinate is shifted for each plane. In YUV 4:2:0, U and V have half the width and height.
_PLANE_SHIFTS = (0, 1, 1)
# The columns of (left, top, right, bottom) that give a rectangle's four corners.
_CORNER_COLUMNS = np.array(((0, 1), (2, 1), (2, 3), (0, 3)))


class Canvas:
    """Draws in place on one plane of BGR pixels or, if it has `colours`, on the three planes of YUV 4:2:0."""

    def __init__(self, planes: Sequence[Pixels], colours: ColourSpace | None = None) -> None:
        self.planes = planes
        self.colours = colours
        self.size = Size(planes[0].shape[1], planes[0].shape[0])
        self._font_scale = max(_LEAST_FONT_SCALE, max(self.size) / _SIDE_AT_FONT_SCALE_1)

    def fill(self, colour: Rgb) -> None:
        """Paint the whole canvas in one colour."""
        for plane, value, _ in self._layers(colour):
            plane[:] = value

    def trace(self, lines: Sequence[Points], is_closed: bool, colour: Rgb, width: int) -> None:
        """Draw a line through each (n, 2) array of points."""
        for plane, value, shift in self._layers(colour):
            cv2.polylines(plane, lines, is_closed, value, max(2, width >> shift), shift=shift)

    def outline(self, boxes: Points, colours: Sequence[Rgb], width: int) -> None:
        """Draw the edges of (n, 4) boxes, each in its colour. Their left, top, right and bottom must all be even.

        An edge is made of thin rectangles inside one another, which are sharp and take one call for each colour.
        """
        rows_by_colour = defaultdict[Rgb, list[int]](list)
        for row, colour in enumerate(colours):
            rows_by_colour[colour].append(row)
        corners = boxes.take(_CORNER_COLUMNS, axis=1)[:, None]
        for colour, rows in rows_by_colour.items():
            for plane, value, shift in self._layers(colour):
                rectangles = (corners.take(rows, axis=0) >> shift) + _steps_inwards(width >> shift)
                cv2.polylines(plane, cast(Any, rectangles.reshape(-1, 4, 2)), True, value, 1, cv2.LINE_4)

    def label(self, text: str, corner: Sequence[int], colour: Rgb) -> None:
        """Write text on a coloured ground, above and right of the even point `corner`, or as near as fits."""
        label_planes = _rendered_label(text, colour, self._font_scale, self.colours)
        height, width = label_planes[0].shape[:2]
        left = max(0, min(corner[0], self.size.width - width))
        top = max(0, corner[1] - height)
        for plane, pixels, shift in zip(self.planes, label_planes, _PLANE_SHIFTS, strict=False):
            region = plane[top >> shift : (top + height) >> shift, left >> shift : (left + width) >> shift]
            region[...] = pixels if region.shape == pixels.shape else pixels[: region.shape[0], : region.shape[1]]

    def _layers(self, colour: Rgb) -> Iterator[tuple[Pixels, Sequence[int], int]]:
        """Return each plane with the colour's value in it, and the shift of its coordinates."""
        return zip(self.planes, _plane_values(colour, self.colours), _PLANE_SHIFTS, strict=False)


@functools.cache
def _steps_inwards(width: int) -> Points:
    """Return what to add to a box's four corners to get each of `width` rectangles just inside it, as (width, 4, 2)."""
    steps = np.arange(width)[:, None] * (1, 1, -1, -1) - (0, 0, 1, 1)
    return np.asarray(steps.take(_CORNER_COLUMNS, axis=1), np.int32)


@functools.lru_cache(_KEPT_LABELS)
def _rendered_label(text: str, colour: Rgb, font_scale: float, colours: ColourSpace | None) -> list[Pixels]:
    """Return a label's pixels in each plane. They are kept, since writing text takes far longer than copying it."""
    thickness = max(1, round(2 * font_scale))
    height = 2 * round(_LABEL_HEIGHT / 2 * font_scale)
    coverage = None
    if not text.isascii():
        from lookonce.media.fonts import text_coverage  # most runs start sooner without Pillow

        coverage = text_coverage(text, height)
    text_width = cv2.getTextSize(text, _FONT, font_scale, thickness)[0][0] if coverage is None else coverage.shape[1]
    width = (text_width + height // 3 + 1) // 2 * 2
    channels = (3,) if colours is None else ()
    planes = [
        np.full((height >> shift, width >> shift, *channels), value, np.uint8)
        for value, shift in zip(_plane_values(colour, colours), _PLANE_SHIFTS, strict=False)
    ]
    ink = _plane_values(_BLACK if _is_light(colour) else _WHITE, colours)[0]
    margin = height // 6
    if coverage is None:
        cv2.putText(planes[0], text, (margin, height * 3 // 4), _FONT, font_scale, ink, thickness, cv2.LINE_AA)
    else:
        ground = np.atleast_3d(planes[0])[:, margin : margin + text_width]
        ground[:] = ground + (np.array(ink) - ground) * (coverage[..., None] / 255)
    return planes


def _is_light(colour: Rgb) -> bool:
    red, green, blue = colour
    return 0.299 * red + 0.587 * green + 0.114 * blue > 128  # the luma of BT.601


@functools.cache
def _plane_values(colour: Rgb, colours: ColourSpace | None) -> list[Sequence[int]]:
    """Return the pixel that stands for the colour in each plane."""
    if colours is None:
        return [colour[::-1]]
    return [(min(255, round(value)),) for value in colours.from_rgb @ (*colour, 1)]
