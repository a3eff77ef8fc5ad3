"""Shortens the command's start, most of which is imports.

These measures change the whole process, so the Python interface takes none of them.
"""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def skip_unused_imports() -> None:
    """Keep libraries from importing parts that no command uses."""
    # OpenVINO does without its converter of other frameworks' models if that cannot be imported.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]


def let_blas_threads_sleep() -> None:
    """Keep OpenBLAS's idle threads from spinning. Call this before NumPy is imported.

    NumPy, OpenCV and SciPy each load an OpenBLAS, which starts a thread for every further core. By default each thread
    spins for a tenth of a second, at its start and after each job.
    """
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # 2^20 cycles, or a third of a millisecond


@contextmanager
def importing() -> Iterator[None]:
    """Hide what the block imports from the garbage collector.

    Modules are never garbage, and searching them for it would be a sixth of a short run.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
