"""Detects objects in single pictures, for Python programs."""

import os
from pathlib import Path
from typing import Any, Self, cast

import cv2
import numpy as np

from lookonce.runtime.models import make_detector
from lookonce.settings.schema import DetectorSettings
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError, LookonceError
from lookonce_engines.core.geometry import Pixels
from lookonce_engines.core.pictures import StillPicture, read_picture
from lookonce_engines.inference.detector import PictureDetector


class Detector:
    """Detects objects in one picture at a time. Call it with a picture, from any thread, to get its `Detections`.

    The keywords are the command line's model flags: `cfg`, `names`, `layout`, `size`, `resize`, `backend`, `device`,
    `precision`, `calibrate`, `conf`, `iou`, `classes`, `hier_threshold`, `tiles`, `tile_size` and `tile_overlap`.

        with Detector("yolov4-tiny", classes=["dog"]) as detector:
            print(detector("dog.jpg").boxes)
    """

    def __init__(self, model: str | Path | None = None, *, config: str | Path | None = None, **settings: Any) -> None:
        detector = make_detector(DetectorSettings.combine({"model": model, **settings}, config), low_latency=True)
        if detector.resize != "fit":  # with "fit", the size of the input depends on the first picture
            detector.engines.load(detector.engines.size)
        self.names = detector.selection.names
        self._note_back_end(detector)
        self._detector: PictureDetector | None = detector

    def __call__(self, image: Pixels | str | Path) -> Detections:
        """Return the objects in a picture file, or in an array as OpenCV gives it: uint8 in BGR, BGRA or grey."""
        detector = self._detector  # another thread may close it meanwhile
        if detector is None:
            raise LookonceError("This Detector has been closed.")
        picture = read_picture(Path(image)) if isinstance(image, str | os.PathLike) else _picture_from_array(image)
        found = detector.detect(picture)
        self._note_back_end(detector)  # if the engine for a new size failed to build, another back end has taken over
        return found

    def _note_back_end(self, detector: PictureDetector) -> None:
        backend = detector.engines.backend
        self.backend = backend.name
        self.device = backend.device
        self.precision = backend.plan.precision

    def close(self) -> None:
        """Free the engine. Calls that are under way finish first."""
        if detector := self._detector:
            self._detector = None
            detector.engines.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _picture_from_array(image: Any) -> StillPicture:
    if not isinstance(image, np.ndarray):
        hint = " cv2.imread returns None for a file that it cannot read." if image is None else ""
        raise InputError(f"A picture must be a NumPy array or a path, not {type(image).__name__}.{hint}")
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or channels not in (1, 3, 4) or not image.size:
        raise InputError(f"A picture must be uint8 with shape (height, width, 3), not {image.dtype} {image.shape}.")
    if channels != 3:
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)
    return StillPicture(cast(Pixels, image))
