"""Keeps a source's newest result, and makes previews from it."""

import math
import time

from lookonce.media.drawing import annotated, as_jpeg
from lookonce.media.frames import Frame, Overlay
from lookonce.media.yuv import sharpest
from lookonce_engines.core.geometry import Size

_PREVIEW_SIZE = Size(640, 640)
_PREVIEW_QUALITY = 75
_STILL_SIZE = Size(1600, 1600)


class NewestResult:
    """Counts a source's results and keeps the last. One thread updates it, and any may read it."""

    def __init__(self) -> None:
        self.at = -math.inf  # on the monotonic clock
        self._frame: Frame | None = None
        self._results = 0
        self._inferred = 0
        self._preview = b""
        self._preview_number = 0  # of the result that it shows

    @property
    def counts(self) -> dict[str, int]:
        """Return the number of results so far, and how many of them came from the model and not from tracking alone."""
        return {"results": self._results, "inferred": self._inferred}

    def update(self, frame: Frame) -> None:
        """Keep this frame, which has its detections, as the newest result, and count it."""
        self._frame = frame
        self.at = time.monotonic()
        self._results += 1
        if frame.measured:
            self._inferred += 1

    def preview(self) -> bytes:
        """Return the newest result as a small annotated JPEG, or empty bytes if there is none. It is encoded once."""
        number = self._results
        frame = self._frame
        if frame and number != self._preview_number:
            self._preview = as_jpeg(annotated(frame.picture, frame.overlay, _PREVIEW_SIZE), _PREVIEW_QUALITY)
            self._preview_number = number
        return self._preview

    def still(self, with_boxes: bool) -> bytes:
        """Return the newest result as a large JPEG, annotated or clean, or empty bytes if there is none."""
        frame = self._frame
        if frame is None:
            return b""
        overlay = frame.overlay if with_boxes else Overlay(frame.picture.size, frame.detections[:0], ())
        return as_jpeg(annotated(sharpest(frame.picture), overlay, _STILL_SIZE))
