"""Makes the `demo` source from three of scikit-image's sample photos, set in motion."""

import importlib.metadata
import math
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from typing_extensions import override

from lookonce.media.frame_reader import FrameReader
from lookonce.media.frames import NO_FILE, Frame, Item, Origin, SourceEnd
from lookonce.media.holding.policy import HoldPolicy
from lookonce.settings.addresses import DEMO
from lookonce.sources.files.base import FileSource
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.core.pictures import read_picture


class _Photo(NamedTuple):
    file_name: str  # in scikit-image's data
    centre: tuple[int, int]  # of the circle on which it moves
    height: int
    columns: int | None = None  # how many are shown, from the left


_SIZE = Size(960, 540)
_RATE = 25  # frames a second
_SECONDS = 6
_BACKGROUND = (140, 130, 124)  # BGR
_PHOTOS = (
    _Photo("astronaut.png", (195, 270), 420, columns=360),
    _Photo("motorcycle_left.png", (600, 165), 260),
    _Photo("chelsea.png", (745, 415), 190),
)
_CIRCLE_RADIUS = 18  # pixels
_ZOOM = 0.06  # the part of its size by which a photo grows and shrinks


class Demo(FileSource):
    """Makes a short video of moving photos, so that lookonce can be tried without any footage."""

    def __init__(self, paced: bool) -> None:
        """Make the demo. It plays in real time if it is `paced`, and otherwise as fast as a file is read."""
        super().__init__(DEMO, [Origin(DEMO, NO_FILE, Path(DEMO), is_video=True)], _RATE * _SECONDS)
        self._paced = paced

    @override
    def read(
        self, report: Callable[[str], None], audio: bool = False, share: float = 1, policy: HoldPolicy | None = None
    ) -> Generator[Item]:
        # Importing scikit-image would take longer than the whole clip does.
        folder = Path(str(importlib.metadata.distribution("scikit-image").locate_file("skimage/data")))
        pictures = [read_picture(folder / photo.file_name).bgr()[:, : photo.columns] for photo in _PHOTOS]
        reader = FrameReader(pixel_aspect=1)
        due = 0.0
        for index in range(_RATE * _SECONDS):
            frame = av.VideoFrame.from_numpy_buffer(_scene(pictures, index / _RATE), "bgr24")
            if self._paced:
                time.sleep(max(0, due - time.monotonic()))
                due = time.monotonic() + 1 / _RATE
            yield Frame(self, self.origins[0], index, reader.picture(frame), index / _RATE, 1 / _RATE)
        yield SourceEnd(self)


def _scene(pictures: list[Pixels], seconds: float) -> Pixels:
    """Return the demo's BGR frame at this time. Each photo goes round its circle twice in the whole clip."""
    canvas = np.empty((_SIZE.height, _SIZE.width, 3), np.uint8)
    cv2.rectangle(canvas, (0, 0), _SIZE, _BACKGROUND, cv2.FILLED)
    for number, (picture, photo) in enumerate(zip(pictures, _PHOTOS, strict=True)):
        angle = math.tau * (2 * seconds / _SECONDS + number / len(pictures))
        scale = photo.height / len(picture) * (1 + _ZOOM * math.sin(angle / 2))
        shown = cv2.resize(picture, None, fx=scale, fy=scale)
        height, width = shown.shape[:2]
        x, y = photo.centre
        top = round(y + _CIRCLE_RADIUS * math.sin(angle) - height / 2)
        left = round(x + _CIRCLE_RADIUS * math.cos(angle) - width / 2)
        canvas[top : top + height, left : left + width] = shown
    return canvas
