"""Classifies pictures, for Python programs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, overload

from lookonce.runtime.models import classifier_engines
from lookonce.runtime.picture_model import Image, PictureModel
from lookonce.settings.schema import ClassifySettings
from lookonce_engines.core.pictures import Picture
from lookonce_engines.core.text.keywords import errors_with_keywords
from lookonce_engines.inference.batches import Prepared
from lookonce_engines.inference.classifier import Classification, classification_of
from lookonce_engines.inference.pool import EnginePool
from lookonce_engines.inference.preprocess import centre_crop


class Classifier(PictureModel):
    """Says what pictures show. Call it from any thread with a picture to get a `Classification`, or with a list.

    The keywords are the flags of `lookonce classify`: `top`, `cfg`, `names`, `size`, `backend`, `device`, `precision`,
    `calibrate` and `hier_threshold`.

        answers = Classifier("resnet18")(found.crops(image))
        print([answer.label for answer in answers])
    """

    @errors_with_keywords()
    def __init__(self, model: str | Path | None = None, *, config: str | Path | None = None, **settings: Any) -> None:
        checked = ClassifySettings.combine({"model": model, **settings}, config)
        self._top = checked.top
        self._hier_threshold = checked.hier_threshold
        engines = classifier_engines(checked, low_latency=True)
        engines.load(engines.size)
        super().__init__(engines, checked)

    @overload
    def __call__(self, image: Image) -> Classification: ...  # type: ignore[overload-overlap]  # a str is a sequence too

    @overload
    def __call__(self, image: Sequence[Image] | Iterator[Image]) -> list[Classification]: ...

    @errors_with_keywords()
    def __call__(self, image: Image | Sequence[Image] | Iterator[Image]) -> Classification | list[Classification]:
        """Classify a picture, or each of a list, by its centre. A picture is a file, or a BGR, BGRA or grey array."""
        return self._answer(image, self._prepare)

    def _prepare(self, engines: EnginePool, picture: Picture) -> Prepared[Classification]:
        info = engines.model.info
        pixels = centre_crop(picture, info.size, info.channels)
        return pixels, lambda answer: classification_of(answer.rows, info, self._top, self._hier_threshold)
