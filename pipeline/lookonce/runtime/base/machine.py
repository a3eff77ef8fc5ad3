"""Finds how many cores this process may use, and keeps libraries from wasting memory and threads."""

import ctypes
import os
import platform

# Under taskset or a container's CPU set, that is fewer cores than the machine has.
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def release_freed_memory() -> None:
    """Return freed memory to the system. glibc keeps the most that each thread has held, which creeps up for days."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def tame_opencv() -> None:
    """Switch off OpenCV's own threads and messages, for the whole process."""
    import cv2

    cv2.setNumThreads(1)  # the stages fill the cores already
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # a bad picture gets our message, not two
