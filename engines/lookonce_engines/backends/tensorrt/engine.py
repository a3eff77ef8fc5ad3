"""Runs a TensorRT engine through pycuda."""

import math
import queue
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from lookonce_engines.backends.engine import Candidates, Shape, unbatched
from lookonce_engines.backends.gpus import MAX_BATCH, SLOTS
from lookonce_engines.backends.tensorrt import library
from lookonce_engines.backends.tensorrt.device import Device
from lookonce_engines.core.errors import RunError
from lookonce_engines.core.geometry import Pixels
from lookonce_engines.models.contract import INPUT, OUTPUTS


class UnusableEngine(RunError):
    """TensorRT has printed why."""


class TensorRtEngine:
    """Each call to `run` has a slot and a stream to itself, so one batch's transfers overlap another's work."""

    concurrency, max_batch = SLOTS, MAX_BATCH

    def __init__(self, plan: bytes, shape: Shape, device: Device) -> None:
        self._device = device
        self._idle: queue.SimpleQueue[_Slot] = queue.SimpleQueue()
        weakref.finalize(self, _free, self._idle, device)
        with device.current():
            runtime = library.tensorrt().Runtime(library.logger())
            engine = runtime.deserialize_cuda_engine(plan)
            if engine is None:
                raise UnusableEngine(f"{library.version()} cannot load the engine.")
            for _ in range(SLOTS):
                self._idle.put(_Slot(runtime, engine, shape, device))

    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        slot = self._idle.get()
        try:
            with self._device.current():
                return slot.run(pictures)
        finally:
            self._idle.put(slot)


class _Slot:
    def __init__(self, runtime: Any, engine: Any, shape: Shape, device: Device) -> None:
        cuda = self._cuda = device.cuda
        self._shape, self._batch = shape, 0
        self._context, self._owners = _execution_context(engine)
        self._owners += (engine, runtime)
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
        cuda, count = self._cuda, len(pictures)
        if count > MAX_BATCH or any(picture.shape != self._shape for picture in pictures):
            raise ValueError(f"this engine takes up to {MAX_BATCH} pictures of {self._shape}")
        self._set_batch(count)
        for place, picture in enumerate(pictures):
            cuda.memcpy_htod_async(int(self._on_device[INPUT]) + place * picture.nbytes, picture, self._stream)
        if not self._context.execute_async_v3(self._stream.handle):
            raise RunError(f"{library.version()} could not run the engine; its reason is above.")
        for name, answer in self._answers.items():
            cuda.memcpy_dtoh_async(answer[:count], self._on_device[name], self._stream)
        self._done.record(self._stream)
        self._done.synchronize()
        return unbatched(*(answer[:count] for answer in self._answers.values()))

    def _set_batch(self, count: int) -> None:
        if count != self._batch:  # a change of shape costs TensorRT some planning
            if not self._context.set_input_shape(INPUT, (count, *self._shape)):
                raise UnusableEngine(f"The engine does not take {count} pictures of {self._shape}.")
            self._batch = count


def _execution_context(engine: Any) -> tuple[Any, tuple[Any, ...]]:
    """And what must outlive it. Only TensorRT-RTX offers CUDA graphs: pycuda cannot capture them."""
    settings: tuple[Any, ...] = ()
    if library.is_rtx():
        settings = (engine.create_runtime_config(),)
        settings[0].cuda_graph_strategy = library.tensorrt().CudaGraphStrategy.WHOLE_GRAPH_CAPTURE
    context = engine.create_execution_context(*settings)
    if context is None:
        raise RunError(f"{library.version()} cannot start the engine. Is the GPU's memory full?")
    return context, settings


def _free(slots: "queue.SimpleQueue[_Slot]", device: Device) -> None:
    """pycuda frees nothing on a thread where the context is not current."""
    with device.current():
        while not slots.empty():
            slots.get()
