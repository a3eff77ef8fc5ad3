"""Runs a TensorRT engine through pycuda."""

import math
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from typing_extensions import override

from lookonce_engines.backends.engine import Candidates, Engine, InputShape, Slots, unbatched
from lookonce_engines.backends.gpus import MAX_BATCH, SLOTS
from lookonce_engines.backends.tensorrt import library
from lookonce_engines.backends.tensorrt.device import CudaDevice
from lookonce_engines.core.errors import RunError
from lookonce_engines.core.geometry import Pixels
from lookonce_engines.models.contract import INPUT, OUTPUTS


class UnusableEngine(RunError):
    """Reports that TensorRT refuses a serialised engine. TensorRT itself has printed the reason."""


class TensorRtEngine(Engine):
    """Runs each batch on a stream of its own, so that one batch's transfers overlap another's work."""

    concurrency = SLOTS
    max_batch = MAX_BATCH

    def __init__(self, serialised: bytes, shape: InputShape, device: CudaDevice) -> None:
        self._slots = Slots()
        # If nobody closed the engine, the garbage collector would drop the slots while no CUDA context is current,
        # and pycuda would then not free their memory.
        weakref.finalize(self, self._slots.close)
        with device.current():
            runtime = library.tensorrt().Runtime(library.logger())
            engine = runtime.deserialize_cuda_engine(serialised)
            if engine is None:
                raise UnusableEngine(f"{library.version()} cannot load the engine.")
            for _ in range(SLOTS):
                self._slots.add(_StreamSlot(runtime, engine, shape, device))

    @override
    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        return self._slots.run(pictures)

    @override
    def close(self) -> None:
        self._slots.close()


class _StreamSlot:
    """Holds an execution context, a stream, and the buffers of one batch on both the host and the GPU."""

    def __init__(self, runtime: Any, engine: Any, shape: InputShape, device: CudaDevice) -> None:
        cuda = device.cuda
        self._device = device
        self._shape = shape
        self._batch = 0
        self._context, settings = _execution_context(engine)
        self._owners = (*settings, engine, runtime)  # they must outlive the context
        self._stream = cuda.Stream()
        # Waiting on the stream itself would spin, and the cores are needed for decoding.
        self._done = cuda.Event(cuda.event_flags.BLOCKING_SYNC | cuda.event_flags.DISABLE_TIMING)
        self._set_batch(MAX_BATCH)
        self._answers = {
            name: device.pinned(tuple(self._context.get_tensor_shape(name)), np.float32) for name in OUTPUTS
        }
        sizes = {INPUT: MAX_BATCH * math.prod(shape), **{name: array.nbytes for name, array in self._answers.items()}}
        self._on_device = {name: cuda.mem_alloc(size) for name, size in sizes.items()}
        for name, memory in self._on_device.items():
            self._context.set_tensor_address(name, int(memory))

    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        count = len(pictures)
        if count > MAX_BATCH or any(picture.shape != self._shape for picture in pictures):
            raise ValueError(f"this engine takes up to {MAX_BATCH} pictures of {self._shape}")
        cuda = self._device.cuda
        with self._device.current():
            self._set_batch(count)
            for index, picture in enumerate(pictures):
                cuda.memcpy_htod_async(int(self._on_device[INPUT]) + index * picture.nbytes, picture, self._stream)
            if not self._context.execute_async_v3(self._stream.handle):
                raise RunError(f"{library.version()} could not run the engine; its reason is above.")
            for name, answer in self._answers.items():
                cuda.memcpy_dtoh_async(answer[:count], self._on_device[name], self._stream)
            self._done.record(self._stream)
            self._done.synchronize()
        return unbatched(*(answer[:count] for answer in self._answers.values()))

    def close(self) -> None:
        # A GPU that has failed cannot give its memory back, and that must not keep the CPU from taking over.
        with suppress(RunError, self._device.cuda.Error), self._device.current():
            del self._context, self._owners, self._stream, self._done, self._answers, self._on_device

    def _set_batch(self, count: int) -> None:
        if count != self._batch:  # a change of shape costs TensorRT some planning
            if not self._context.set_input_shape(INPUT, (count, *self._shape)):
                raise UnusableEngine(f"The engine does not take {count} pictures of {self._shape}.")
            self._batch = count


def _execution_context(engine: Any) -> tuple[Any, list[Any]]:
    """Return a new execution context for a TensorRT engine, and the settings objects that must outlive the context."""
    settings = []
    if library.is_rtx():  # only RTX offers CUDA graphs, and pycuda cannot capture them for standard TensorRT
        config = engine.create_runtime_config()
        config.cuda_graph_strategy = library.tensorrt().CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
        settings.append(config)
    context = engine.create_execution_context(*settings)
    if context is None:
        raise RunError(f"{library.version()} cannot start the engine. Is the GPU's memory full?")
    return context, settings
