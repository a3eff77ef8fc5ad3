"""Some pictures and the fp32 answers to them, which every GPU engine must match before it is used."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from lookonce_engines.backends import cache
from lookonce_engines.backends.checks.agreement import Disagreement, disagreement
from lookonce_engines.backends.engine import Candidates, Engine
from lookonce_engines.backends.tensorrt import engine_file
from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.models.model import Model


@dataclass(frozen=True)
class Reference:
    """Engine files store it, so the names here are part of their format."""

    pixels: Pixels  # (pictures, height, width, channels)
    rows: Floats  # (pictures, candidates, 6)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**np.load(io.BytesIO(content)))

    def to_bytes(self) -> bytes:
        np.savez_compressed(file := io.BytesIO(), pixels=self.pixels, rows=self.rows)
        return file.getvalue()

    def compare(self, engine: Engine) -> Disagreement:
        """In single pictures and in full batches, for which an engine may have other kernels."""
        alone = len(self.pixels) - engine.max_batch
        groups = [*([picture] for picture in self.pixels[:alone]), list(self.pixels[alone:])]
        answers = [answer for group in groups for answer in engine.run(group)]
        return disagreement([Candidates(rows, 0) for rows in self.rows], answers)


def reference_for(model: Model, size: Size) -> Reference:
    if model.engine_file:
        return Reference.from_bytes(model.engine_file.part(engine_file.REFERENCE))

    def recipe() -> Callable[[], bytes]:
        return partial(_reference_bytes, model.onnx(), size, model.info.channels)

    return Reference.from_bytes(cache.cached(f"{cache.digest(model.digest, size)}.npz", recipe).read_bytes())


def _reference_bytes(source: Path, size: Size, channels: int) -> bytes:
    from lookonce_engines.backends.openvino.building import reference_bytes

    return reference_bytes(source, size, channels)
