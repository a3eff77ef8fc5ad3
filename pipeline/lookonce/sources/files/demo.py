"""The `demo` source: three of scikit-image's sample photos, set in motion."""

import importlib.metadata
import math
import time
from collections.abc import Callable, Generator
from pathlib import Path

import av
import cv2
import numpy as np
from typing_extensions import override

from lookonce.media.frame_reader import FrameReader
from lookonce.media.frames import NO_FILE, Frame, Item, Origin, SourceEnd
from lookonce.settings.addresses import DEMO
from lookonce.sources.files.base import FileSource
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.core.pictures import read_picture

_SIZE, _RATE, _SECONDS = Size(960, 540), 25, 6
_BACKGROUND = (46, 38, 34)
# Each photo's file, the centre that it circles, and its height.
_PHOTOS = (
    ("astronaut.png", (195, 270), 310),
    ("motorcycle_left.png", (600, 165), 260),
    ("chelsea.png", (745, 415), 190),
)
_CIRCLE_RADIUS, _ZOOM = 18, 0.06


class Demo(FileSource):
    """Makes a short video of moving photos, so that lookonce can be tried without any footage."""

    def __init__(self, paced: bool) -> None:
        """Make the demo. It plays in real time if it is `paced`, and otherwise as fast as a file is read."""
        super().__init__(DEMO, [Origin(DEMO, NO_FILE, Path(DEMO), is_video=True)], _RATE * _SECONDS)
        self._paced = paced

    @override
    def read(self, report: Callable[[str], None], audio: bool = False, share: float = 1) -> Generator[Item]:
        # Importing scikit-image would take longer than the whole clip does.
        folder = Path(str(importlib.metadata.distribution("scikit-image").locate_file("skimage/data")))
        photos = [read_picture(folder / name).bgr() for name, _, _ in _PHOTOS]
        reader, due = FrameReader(pixel_aspect=1), 0.0
        for index in range(_RATE * _SECONDS):
            frame = av.VideoFrame.from_numpy_buffer(_scene(photos, index / _RATE), "bgr24")
            if self._paced:
                time.sleep(max(0, due - time.monotonic()))
                due = time.monotonic() + 1 / _RATE
            yield Frame(self, self.origins[0], index, reader.picture(frame), index / _RATE, 1 / _RATE)
        yield SourceEnd(self)


def _scene(photos: list[Pixels], seconds: float) -> Pixels:
    canvas = np.empty((_SIZE.height, _SIZE.width, 3), np.uint8)
    cv2.rectangle(canvas, (0, 0), _SIZE, _BACKGROUND, cv2.FILLED)
    for number, (photo, (_, (x, y), height)) in enumerate(zip(photos, _PHOTOS, strict=True)):
        angle = math.tau * (2 * seconds / _SECONDS + number / len(photos))
        scale = height / len(photo) * (1 + _ZOOM * math.sin(angle / 2))
        shown = cv2.resize(photo, None, fx=scale, fy=scale)
        top = round(y + _CIRCLE_RADIUS * math.sin(angle) - shown.shape[0] / 2)
        left = round(x + _CIRCLE_RADIUS * math.cos(angle) - shown.shape[1] / 2)
        canvas[top : top + shown.shape[0], left : left + shown.shape[1]] = shown
    return canvas
