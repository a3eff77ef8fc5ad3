"""Runs a head node on loopback, in a child process that ends with its parent however that ends."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from lookonce.cluster.nodes.node import run_node
from lookonce.cluster.nodes.ray_setup import HeadAddress
from lookonce_engines.core.errors import RunError

_START_SECONDS = 60
_CHECK_SECONDS = 0.1


@contextmanager
def local_head() -> Iterator[HeadAddress]:
    """Start the node on a free port, and yield its address once it listens. It ends with the block."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        head = HeadAddress(*probe.getsockname())
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(head)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # so that Ctrl-C does not end it before the workers have finished
    ) as node:
        deadline = time.monotonic() + _START_SECONDS
        while not head.is_listening():
            if node.poll() is not None or time.monotonic() > deadline:
                raise RunError("Ray did not start. `lookonce node --listen 127.0.0.1:6379` shows why.")
            time.sleep(_CHECK_SECONDS)
        yield head


def _end_with_the_parent() -> None:
    os.read(sys.stdin.fileno(), 1)  # returns when the parent's end of the pipe closes
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    run_node(sys.argv[1], is_head=True)
