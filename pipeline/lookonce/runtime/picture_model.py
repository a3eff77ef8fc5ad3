"""Holds what `Detector` and `Classifier` share: their engines, and the reading of one picture or a list of them."""

import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from lookonce.media.arrays import as_bgr
from lookonce.runtime.models import preferences_in
from lookonce.settings.schema import ModelSettings
from lookonce_engines.backends.registry import open_backend
from lookonce_engines.core.errors import LookonceError
from lookonce_engines.core.geometry import AnyPixels
from lookonce_engines.core.pictures import StillPicture, read_picture
from lookonce_engines.inference.batches import Prepared, run_on_all
from lookonce_engines.inference.pool import EnginePool

Image = AnyPixels | str | Path
Answer = TypeVar("Answer")


class PictureModel:
    """Runs a model on a picture or on a list of them, from any thread, until it is closed.

    One picture gets all the cores. A list gets a second engine on a CPU, which runs several pictures side by side.
    """

    def __init__(self, engines: EnginePool, settings: ModelSettings) -> None:
        self.names = engines.model.info.names
        self._settings = settings
        self._engines = engines
        self._list_engines: EnginePool | None = None
        self._is_closed = False
        self._lock = threading.Lock()

    @property
    def backend(self) -> str:
        """Return the back end in use. Another takes over if the engine for a new size fails to build."""
        return self._engines.backend.name

    @property
    def device(self) -> str:
        """Return the device in use."""
        return self._engines.backend.device

    @property
    def precision(self) -> str:
        """Return the precision in use."""
        return self._engines.backend.plan.precision

    def close(self) -> None:
        """Free the engines. Calls that are under way finish first."""
        with self._lock:
            self._is_closed = True
        self._engines.close()
        if self._list_engines:
            self._list_engines.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _answer(
        self, images: Any, prepare: Callable[[EnginePool, StillPicture], Prepared[Answer]]
    ) -> Answer | list[Answer]:
        """Run the model on one picture and return its answer, or on a list of pictures and return a list.

        `prepare` returns a picture's network input, and a function that turns the candidates into the answer.
        """
        if isinstance(images, Iterator):  # such as `folder.glob("*.jpg")`
            images = list(images)
        is_a_list = isinstance(images, list | tuple) or (isinstance(images, np.ndarray) and images.ndim == 4)
        if not is_a_list:
            engines = self._engines_for(1)
            return run_on_all(engines, [images], lambda image: prepare(engines, _picture_of(image, "A picture")))[0]
        engines = self._engines_for(len(images))
        return run_on_all(
            engines, range(len(images)), lambda index: prepare(engines, _picture_of(images[index], f"Picture {index}"))
        )

    def _engines_for(self, pictures: int) -> EnginePool:
        with self._lock:
            if self._is_closed:
                raise LookonceError(f"This {type(self).__name__} has been closed.")
            if pictures <= 1 or self.device != "cpu":  # a GPU's engine takes batches as it is
                return self._engines
            if self._list_engines is None:
                backend = open_backend(self._engines.model, preferences_in(self._settings, low_latency=False))
                self._list_engines = EnginePool(backend, self._engines.threshold)
            return self._list_engines


def _picture_of(image: Any, subject: str) -> StillPicture:
    if isinstance(image, str | os.PathLike):
        return read_picture(Path(image))
    return StillPicture(as_bgr(image, subject))
