"""Keeps some pictures and the CPU's fp32 answers to them, which a GPU's engine must match before it is used."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from lookonce_engines import cache
from lookonce_engines.backends.checks.agreement import Disagreement, disagreement
from lookonce_engines.backends.engine import Candidates, Engine
from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.models import engine_file
from lookonce_engines.models.model import Model


@dataclass(frozen=True)
class Reference:
    """Holds pictures and the right answers to them. Engine files store it, so its fields' names must not change."""

    pixels: Pixels  # (pictures, height, width, channels)
    rows: Floats  # (pictures, candidates, 6)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Read what `to_bytes` returned."""
        return cls(**np.load(io.BytesIO(content)))

    def to_bytes(self) -> bytes:
        """Return the content of a compressed .npz file with both arrays."""
        file = io.BytesIO()
        np.savez_compressed(file, pixels=self.pixels, rows=self.rows)
        return file.getvalue()

    def compare(self, engine: Engine) -> Disagreement:
        """Run the pictures on the engine, and return how far its answers are from these.

        Some go singly and the rest as one full batch, for which an engine may have other kernels.
        """
        singles = len(self.pixels) - engine.max_batch
        batches = [[picture] for picture in self.pixels[:singles]]
        batches.append(list(self.pixels[singles:]))
        answers = [answer for batch in batches for answer in engine.run(batch)]
        return disagreement([Candidates(rows, 0) for rows in self.rows], answers)


def reference_for(model: Model, size: Size) -> Reference:
    """Return the model's reference at this size: an engine file's own, or else one from the cache."""
    if model.engine_file:
        return Reference.from_bytes(model.engine_file.part(engine_file.REFERENCE))

    def recipe() -> Callable[[], bytes]:
        return partial(_compute_reference, onnx_path(model), size, model.info.channels)

    entry = cache.cached(f"{cache.digest(model.digest, size)}.npz", recipe)
    return Reference.from_bytes(entry.read_bytes())


def _compute_reference(source: Path, size: Size, channels: int) -> bytes:
    """Run in the building process, which alone imports onnx."""
    from lookonce_engines.backends.openvino.building import reference_answers

    return Reference(*reference_answers(source, size, channels)).to_bytes()
