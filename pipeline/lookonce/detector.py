"""Detection in single pictures."""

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
    """Call it with a picture to get its `Detections`. Any thread may use it.

    The keywords are the command line's model flags: `cfg`, `names`, `layout`, `size`, `resize`, `backend`, `device`,
    `precision`, `calibrate`, `conf`, `iou`, `classes` and `hier_threshold`.
    """

    def __init__(self, model: str | Path | None = None, *, config: str | Path | None = None, **settings: Any) -> None:
        detector = make_detector(DetectorSettings.combine({"model": model, **settings}, config), low_latency=True)
        if detector.resize != "fit":
            detector.engines.load(detector.engines.size)
        self.names = detector.selection.names
        self._note_back_end(detector)
        self._detector: PictureDetector | None = detector

    def __call__(self, image: Pixels | str | Path) -> Detections:
        """`image` is a file, or an array as OpenCV gives it: uint8 in BGR, BGRA or grey."""
        if (detector := self._detector) is None:
            raise LookonceError("This Detector has been closed.")
        found = detector.detect(read_picture(Path(image)) if isinstance(image, str | os.PathLike) else _still(image))
        self._note_back_end(detector)  # a new size's engine may have failed, and come from another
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


def _still(image: Any) -> StillPicture:
    if not isinstance(image, np.ndarray):
        hint = " cv2.imread returns None for a file that it cannot read." if image is None else ""
        raise InputError(f"A picture must be a NumPy array or a path, not {type(image).__name__}.{hint}")
    channels = 1 if image.ndim == 2 else image.shape[2] if image.ndim == 3 else 0
    if image.dtype != np.uint8 or channels not in (1, 3, 4) or not image.size:
        raise InputError(f"A picture must be uint8 with shape (height, width, 3), not {image.dtype} {image.shape}.")
    if channels != 3:
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)
    return StillPicture(cast(Pixels, image))
