"""Runs a build step in a child process.

Exporting and compiling a network take several times the memory of running it, and PyTorch can never be unloaded. A
process that watches cameras for months should carry neither that memory nor PyTorch.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from lookonce_engines.core.errors import LookonceError, RunError

POLL_SECONDS = 0.1  # how often a wait looks whether it has been cancelled

_cancellation: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)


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
    """Call a picklable function in a new process, wait for it, and raise here whatever error it ends with."""
    # Not multiprocessing: it would run the caller's script again, or fork a process that has threads.
    search_path = [str(Path(__file__).parents[3])]  # a checkout's package need not be installed
    if inherited := os.environ.get("PYTHONPATH"):
        search_path.append(inherited)
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(search_path)},
        start_new_session=True,  # a run that drains after Ctrl-C still needs the engine
    ) as child:
        try:
            reply = _reply_of(child, pickle.dumps((function, arguments)))
        finally:
            child.kill()  # it would handle SIGTERM only after a call into a runtime, which can take minutes
    if child.returncode:
        raise RunError(f"Building the engine ended with status {child.returncode}. Is there enough memory?")
    if error := pickle.loads(reply):
        raise error


def _reply_of(child: "subprocess.Popen[bytes]", request: bytes) -> bytes:
    """Send the pickled call `request` to the child and return its reply, or raise `Cancelled`."""
    assert child.stdin
    with suppress(BrokenPipeError), child.stdin:  # if the child has died, its status says so
        child.stdin.write(request)
    child.stdin = None  # or `communicate` would flush it
    while True:
        raise_if_cancelled()
        with suppress(subprocess.TimeoutExpired):
            return child.communicate(timeout=POLL_SECONDS)[0]


def _serve() -> None:
    """Run as the child process: make the pickled call on standard input, and reply with its error or None."""
    reply = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the reply
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # so that half-written files are removed
    outcome: Exception | None = None
    try:
        function, arguments = pickle.load(sys.stdin.buffer)
        function(*arguments)
    except (LookonceError, OSError) as error:
        outcome = error
    except Exception:
        outcome = RunError(f"Building the engine failed:\n{traceback.format_exc()}")
    with reply:
        pickle.dump(outcome, reply)
    os._exit(0)  # tidying up after PyTorch takes half a second


if __name__ == "__main__":
    _serve()
