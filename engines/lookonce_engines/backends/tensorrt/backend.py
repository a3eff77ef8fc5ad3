"""Loads TensorRT engines, which are built on demand and cached, or taken from an engine file."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from typing_extensions import override

from lookonce_engines import cache
from lookonce_engines.backends import gpus
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.checked_backend import CheckedBackend
from lookonce_engines.backends.engine import Engine
from lookonce_engines.backends.gpus import Gpu
from lookonce_engines.backends.tensorrt import builder, library
from lookonce_engines.backends.tensorrt.device import CudaDevice, open_device
from lookonce_engines.backends.tensorrt.engine import TensorRtEngine, UnusableEngine
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import sha256
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.models import engine_file
from lookonce_engines.models.contract import ModelInfo, Precision
from lookonce_engines.models.engine_file import EngineFile
from lookonce_engines.models.model import Model


class TensorRtBackend(CheckedBackend):
    """Builds a model's TensorRT engines for one GPU, and loads them. If `gpu` is None, it can only build."""

    name = "tensorrt"
    capacities: Sequence[int] = (256, 2048, engine_file.MAX_CANDIDATES)

    def __init__(self, model: Model, preferences: Preferences, gpu: Gpu | None) -> None:
        super().__init__(model, preferences, ("fp16", "fp32", "int8"))
        if model.info.fixed_batch:
            raise InputError(f"{model.path} cannot take batches. Export it with a dynamic batch, or use --device cpu.")
        self._gpu = gpu
        self.device = gpu.device if gpu else "none"
        target = f"{gpu.name} (compute capability {gpu.capability})" if gpu else "any RTX card from Ampere on"
        self.built_for = f"{library.version()} on {target}"

    def serialised_engine(self, size: Size, capacity: int) -> bytes:
        """Return the engine for this input size as TensorRT serialised it, building it first unless it is cached.

        `capacity` is the most candidates that the engine returns for one picture.
        """
        model = self.model
        precision = self.plan.precision
        pictures = self._calibration_pictures() if precision == "int8" else []
        checksums = [sha256(picture) for picture in pictures]
        machine = cache.digest(self.built_for, gpus.driver().cuda_version)
        name = cache.digest(model.digest, machine, precision, model.info.size, checksums, size, capacity)

        def recipe() -> Callable[[], bytes]:
            timings = cache.changing_entry(f"{machine}.timings")
            return partial(
                _build, onnx_path(model), model.info, precision, pictures, size, capacity, self._gpu, timings
            )

        notice = f"Building the {size} {precision} engine with {self.built_for}, which can take minutes"
        return cache.cached(f"{name}.tensorrt", recipe, notice).read_bytes()

    @override
    def load_unchecked(self, size: Size, capacity: int) -> Engine:
        return TensorRtEngine(self.serialised_engine(size, capacity), self._shape(size), self._open_device())

    @override
    def new_input(self, size: Size) -> Pixels:
        return self._open_device().pinned(self._shape(size), np.uint8)

    def _open_device(self) -> CudaDevice:
        assert self._gpu
        return open_device(self._gpu.number)


class EngineFileBackend(TensorRtBackend):
    """Loads the one engine that a .engine file holds."""

    def __init__(self, model: Model, preferences: Preferences, gpu: Gpu, file: EngineFile) -> None:
        super().__init__(model, preferences, gpu)
        self._file = file
        self.capacities = (file.capacity,)

    @override
    def serialised_engine(self, size: Size, capacity: int) -> bytes:
        return self._file.part(engine_file.PLAN)

    @override
    def load_unchecked(self, size: Size, capacity: int) -> Engine:
        try:
            return super().load_unchecked(size, capacity)
        except UnusableEngine:
            raise InputError(
                f"{self._file.path} does not load. It was built for {self._file.built_for}, and this is "
                f"{self.built_for}. Build it again here."
            ) from None


def _build(
    source: Path,
    info: ModelInfo,
    precision: Precision,
    pictures: Sequence[Path],
    size: Size,
    capacity: int,
    gpu: Gpu | None,
    timings: Path,
) -> bytes:
    """Build a TensorRT engine from the ONNX file `source`, and return it serialised.

    int8 is calibrated on any `pictures`, and the file `timings` keeps the speeds of kernels between builds. This runs
    in the child process that builds cache entries, so that the main one never imports onnx.
    """
    from lookonce_engines.backends.tensorrt.conversion import onnx_to_build

    return builder.build(onnx_to_build(source, info, precision, pictures, size, capacity), gpu, timings)
