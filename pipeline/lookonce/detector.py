"""Detects objects in pictures, for Python programs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, overload

from lookonce.runtime.models import make_detector
from lookonce.runtime.picture_model import Image, PictureModel
from lookonce.settings.schema import DetectorSettings
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.pictures import Picture
from lookonce_engines.core.text.keywords import errors_with_keywords
from lookonce_engines.inference.batches import Prepared
from lookonce_engines.inference.pool import EnginePool


class Detector(PictureModel):
    """Detects objects. Call it from any thread with a picture to get its `Detections`, or with a list to get a list.

    The keywords are the command line's model flags: `cfg`, `names`, `layout`, `size`, `resize`, `backend`, `device`,
    `precision`, `calibrate`, `conf`, `iou`, `classes`, `hier_threshold`, `tiles`, `tile_size` and `tile_overlap`.

        with Detector("yolov4-tiny", classes=["dog"]) as detector:
            print(detector("dog.jpg").boxes)
    """

    @errors_with_keywords()
    def __init__(self, model: str | Path | None = None, *, config: str | Path | None = None, **settings: Any) -> None:
        checked = DetectorSettings.combine({"model": model, **settings}, config)
        self._detector = make_detector(checked, low_latency=True)
        engines = self._detector.engines
        if self._detector.resize != "fit":  # with "fit", the size of the input depends on the first picture
            engines.load(engines.size)
        super().__init__(engines, checked)

    @overload
    def __call__(self, image: Image) -> Detections: ...  # type: ignore[overload-overlap]  # a str is a sequence too

    @overload
    def __call__(self, image: Sequence[Image] | Iterator[Image]) -> list[Detections]: ...

    @errors_with_keywords()
    def __call__(self, image: Image | Sequence[Image] | Iterator[Image]) -> Detections | list[Detections]:
        """Return the objects in a picture file, or in an array as OpenCV gives it: uint8 in BGR, BGRA or grey."""
        return self._answer(image, self._prepare)

    def _prepare(self, engines: EnginePool, picture: Picture) -> Prepared[Detections]:
        detector = replace(self._detector, engines=engines)
        pixels, placement = detector.prepare(picture)
        return pixels, lambda answer: detector.add_tiles(picture, detector.selection(answer.rows, placement))
