"""Compiles, loads and runs OpenVINO engines."""

import mmap
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from typing_extensions import override

from lookonce_engines.backends.engine import Candidates, Engine, Plan, Slots
from lookonce_engines.backends.openvino.library import core, ov
from lookonce_engines.backends.openvino.pooling import pool_whole_rows
from lookonce_engines.backends.openvino.scaling import scale_before_transposing
from lookonce_engines.backends.openvino.winograd.rewriting import apply_winograd
from lookonce_engines.core.concurrency import forking
from lookonce_engines.core.geometry import Pixels

# The type is always given: left alone, OpenVINO computes "fp32" in bf16 wherever it can. Under bf16 it keeps
# everything after the last convolution in fp32, so boxes are decoded exactly.
_FLOAT_TYPES = {"fp32": "f32", "int8": "f32", "bf16": "bf16", "fp16": "f16"}
_DROP_PAGES_EVERY_SECONDS = 0.02
# With a second request queued inside OpenVINO, a stream goes on at once instead of waiting for a Python thread.
_REQUESTS_A_STREAM = 2


class OpenVinoEngine(Engine):
    """Runs a model that OpenVINO has compiled, on the CPU.

    For a model that was loaded from a file, `blob` is the file's mapped memory, which must outlive the model.
    """

    max_batch = 1  # on a CPU, streams side by side do what batches do on a GPU

    def __init__(self, compiled: Any, blob: Any = None) -> None:
        self._compiled = compiled
        self.concurrency = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._slots = Slots()
        for _ in range(_REQUESTS_A_STREAM * self.concurrency):
            self._slots.add(_RequestSlot(compiled, blob))
        forking.never_free_in_a_child(self)

    def to_bytes(self) -> bytes:
        """Return the compiled model serialised, as the content of a file that `load_engine` reads."""
        return bytes(self._compiled.export_model().getbuffer())

    @override
    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        return self._slots.run(pictures)

    @override
    def close(self) -> None:
        self._compiled = None  # each slot keeps the model for as long as it needs it
        self._slots.close()


class _RequestSlot:
    """Holds one inference request, which runs on one of OpenVINO's streams."""

    def __init__(self, compiled: Any, blob: Any) -> None:
        self._request = compiled.create_infer_request()
        self._compiled = compiled
        self._blob = blob

    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        return [self._run_one(picture) for picture in pictures]

    def close(self) -> None:
        del self._request, self._compiled, self._blob  # in this order, since each points into the next

    def _run_one(self, picture: Pixels) -> Candidates:
        self._request.set_input_tensor(ov.Tensor(picture[None], shared_memory=True))
        rows, cutoff = self._request.infer(share_outputs=True).values()
        return Candidates(rows[0].copy(), float(cutoff[0]))


def compile_onnx(onnx: bytes, plan: Plan, low_latency: bool = False) -> Any:
    """Compile a serialised ONNX network in the `plan`'s precision and method, and return OpenVINO's compiled model.

    For int8, the network must be quantised already. `low_latency` spends all cores on one picture at a time.
    """
    model = core().read_model(onnx)
    scale_before_transposing(model)
    if plan.precision == "int8":
        pool_whole_rows(model)
    if plan.method == "winograd":
        apply_winograd(model, int8=plan.precision == "int8")
    return core().compile_model(model, "CPU", _settings(plan, low_latency))


def load_engine(built: Path, plan: Plan, low_latency: bool) -> OpenVinoEngine:
    """Load the engine in the file `built`, which is mapped into memory and not copied.

    `plan` is the precision and method with which it was built. `low_latency` spends all cores on one picture at a time.
    """
    with built.open("rb") as file:
        mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    blob = ov.Tensor(np.frombuffer(mapping, np.uint8), shared_memory=True)
    with _dropping_pages(mapping):
        compiled = core().import_model(blob, "CPU", _settings(plan, low_latency))
    return OpenVinoEngine(compiled, blob)


@contextmanager
def _dropping_pages(mapping: mmap.mmap) -> Iterator[None]:
    """Keep dropping a mapped file's pages from memory while the block runs, and drop them once more at its end.

    OpenVINO reads each kernel once, to repack it, so the weights would otherwise be in memory twice.
    """
    loaded = threading.Event()

    def drop_pages() -> None:
        is_last = False
        while not is_last:
            is_last = loaded.wait(_DROP_PAGES_EVERY_SECONDS)
            mapping.madvise(mmap.MADV_DONTNEED)  # a page that is needed again is read back from the file

    with ThreadPoolExecutor(1) as pool:
        if hasattr(mmap, "MADV_DONTNEED"):  # Windows has no such call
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
