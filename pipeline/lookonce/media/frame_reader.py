"""Turns PyAV's frames, in any pixel format, into upright YUV pictures."""

import functools
import struct

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from lookonce.media.yuv import BT601, BT709, UNSPECIFIED, ColourSpace, Orientation, YuvPicture

# The pixel formats that have three planes of bytes, and so can be used as they are.
_PLANAR_BYTES = {
    f"{family}{sampling}p" for family in ("yuv", "yuvj") for sampling in ("420", "422", "444", "440", "411")
}
_RGB_MATRIX = 0  # the code of H.273 for "not YUV at all"

_shared_colours = functools.cache(ColourSpace)  # each works out its matrices once


class FrameReader:
    """Wraps the decoded frames of one stream as pictures, without copying their pixels where it can.

    The first frame settles the orientation, and the colour matrix of frames that state none.
    """

    def __init__(self, pixel_aspect: float) -> None:
        self._pixel_aspect = pixel_aspect
        self._reformatter = VideoReformatter()
        self._usual_matrix: int | None = None
        self._orientation = Orientation()

    def picture(self, frame: av.VideoFrame) -> YuvPicture:
        """Return the frame as a picture. One that is not 8-bit planar YUV is converted to that."""
        pixel_format = frame.format.name  # PyAV builds this anew each time
        if self._usual_matrix is None:
            # Players take untagged HD for BT.709. JPEG is always BT.601.
            is_hd = (frame.width >= 1280 or frame.height > 576) and not pixel_format.startswith("yuvj")
            self._usual_matrix = BT709 if is_hd else BT601
            self._orientation = _orientation(frame)
        if pixel_format not in _PLANAR_BYTES:
            frame = self._as_planar_bytes(frame)
            pixel_format = frame.format.name
        colours = _shared_colours(
            self._usual_matrix if frame.colorspace in (UNSPECIFIED, _RGB_MATRIX) else frame.colorspace,
            frame.color_range == ColorRange.JPEG or pixel_format.startswith("yuvj"),
            frame.color_primaries,
            frame.color_trc,
        )
        planes = tuple(
            np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))  # type: ignore[arg-type]
            for plane in frame.planes
        )
        aspect = 1 / self._pixel_aspect if self._orientation.transpose else self._pixel_aspect
        return YuvPicture(planes, colours, self._orientation, aspect)

    def _as_planar_bytes(self, frame: av.VideoFrame) -> av.VideoFrame:
        if frame.format.is_rgb or frame.format.has_palette or len(frame.format.components) < 3:
            return self._reformatter.reformat(
                frame, format="yuv444p", dst_colorspace=Colorspace.ITU601, dst_color_range=ColorRange.MPEG, threads=1
            )
        levels = frame.color_range
        return self._reformatter.reformat(
            frame, format="yuv420p", src_color_range=levels, dst_color_range=levels, threads=1
        )


def _orientation(frame: av.VideoFrame) -> Orientation:
    """Return what the frame's display matrix asks for, as a phone writes it."""
    # Not `frame.side_data`, which ties the frame into a reference cycle.
    matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
    if matrix is None:
        return Orientation()
    # A stored point (x, y) is shown at (ax + cy, bx + dy).
    a, b, _, c, d = struct.unpack_from("=5i", matrix)
    if abs(b) > abs(a):
        return Orientation(transpose=True, mirror=c < 0, flip=b < 0)
    return Orientation(transpose=False, mirror=a < 0, flip=d < 0)
