"""Opens a GPU through pycuda."""

import functools
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import DTypeLike, NDArray

from lookonce_engines.backends.tensorrt.library import imported
from lookonce_engines.core.errors import RunError


class CudaDevice:
    """Holds a GPU's primary context, which TensorRT and PyTorch share, and a pool of pinned memory."""

    def __init__(self, number: int) -> None:
        self.cuda: Any = imported("pycuda.driver")
        self.cuda.init()
        self._number = number
        self._context = self.cuda.Device(number).retain_primary_context()
        self._pool = imported("pycuda.tools").PageLockedMemoryPool()
        weakref.finalize(self, self._free_pool)  # at exit, after the engines have been freed

    @contextmanager
    def current(self) -> Iterator[None]:
        """Make this GPU's context current on the calling thread during the block, as every CUDA call needs.

        The context is popped after each use, since pycuda aborts if a thread ends while a context is current.
        """
        self._context.push()
        try:
            yield
        except self.cuda.Error as error:
            raise RunError(f"cuda:{self._number} failed: {error}") from error
        finally:
            self._context.pop()

    def pinned(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """Return an uninitialised array in page-locked memory, which the GPU reads and writes without the CPU's help.

        The memory goes back to this device's pool when the last reference to the array is dropped.
        """
        with self.current():
            array: NDArray[Any] = self._pool.allocate(shape, dtype)
        return array

    def _free_pool(self) -> None:
        with self.current():
            self._pool.free_held()


@functools.cache
def open_device(number: int) -> CudaDevice:
    """Return the GPU of this number. Each is opened once in a process."""
    return CudaDevice(number)
