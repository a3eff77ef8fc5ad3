"""Finds how many cores this process may use, and keeps libraries from wasting memory and threads."""

import contextlib
import ctypes
import os
import platform

# Under taskset or a container's CPU set, that is fewer cores than the machine has.
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def release_freed_memory() -> None:
    """Return freed memory to the system. glibc keeps the most that each thread has held, which creeps up for days."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def wake_without_preempting() -> None:
    """Make the calling thread wait for a core when it wakes, on Linux. Its share of the cores stays the same.

    A thread that takes the core from the GIL's holder must at once wait for the GIL, and so must all others.
    """
    with contextlib.suppress(OSError):  # a sandbox may forbid it
        if hasattr(os, "SCHED_BATCH") and os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def tame_opencv() -> None:
    """Switch off OpenCV's own threads and messages, for the whole process."""
    import cv2

    cv2.setNumThreads(1)  # the stages fill the cores already
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # a bad picture gets our message, not two
