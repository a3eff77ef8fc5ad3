"""Chooses the device and the precision of a run, and joins the other processes under torchrun."""

import ctypes
import os
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed

from lookonce_engines.core.errors import RunError
from lookonce_engines.nn.devices import chosen_device
from lookonce_engines.nn.winograd import WinogradConv2d

_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
_BF16_MARGIN = 1.1  # how many times as fast as fp32 it has to be, to be worth its rounding
# Parameters of mallopt, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


@dataclass(frozen=True)
class Hardware:
    """Describes where this process trains, and its place among the processes of the run."""

    device: torch.device
    precision: str = "fp32"
    rank: int = 0
    processes: int = 1

    @property
    def is_main_process(self) -> bool:
        """Say whether this is the first of torchrun's processes, or the only one.

        Only it validates and writes files.
        """
        return self.rank == 0

    def autocast(self) -> torch.autocast:
        """Return a context in which PyTorch computes in the run's precision."""
        return torch.autocast(self.device.type, _TYPES[self.precision], enabled=self.precision != "fp32")

    def max_over_processes(self, *values: float) -> list[float]:
        """Return each value's maximum over torchrun's processes, so that all agree on the time and on when to stop."""
        if self.processes == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()


def process_rank() -> int:
    """Return the number that torchrun gave this process, or 0."""
    return int(os.environ.get("RANK", 0))


@contextmanager
def training_hardware(device_name: str, precision: str) -> Iterator[Hardware]:
    """Set up the device for the block. Under torchrun, also join the other processes."""
    device = torch.device(chosen_device(device_name, int(os.environ.get("LOCAL_RANK", 0))))
    if device.type == "cpu":
        _keep_freed_memory()
    elif device.type == "cuda":
        torch.cuda.set_device(device)  # `cudnn.benchmark` stays off: its trials take most of a minute for each size
    precision = _fastest_precision(device) if precision == "auto" else precision
    hardware = Hardware(device, precision, process_rank(), int(os.environ.get("WORLD_SIZE", 1)))
    if hardware.processes > 1:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield hardware
    except torch.OutOfMemoryError:
        raise RunError(f"{device} ran out of memory. Give more --subdivisions, or a smaller --batch.") from None
    finally:
        if hardware.processes > 1:
            distributed.destroy_process_group()


def _fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # Many CPUs only emulate bf16, so a typical layer is timed.
    if device.type == "cpu" and _BF16_MARGIN * _seconds_for_a_layer("bf16") < _seconds_for_a_layer("fp32"):
        return "bf16"
    return "fp32"


def _seconds_for_a_layer(precision: str) -> float:
    layer = WinogradConv2d(128, 128, 3, padding=1, bias=False)
    features = torch.ones(2, 128, 24, 24).contiguous(memory_format=torch.channels_last)
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.5:
        start = time.perf_counter()
        with Hardware(features.device, precision).autocast():
            output = layer(features)
        output.sum().backward()
        times.append(time.perf_counter() - start)
    return min(times)


def _keep_freed_memory() -> None:
    """Stop glibc from returning large freed blocks to the system, which would cost page faults at every step."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_M_MMAP_MAX, 0)
        library.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
