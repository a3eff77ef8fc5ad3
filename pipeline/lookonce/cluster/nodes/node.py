"""Runs a node of a Ray cluster on this machine."""

import atexit
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path

import psutil

from lookonce.cluster.nodes.ray_setup import TOKEN_VARIABLE, HeadAddress, configure_ray, no_head_error, resolve_address
from lookonce.runtime.base.machine import CORES
from lookonce_engines.core.concurrency.signals import on_first_signal
from lookonce_engines.core.errors import InputError, RunError

_REMINDER_SECONDS = 15
_COMMON_FLAGS = (
    f"--object-store-memory={1 << 30}",  # only models and engines pass through it; its default is a third of the memory
    # 0 stands for any free port.
    "--min-worker-port=0",
    "--max-worker-port=0",
    "--dashboard-agent-listen-port=0",
    "--log-color=false",
)


def run_node(address: str, is_head: bool) -> None:
    """Be the head at `address`, or join the head there. Return when Ctrl-C or SIGTERM has ended the node."""
    if not os.environ.get(TOKEN_VARIABLE):
        advice = f"Set {TOKEN_VARIABLE} to one secret on every machine."
        raise InputError(f"Whoever reaches a node can run code on it. {advice}")
    head = resolve_address(address)
    configure_ray(head)
    if is_head and head.is_listening():
        raise InputError(f"Something listens at {address} already.")
    if not is_head and not head.is_listening():
        raise no_head_error(address)
    with _until_a_signal() as leave_if_signalled:
        _run_ray(head, is_head, leave_if_signalled)


@contextmanager
def _until_a_signal() -> Iterator[Callable[[], None]]:
    """Yield a function that leaves the block quietly if Ctrl-C or SIGTERM has come. End Ray's processes at the exit.

    The signal does not interrupt the block at once, since an exception in the middle of Ray's start can deadlock it.
    """
    descendants: list[psutil.Process] = []
    atexit.register(_kill, descendants)  # after Ray's own hook, which misses those that were still starting
    signalled = threading.Event()
    # A start that is stuck never calls the function, so a second signal interrupts it after all.
    reminder = threading.Timer(_REMINDER_SECONDS, os.kill, (os.getpid(), signal.SIGINT))
    reminder.daemon = True

    def note_signal() -> None:
        signalled.set()
        reminder.start()

    def leave_if_signalled() -> None:
        if signalled.is_set():
            raise KeyboardInterrupt  # only an exception leaves Ray's loop

    with suppress(KeyboardInterrupt), on_first_signal(note_signal):
        yield leave_if_signalled
    reminder.cancel()
    descendants.extend(psutil.Process().children(recursive=True))


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _run_ray(head: HeadAddress, is_head: bool, leave_if_signalled: Callable[[], None]) -> None:
    from lookonce.cluster.nodes import ray_internals

    with ExitStack() as stack:
        stack.enter_context(ray_internals.without_api_server())
        stack.enter_context(ray_internals.without_sigterm_handler())
        stack.enter_context(ray_internals.calling_each_second(leave_if_signalled))
        if not is_head and head.is_loopback:
            stack.enter_context(ray_internals.joining_on_loopback(head.host))
        stack.enter_context(redirect_stdout(sys.stderr))  # what Ray prints are messages, which may be lost
        flags = _flags(head, is_head, _private_folder(ray_internals.temporary_folder()))
        try:
            ray_internals.start_and_block(flags)
        except Exception as error:  # Ray has no common class for a port in use, a wrong token or another version
            if isinstance(error.__cause__, KeyboardInterrupt):
                return
            first_line = str(error).strip().partition("\n")[0]
            raise RunError(f"Ray did not start: {first_line}") from None


def _flags(head: HeadAddress, is_head: bool, folder: Path) -> list[str]:
    flags = [*_COMMON_FLAGS, f"--temp-dir={folder}"]
    if is_head:
        flags += ["--head", f"--node-ip-address={head.host}", f"--port={head.port}", "--include-dashboard=false"]
    else:
        flags.append(f"--address={head}")
    if os.cpu_count() != CORES:  # Ray knows a container's quota, but not a CPU set
        flags.append(f"--num-cpus={CORES}")
    return flags


def _private_folder(parent: Path) -> Path:
    """Return a place for Ray's sockets and logs that only this user can enter. Ray lets everyone write in its own."""
    parent.mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="ray-", dir=parent)
    # This runs after Ray's own hook has ended its processes. A crash of Ray skips it, and so leaves the logs.
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder, "ray")  # Ray opens up the very folder that it is given
