"""Makes batches in advance for a GPU, in other processes: threads would hold the GIL that the training loop needs."""

import io
import multiprocessing
import os
import pickle
import signal
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from lookonce_engines.core.geometry import Floats, Size
from lookonce_engines.training.feeding.batches import Batch, Batches

BatchMaker = Callable[[int, Size, bool], Batch]  # from the step, the size and whether mosaics are allowed

_batches: Batches  # in a worker


@contextmanager
def prefetching(batches: Batches, workers: int, scratch: Path) -> Iterator[BatchMaker]:
    """Yield a function that returns batches which worker processes have made in advance.

    Pixels come back as files in `scratch`: a pipe is slow, and a container's shared memory is too small.
    """
    shared = scratch / "batches.pickle"  # if the batches were an argument, the workers would start one after another
    shared.write_bytes(pickle.dumps(batches))
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker, (shared,))
    under_way: dict[tuple[int, Size, bool], Future[tuple[Path, Floats]]] = {}

    def make(step: int, size: Size, mosaic: bool) -> Batch:
        wanted = [(number, size, mosaic) for number in range(step, step + workers + 1)]
        for outdated in under_way.keys() - wanted:
            future = under_way.pop(outdated)
            future.cancel()
            future.add_done_callback(_discard)
        for request in wanted:
            if request not in under_way:
                under_way[request] = pool.submit(_write_batch, scratch, *request)
        path, truths = under_way.pop(wanted[0]).result()
        pixels = np.load(path)
        path.unlink()
        return Batch(pixels, truths)

    try:
        yield make
    finally:
        pool.shutdown(cancel_futures=True)


def _discard(future: Future[tuple[Path, Floats]]) -> None:
    if not future.cancelled() and not future.exception():
        path, _ = future.result()
        path.unlink()


def _start_worker(shared: Path) -> None:
    global _batches
    _batches = pickle.loads(shared.read_bytes())
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches workers too, but the run must finish its step
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _write_batch(scratch: Path, step: int, size: Size, mosaic: bool) -> tuple[Path, Floats]:
    batch = _batches.make(step, size, mosaic)
    path = scratch / f"{uuid.uuid4()}.npy"
    content = io.BytesIO()
    np.save(content, batch.pixels)
    path.write_bytes(content.getbuffer())  # NumPy's own writing does not say that a disk is full
    return path, batch.truths
