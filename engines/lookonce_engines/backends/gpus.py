"""Asks NVIDIA's driver which GPUs there are. It needs no package, so it can say which one is missing."""

import ctypes
import functools
import sys
from typing import NamedTuple

from lookonce_engines.core.errors import InputError

MAX_BATCH = 8
SLOTS = 2  # batches under way: one travels while the other is computed

_LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_CAPABILITY_MAJOR, _CAPABILITY_MINOR, _NO_DEVICE = 75, 76, 100  # cuda.h


class Gpu(NamedTuple):
    number: int
    name: str
    capability: str
    megabytes: int

    @property
    def device(self) -> str:
        return f"cuda:{self.number}"


class Driver(NamedTuple):
    cuda_version: int = 0  # the newest that it supports: 12060 is 12.6
    gpus: tuple[Gpu, ...] = ()
    problem: str = ""  # why there are none

    @property
    def cuda_major(self) -> int:
        return self.cuda_version // 1000

    def gpu(self, device: str, wanted_by: str) -> Gpu:
        """`device` is auto, cuda or cuda:N."""
        if not self.gpus:
            raise InputError(f"{wanted_by} needs an NVIDIA GPU, and {self.problem}.")
        for gpu in self.gpus:
            if device in ("auto", "cuda", gpu.device):
                return gpu
        present = ", ".join(f"{gpu.device} ({gpu.name})" for gpu in self.gpus)
        raise InputError(f"{wanted_by} cannot use --device {device}. This machine's GPUs: {present}.")


@functools.cache
def driver() -> Driver:
    try:
        cuda = ctypes.CDLL(_LIBRARY)
    except OSError:
        return Driver(problem="this machine has no NVIDIA driver")

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        getattr(cuda, function)(ctypes.byref(answer), *arguments)
        return answer.value

    version, status = ask("cuDriverGetVersion"), cuda.cuInit(0)
    if status not in (0, _NO_DEVICE):
        return Driver(version, problem=f"the driver fails with CUDA error {status}. If it was just updated, reboot")
    gpus = []
    for number in range(ask("cuDeviceGetCount")):
        handle, name, memory = ask("cuDeviceGet", number), ctypes.create_string_buffer(256), ctypes.c_size_t()
        cuda.cuDeviceGetName(name, len(name), handle)
        cuda.cuDeviceTotalMem_v2(ctypes.byref(memory), handle)
        major, minor = (ask("cuDeviceGetAttribute", key, handle) for key in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR))
        gpus.append(Gpu(number, name.value.decode(), f"{major}.{minor}", memory.value >> 20))
    return Driver(version, tuple(gpus), "" if gpus else "the driver finds none")
