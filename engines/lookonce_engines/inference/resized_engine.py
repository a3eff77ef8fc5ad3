"""Lets an engine of one input size answer for another, while that size's own engine is being built."""

from collections.abc import Sequence

import cv2
import numpy as np
from typing_extensions import override

from lookonce_engines.backends.engine import Candidates, Engine
from lookonce_engines.core.geometry import Pixels, Size


def scale_to_fit(picture: Size, canvas: Size) -> float:
    """Return the factor by which the picture must shrink to fit the canvas, or 1 if it fits already."""
    return min(1, canvas.width / picture.width, canvas.height / picture.height)


class ResizedEngine(Engine):
    """Runs pictures of another size on an `engine` whose input size is `size`.

    Each picture is shrunk if need be, and laid in the top left corner of an input filled with the grey `padding`. Boxes
    are returned in the picture's own pixels.
    """

    def __init__(self, engine: Engine, size: Size, padding: int) -> None:
        self.concurrency = engine.concurrency
        self.max_batch = engine.max_batch
        self._engine = engine
        self._size = size
        self._padding = padding

    @override
    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        height, width, channels = pictures[0].shape
        scale = scale_to_fit(Size(width, height), self._size)
        inner = Size(max(1, round(width * scale)), max(1, round(height * scale)))
        canvases = np.full((len(pictures), self._size.height, self._size.width, channels), self._padding, np.uint8)
        for canvas, picture in zip(canvases, pictures, strict=True):
            shrunk = cv2.resize(picture, inner)
            canvas[: inner.height, : inner.width] = np.atleast_3d(shrunk)  # OpenCV drops a grey picture's last axis
        answers = self._engine.run(list(canvases))
        x_scale = width / inner.width
        y_scale = height / inner.height
        for answer in answers:
            answer.rows[:, :4] *= (x_scale, y_scale, x_scale, y_scale)
        return answers

    @override
    def close(self) -> None:
        """Do nothing: the wrapped engine belongs to the `EnginePool`, which closes it."""
