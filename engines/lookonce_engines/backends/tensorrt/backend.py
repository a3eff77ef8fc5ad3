"""TensorRT engines: built on demand and cached, or taken from an engine file."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from lookonce_engines.backends import cache
from lookonce_engines.backends.backend import Preferences
from lookonce_engines.backends.checks.checked_backend import CheckedBackend
from lookonce_engines.backends.engine import Engine
from lookonce_engines.backends.gpus import Gpu, driver
from lookonce_engines.backends.tensorrt import engine_file, library
from lookonce_engines.backends.tensorrt.device import open_device
from lookonce_engines.backends.tensorrt.engine import TensorRtEngine, UnusableEngine
from lookonce_engines.backends.tensorrt.engine_file import EngineFile
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.files import sha256
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.models.contract import ModelInfo, Precision
from lookonce_engines.models.model import Model


class TensorRtBackend(CheckedBackend):
    name = "tensorrt"
    capacities: Sequence[int] = (256, 2048, engine_file.MAX_CANDIDATES)

    def __init__(self, model: Model, preferences: Preferences, gpu: Gpu | None) -> None:
        """Without a GPU it can only build."""
        super().__init__(model, preferences, ("fp16", "fp32", "int8"))
        if model.info.fixed_batch:
            raise InputError(f"{model.path} cannot take batches. Export it with a dynamic batch, or use --device cpu.")
        self._gpu, self.device = gpu, gpu.device if gpu else "none"
        target = f"{gpu.name} (compute capability {gpu.capability})" if gpu else "any RTX card from Ampere on"
        self.built_for = f"{library.version()} on {target}"

    def plan_file(self, size: Size, capacity: int) -> Path:
        model, precision = self.model, self.plan.precision
        pictures = self._calibration_pictures() if precision == "int8" else []
        machine = cache.digest(self.built_for, driver().cuda_version)
        name = cache.digest(model.digest, machine, precision, model.info.size, [*map(sha256, pictures)], size, capacity)

        def recipe() -> Callable[[], bytes]:
            timings = cache.changing_entry(f"{machine}.timings")
            arguments = model.onnx(), model.info, precision, pictures, size, capacity, self._gpu, timings
            return partial(_build_plan, *arguments)

        notice = f"Building the {size} {precision} engine with {self.built_for}, which can take minutes"
        return cache.cached(f"{name}.tensorrt", recipe, notice)

    def unchecked(self, size: Size, capacity: int) -> Engine:
        return self._loaded(self.plan_file(size, capacity).read_bytes(), size)

    def new_input(self, size: Size) -> Pixels:
        assert self._gpu
        return open_device(self._gpu.number).pinned(self._shape(size), np.uint8)

    def _loaded(self, plan: bytes, size: Size) -> Engine:
        assert self._gpu
        return TensorRtEngine(plan, self._shape(size), open_device(self._gpu.number))


class EngineFileBackend(TensorRtBackend):
    def __init__(self, model: Model, preferences: Preferences, gpu: Gpu, file: EngineFile) -> None:
        super().__init__(model, preferences, gpu)
        self._file, self.capacities = file, (file.capacity,)

    def unchecked(self, size: Size, capacity: int) -> Engine:
        try:
            return self._loaded(self._file.part(engine_file.PLAN), size)
        except UnusableEngine:
            raise InputError(
                f"{self._file.path} does not load. It was built for {self._file.built_for}, and this is "
                f"{self.built_for}. Build it again here."
            ) from None


def _build_plan(
    source: Path,
    info: ModelInfo,
    precision: Precision,
    pictures: Sequence[Path],
    size: Size,
    capacity: int,
    gpu: Gpu | None,
    timings: Path,
) -> bytes:
    from lookonce_engines.backends.tensorrt.conversion import build_plan

    return build_plan(source, info, precision, pictures, size, capacity, gpu, timings)
