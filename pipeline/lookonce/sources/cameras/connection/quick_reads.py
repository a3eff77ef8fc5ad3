"""Reads a camera's packets without taking the GIL for FFmpeg's checks of the timeout, unless a read takes long.

FFmpeg asks whether to give up six times for each network packet, and a frame of 1080p may have hundreds of those. While
a container has a timeout, PyAV takes the GIL to answer. Many cameras then pass the GIL to and fro, and little else
runs.

PyAV has no call that changes the timeout during a read, so this module writes it into the container's memory. It clears
the timeout at the start of each read, and another thread restores `PYAV_TIMEOUT` if the read goes on. If that field
cannot be found in some version of PyAV, packets are read in the ordinary way.
"""

import ctypes
import itertools
import threading
import time
from collections.abc import Generator
from typing import Any

from av.container import InputContainer

from lookonce.sources.cameras.connection.interrupts import PYAV_TIMEOUT

_NO_TIMEOUT = -1.0
_QUICK_SECONDS = 0.1
_DOUBLE_BYTES = ctypes.sizeof(ctypes.c_double)


class _Timeout:
    """Sets the timeout of a container that is being demuxed. It keeps the container alive."""

    def __init__(self, container: InputContainer, field: ctypes.c_double) -> None:
        self._container = container
        self._field = field
        self._lifted_at = 0.0

    def lift(self) -> None:
        self._lifted_at = time.monotonic()
        self._field.value = _NO_TIMEOUT

    def restore(self) -> None:
        self._field.value = PYAV_TIMEOUT

    def restore_if_late(self) -> None:
        if time.monotonic() - self._lifted_at > _QUICK_SECONDS:
            self.restore()


class _Restorer:
    """Restores the timeouts of reads that go on, from one thread that runs while there are any to watch."""

    def __init__(self) -> None:
        self._timeouts: set[_Timeout] = set()
        self._thread: threading.Thread | None = None
        self._changed = threading.Condition()

    def add(self, timeout: _Timeout) -> None:
        with self._changed:
            self._timeouts.add(timeout)
            if not (self._thread and self._thread.is_alive()):  # a forked process has lost it
                self._thread = threading.Thread(target=self._run, name="lookonce-timeouts", daemon=True)
                self._thread.start()

    def remove(self, timeout: _Timeout) -> None:
        with self._changed:
            self._timeouts.remove(timeout)
            self._changed.notify()

    def _run(self) -> None:
        with self._changed:
            while self._timeouts:
                for timeout in self._timeouts:
                    timeout.restore_if_late()
                self._changed.wait(_QUICK_SECONDS / 2)
            self._thread = None


_restorer = _Restorer()


def quick_reads(container: InputContainer) -> Generator[Any]:
    """Yield the packets of a container that was opened with `PYAV_TIMEOUT`. Close this before the container."""
    packets = container.demux()
    yield from itertools.islice(packets, 1)  # with the first, PyAV sets the timeout
    field = _timeout_field(container)
    if field is None:
        yield from packets
        return
    timeout = _Timeout(container, field)
    _restorer.add(timeout)
    try:
        timeout.lift()
        for packet in packets:
            timeout.restore()
            yield packet
            timeout.lift()
    finally:
        _restorer.remove(timeout)


def _timeout_field(container: InputContainer) -> ctypes.c_double | None:
    """Return the one place in the container's own memory that holds `PYAV_TIMEOUT`, or None."""
    offsets = range(0, type(container).__basicsize__ - _DOUBLE_BYTES + 1, _DOUBLE_BYTES)
    fields = (ctypes.c_double.from_address(id(container) + offset) for offset in offsets)
    matches = [field for field in fields if field.value == PYAV_TIMEOUT]
    return matches[0] if len(matches) == 1 else None
