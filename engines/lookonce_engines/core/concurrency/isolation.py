"""Runs build steps in a child process.

Exporting and compiling a network take several times the memory of running it, and PyTorch can never be unloaded. A
process that watches cameras for months should carry neither that memory nor PyTorch.
"""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any

from lookonce_engines.core.errors import LookonceError, RunError

POLL_SECONDS = 0.1  # how often a wait looks whether it has been cancelled

_cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)
_shared_child: ContextVar["_Child | None"] = ContextVar("shared_child", default=None)


class Cancelled(RunError):
    """Reports that a build was stopped because nobody needs it any longer."""


@contextmanager
def cancelled_by(event: threading.Event) -> Iterator[None]:
    """Make the builds that this thread runs or waits for inside the block raise `Cancelled` once `event` is set."""
    token = _cancellation.set(event)
    try:
        yield
    finally:
        _cancellation.reset(token)


def raise_if_cancelled() -> None:
    """Raise `Cancelled` if this thread is inside a `cancelled_by` block whose event has been set."""
    event = _cancellation.get()
    if event and event.is_set():
        raise Cancelled("The build was cancelled.")


def isolated(function: Callable[..., object], *arguments: Any) -> None:
    """Call a picklable function in a child process, wait for it, and raise here whatever error it ends with."""
    with one_child() as child:
        child.call(function, arguments)


@contextmanager
def one_child() -> Iterator["_Child"]:
    """Let this thread's `isolated` calls inside the block share one process, which ends with the outermost block.

    Each new process would spend most of a second on importing its libraries.
    """
    if child := _shared_child.get():
        yield child
        return
    with closing(_Child()) as child:
        token = _shared_child.set(child)
        try:
            yield child
        finally:
            _shared_child.reset(token)


class _Child:
    """Makes calls in a child process, which starts with the first of them."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        """Have the process call the function, and raise the error that it ends with, or `Cancelled`."""
        process = self._process = self._process or _start_child()
        replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        request = pickle.dumps((function, arguments))
        # Only a thread can wait for a pipe on every system. It ends with the reply, or with the process.
        threading.Thread(target=lambda: replies.put(_exchange(process, request)), daemon=True).start()
        reply = None
        while reply is None:
            raise_if_cancelled()
            with suppress(queue.Empty):
                reply = replies.get(timeout=POLL_SECONDS)
        if not reply:
            raise RunError(f"Building the engine ended with status {process.wait()}. Is there enough memory?")
        if error := pickle.loads(reply):
            raise error

    def close(self) -> None:
        """End the process, and any call that is under way."""
        if self._process:
            with suppress(BrokenPipeError), self._process as process:
                process.kill()  # it would handle SIGTERM only after a call into a runtime, which can take minutes


def _start_child() -> "subprocess.Popen[bytes]":
    # Not multiprocessing: it would run the caller's script again, or fork a process that has threads.
    search_path = [str(Path(__file__).parents[3])]  # a checkout's package need not be installed
    if inherited := os.environ.get("PYTHONPATH"):
        search_path.append(inherited)
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(search_path)},
        start_new_session=True,  # a run that drains after Ctrl-C still needs the engine
    )


def _exchange(process: "subprocess.Popen[bytes]", request: bytes) -> bytes:
    """Send a request to the child process and return its reply, or empty bytes if the process has ended."""
    assert process.stdin and process.stdout
    try:
        _send(request, process.stdin)
        return _receive(process.stdout)
    except (OSError, ValueError):  # the pipes are broken, or have been closed
        return b""


def _send(message: bytes, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe)  # which marks where it ends
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    """Return the next message, or empty bytes if the other process has ended."""
    try:
        return bytes(pickle.load(pipe))
    except (EOFError, pickle.UnpicklingError):
        return b""


def _serve() -> None:
    """Run as the child process: make each pickled call on standard input, and reply with its error or None."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the replies
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that half-written files are removed
    while request := _receive(sys.stdin.buffer):
        _send(pickle.dumps(_error_of(request)), replies)
    os._exit(0)  # tidying up after PyTorch takes half a second


def _error_of(request: bytes) -> Exception | None:
    """Make a pickled call, and return the error that it ends with."""
    try:
        function, arguments = pickle.loads(request)
        function(*arguments)
    except (LookonceError, OSError) as error:
        return error
    except Exception:
        return RunError(f"Building the engine failed:\n{traceback.format_exc()}")
    return None


if __name__ == "__main__":
    _serve()
