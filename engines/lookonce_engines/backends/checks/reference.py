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
    """Holds test pictures, and the candidates that the fp32 network finds in them on the CPU.

    Engine files store it, so its fields' names must not change.
    """

    pixels: Pixels  # (pictures, height, width, channels)
    rows: Floats  # (pictures, candidates, 6)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Return the reference that `to_bytes` serialised as an .npz file."""
        return cls(**np.load(io.BytesIO(content)))

    def to_bytes(self) -> bytes:
        """Return the content of a compressed .npz file with the pictures and their candidates."""
        file = io.BytesIO()
        np.savez_compressed(file, pixels=self.pixels, rows=self.rows)
        return file.getvalue()

    def compare(self, engine: Engine) -> Disagreement:
        """Run the test pictures on the engine, and return how far its answers are from the stored fp32 answers.

        Some pictures go singly and the rest as one full batch, for which an engine may have other kernels.
        """
        singles = len(self.pixels) - engine.max_batch
        batches = [[picture] for picture in self.pixels[:singles]]
        batches.append(list(self.pixels[singles:]))
        answers = [answer for batch in batches for answer in engine.run(batch)]
        return disagreement([Candidates(rows, 0) for rows in self.rows], answers)


def reference_for(model: Model, size: Size) -> Reference:
    """Return test pictures of this size with the model's fp32 answers to them.

    An engine file carries its own. For other models they are computed on the CPU once, and cached.
    """
    if model.engine_file:
        return Reference.from_bytes(model.engine_file.part(engine_file.REFERENCE))

    def recipe() -> Callable[[], bytes]:
        return partial(_compute_reference, onnx_path(model), size, model.info.channels)

    entry = cache.cached(f"{cache.digest(model.digest, size)}.npz", recipe)
    return Reference.from_bytes(entry.read_bytes())


def _compute_reference(source: Path, size: Size, channels: int) -> bytes:
    """Return test pictures and the fp32 answers of the ONNX file `source`, as the bytes of a `Reference`.

    This runs in the child process that builds cache entries, so that the main one never imports onnx.
    """
    from lookonce_engines.backends.openvino.building import reference_answers

    return Reference(*reference_answers(source, size, channels)).to_bytes()
