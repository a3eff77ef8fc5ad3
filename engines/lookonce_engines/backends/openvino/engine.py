"""Building, loading and running OpenVINO engines."""

import mmap
import queue
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lookonce_engines.backends.engine import Candidates, Plan
from lookonce_engines.backends.openvino.library import core, ov
from lookonce_engines.backends.openvino.winograd import apply_winograd
from lookonce_engines.core import forking
from lookonce_engines.core.geometry import Pixels

# Always given: left alone, OpenVINO computes "fp32" in bf16 wherever it can. Under bf16 it keeps
# everything after the last convolution in fp32, so boxes are decoded exactly.
_FLOAT_TYPES = {"fp32": "f32", "int8": "f32", "bf16": "bf16", "fp16": "f16"}


class OpenVinoEngine:
    max_batch = 1  # on a CPU, streams side by side do what batches do on a GPU

    def __init__(self, compiled: Any, blob: Any = None) -> None:
        self._compiled = compiled
        self.concurrency: int = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._idle: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for _ in range(self.concurrency):
            self._idle.put(compiled.create_infer_request())
        self._blob = blob  # the compiled model points into it
        forking.never_free_in_a_child(self)

    def to_bytes(self) -> bytes:
        """For `OpenVinoBackend.load`."""
        return bytes(self._compiled.export_model().getbuffer())

    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        request = self._idle.get()
        try:
            return [self._run_one(request, picture) for picture in pictures]
        finally:
            self._idle.put(request)

    @staticmethod
    def _run_one(request: Any, picture: Pixels) -> Candidates:
        request.set_input_tensor(ov.Tensor(picture[None], shared_memory=True))
        rows, cutoff = request.infer(share_outputs=True).values()
        return Candidates(rows[0].copy(), float(cutoff[0]))


def compile_onnx(onnx: bytes, plan: Plan, low_latency: bool = False) -> Any:
    model = core().read_model(onnx)
    if plan.method == "winograd":
        apply_winograd(model, int8=plan.precision == "int8")
    return core().compile_model(model, "CPU", _settings(plan, low_latency))


@contextmanager
def _kept_out_of_memory(mapping: mmap.mmap) -> Iterator[None]:
    """OpenVINO reads each kernel once, to repack it. Dropping the pages meanwhile keeps them from counting twice."""
    loaded = threading.Event()

    def drop_pages() -> None:
        is_last = False
        while hasattr(mmap, "MADV_DONTNEED") and not is_last:
            is_last = loaded.wait(0.02)
            mapping.madvise(mmap.MADV_DONTNEED)  # the file is still there for what is read again

    with ThreadPoolExecutor(1) as pool:
        pool.submit(drop_pages)
        try:
            yield
        finally:
            loaded.set()


def _settings(plan: Plan, low_latency: bool) -> dict[str, Any]:
    return {
        "PERFORMANCE_HINT": "LATENCY" if low_latency else "THROUGHPUT",
        "INFERENCE_PRECISION_HINT": _FLOAT_TYPES[plan.precision],
        "ENABLE_CPU_PINNING": False,  # decoders and encoders share these cores
    }


def load_engine(built: Path, plan: Plan, low_latency: bool) -> "OpenVinoEngine":
    with built.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    blob = ov.Tensor(np.frombuffer(mapping, np.uint8), shared_memory=True)
    with _kept_out_of_memory(mapping):
        compiled = core().import_model(blob, "CPU", _settings(plan, low_latency))
    return OpenVinoEngine(compiled, blob)
