"""A GPU's primary context, which TensorRT and PyTorch share, and its pinned memory."""

import functools
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numpy.typing import DTypeLike, NDArray

from lookonce_engines.backends.tensorrt.library import imported
from lookonce_engines.core.errors import RunError


class Device:
    def __init__(self, number: int) -> None:
        self.cuda: Any = imported("pycuda.driver")
        self.cuda.init()
        self._number = number
        self._context = self.cuda.Device(number).retain_primary_context()
        self._pool = imported("pycuda.tools").PageLockedMemoryPool()
        weakref.finalize(self, self._free_pool)  # at exit, after the engines' own

    @contextmanager
    def current(self) -> Iterator[None]:
        """Every thread must do this around CUDA calls, and pycuda aborts if one ends without having undone it."""
        self._context.push()
        try:
            yield
        except self.cuda.Error as error:
            raise RunError(f"cuda:{self._number} failed: {error}") from error
        finally:
            self._context.pop()

    def pinned(self, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
        """The GPU reads and writes it without the CPU's help. It returns to the pool with its last reference."""
        with self.current():
            array: NDArray[Any] = self._pool.allocate(shape, dtype)
        return array

    def _free_pool(self) -> None:
        with self.current():
            self._pool.free_held()


open_device = functools.cache(Device)
