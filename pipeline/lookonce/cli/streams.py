"""Guards the standard streams: standard error can neither fail nor block, and standard output fails with a message."""

import atexit
import io
import os
import queue
import sys
import threading
import time
from contextlib import suppress
from typing import TextIO, cast

from lookonce.runtime.base.health import BEHIND, Component
from lookonce_engines.core.text.safe_text import printable, without_secrets

UNWRITABLE = "unwritable"  # not FAILING, which is for faults that change the exit status

_MAX_WAITING = 2000  # writes
_WRITE_SECONDS = 0.05  # a caller waits so long for its line, which keeps it in order with standard output
_EXIT_SECONDS = 1.0  # the end of the process waits so long for the last lines

log_health = Component("output", "The log")


class LossyWriter(io.RawIOBase):
    """Passes bytes to a file through a thread of its own, and counts the lines that the file does not take."""

    def __init__(self, file: io.RawIOBase, health: Component) -> None:
        self._file = file
        self._health = health
        self._waiting: queue.SimpleQueue[tuple[bytes, threading.Event]] = queue.SimpleQueue()
        self._last_done = threading.Event()
        self._last_done.set()
        self._is_overflowing = False
        threading.Thread(target=self._write_in_turn, name="log writer", daemon=True).start()

    def writable(self) -> bool:
        """Return True, as `io.TextIOWrapper` requires of the stream beneath it."""
        return True

    def isatty(self) -> bool:
        """Say whether the file is a terminal, which decides about colours and the progress bar."""
        return self._file.isatty()

    def fileno(self) -> int:
        """Return the file's descriptor."""
        return self._file.fileno()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        """Queue the bytes. Wait a moment for them to be written, unless earlier ones are held up already."""
        if self._waiting.qsize() >= _MAX_WAITING:
            self._drop(data)
            return len(data)
        was_idle = self._last_done.is_set()
        done = threading.Event()
        self._last_done = done
        self._waiting.put((bytes(data), done))
        if was_idle:
            done.wait(_WRITE_SECONDS)
        return len(data)

    def drain(self, seconds: float = _EXIT_SECONDS) -> bool:
        """Wait at most so long for all that is queued, and say whether it has been dealt with."""
        return self._last_done.wait(seconds)

    def _drop(self, data: bytes) -> None:
        self._health.lose("lines", data.count(b"\n"))
        if not self._is_overflowing:
            self._is_overflowing = True
            # The change is logged, and this thread is in the middle of logging.
            threading.Thread(target=self._health.fail, args=("nothing reads it", BEHIND), daemon=True).start()

    def _write_in_turn(self) -> None:
        while True:
            data, done = self._waiting.get()
            try:
                while data:
                    written = self._file.write(data)
                    if written is None:  # a full pipe that another program has made non-blocking
                        time.sleep(_WRITE_SECONDS)
                    else:
                        data = data[written:]
            except OSError as error:
                self._health.lose("lines", data.count(b"\n"))
                self._health.fail(error.strerror or str(error), UNWRITABLE)
            else:
                if self._waiting.empty():
                    self._is_overflowing = False
                    self._health.recover()
            done.set()


class _PlainText(io.TextIOBase):
    """Takes what libraries write, such as usage errors and tracebacks, and passes it on without passwords or codes."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._stream.encoding

    def isatty(self) -> bool:
        return self._stream.isatty()

    def fileno(self) -> int:
        return self._stream.fileno()

    def write(self, text: str) -> int:
        self._stream.write(printable(without_secrets(text)))
        return len(text)

    def flush(self) -> None:
        self._stream.flush()


def guard_standard_streams() -> TextIO:
    """Replace `sys.stderr`, and return the stream beneath it, which lets colours and the progress bar through."""
    _fill_closed_descriptors()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class name that the locale cannot spell must not end a report
        sys.stdout.reconfigure(errors="backslashreplace")
    original = sys.stderr
    # The unbuffered file, so that nothing is left over for Python to fail on when it exits.
    file = cast(io.RawIOBase, getattr(original.buffer, "raw", original.buffer))
    writer = LossyWriter(file, log_health)
    stream = io.TextIOWrapper(writer, original.encoding, "backslashreplace", line_buffering=True)  # type: ignore[type-var]
    sys.stderr = _PlainText(stream)
    atexit.register(writer.drain)
    if hasattr(os, "register_at_fork"):  # a forked child has no writing thread
        os.register_at_fork(after_in_child=lambda: setattr(sys, "stderr", original))
    return stream


def flush_results() -> None:
    """Write what standard output still holds. Raise `OSError` if that fails, unless its reader has merely left."""
    with suppress(BrokenPipeError):
        try:
            sys.stdout.flush()
        except OSError:
            # Python would try again as it exits, and change the exit status to 120.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise


def _fill_closed_descriptors() -> None:
    """Hold the place of a closed standard stream, or the next file to be opened would get what is meant for it."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDONLY)  # so that a write fails, and its loss is noticed
            os.set_inheritable(descriptor, True)
            setattr(sys, name, os.fdopen(descriptor, mode, encoding="utf-8"))
