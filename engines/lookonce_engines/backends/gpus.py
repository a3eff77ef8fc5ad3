"""Asks NVIDIA's driver which GPUs there are.

It uses only ctypes, so that lookonce can see a GPU without any GPU package, and say which package to install.
"""

import ctypes
import functools
import sys
from typing import NamedTuple

from lookonce_engines.core.errors import InputError

MAX_BATCH = 8  # the most pictures that a GPU's engine takes in one call
SLOTS = 2  # batches under way: one is copied to or from the GPU while the other is computed

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
# From cuda.h.
_CUDA_SUCCESS = 0
_CUDA_ERROR_NO_DEVICE = 100
_COMPUTE_CAPABILITY_MAJOR = 75
_COMPUTE_CAPABILITY_MINOR = 76


class Gpu(NamedTuple):
    """Describes one NVIDIA GPU."""

    number: int
    name: str
    capability: str  # the compute capability, such as 8.6
    megabytes: int

    @property
    def device(self) -> str:
        """Return the name by which --device chooses this GPU, such as cuda:0."""
        return f"cuda:{self.number}"


class Driver(NamedTuple):
    """Describes NVIDIA's driver and the GPUs that it finds."""

    cuda_version: int = 0  # the newest that it supports: 12060 is 12.6, and 0 means that there is no driver
    gpus: tuple[Gpu, ...] = ()
    problem: str = ""  # why there are no GPUs

    @property
    def cuda_major(self) -> int:
        """Return the major version of the newest CUDA that the driver supports."""
        return self.cuda_version // 1000

    @property
    def cuda_minor(self) -> int:
        """Return the minor version of the newest CUDA that the driver supports."""
        return self.cuda_version % 1000 // 10

    def gpu(self, device: str, wanted_by: str) -> Gpu:
        """Return the GPU that `device` (`auto`, `cuda` or `cuda:N`) stands for, or raise `InputError`.

        `wanted_by` says what needs the GPU, such as "--backend tensorrt", and begins the error's message.
        """
        if not self.gpus:
            raise InputError(f"{wanted_by} needs an NVIDIA GPU, and {self.problem}.")
        for gpu in self.gpus:
            if device in ("auto", "cuda", gpu.device):
                return gpu
        present = ", ".join(f"{gpu.device} ({gpu.name})" for gpu in self.gpus)
        raise InputError(f"{wanted_by} cannot use --device {device}. This machine's GPUs: {present}.")


@functools.cache
def driver() -> Driver:
    """Return the CUDA version and the GPUs that this machine's NVIDIA driver reports. The driver is asked only once."""
    try:
        cuda = ctypes.CDLL(_LIBRARY)
    except OSError:
        return Driver(problem="this machine has no NVIDIA driver")
    version = _integer_from(cuda, "cuDriverGetVersion")
    status = cuda.cuInit(0)
    if status not in (_CUDA_SUCCESS, _CUDA_ERROR_NO_DEVICE):
        return Driver(version, problem=f"the driver fails with CUDA error {status}. If it was just updated, reboot")
    gpus = tuple(_describe_gpu(cuda, number) for number in range(_integer_from(cuda, "cuDeviceGetCount")))
    return Driver(version, gpus, "" if gpus else "the driver finds none")


def _describe_gpu(cuda: ctypes.CDLL, number: int) -> Gpu:
    handle = _integer_from(cuda, "cuDeviceGet", number)
    name = ctypes.create_string_buffer(256)
    cuda.cuDeviceGetName(name, len(name), handle)
    memory = ctypes.c_size_t()
    cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), handle)
    major = _integer_from(cuda, "cuDeviceGetAttribute", _COMPUTE_CAPABILITY_MAJOR, handle)
    minor = _integer_from(cuda, "cuDeviceGetAttribute", _COMPUTE_CAPABILITY_MINOR, handle)
    return Gpu(number, name.value.decode(), f"{major}.{minor}", memory.value // 2**20)


def _integer_from(cuda: ctypes.CDLL, function: str, *arguments: int) -> int:
    """Call the named function of the CUDA driver, and return the int that it writes through its first argument."""
    answer = ctypes.c_int()
    cuda[function](ctypes.byref(answer), *arguments)
    return answer.value
