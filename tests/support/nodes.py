"""A real Ray cluster on loopback. Each node has a cache of its own, as another machine would."""

import contextlib
import os
import secrets
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil

from support.command import command_line
from support.rig import free_port, wait_until


def family(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    return []


def signal_all(processes, number=signal.SIGKILL):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Cluster:
    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # pytest's are too long for a socket
        self.folder, self._port, self._started = Path(self._folder.name), free_port(), []
        self.address = f"127.0.0.1:{self._port}"
        self.environment = {**os.environ, "RAY_AUTH_TOKEN": secrets.token_hex(16), "RAY_TMPDIR": str(self.folder)}
        self.environment["LOOKONCE_CACHE"] = str(self.folder / "cache")
        return self

    def __exit__(self, *_):
        for process in self._started:
            signal_all(family(process))
            process.wait()
        self._folder.cleanup()

    def start(self, command, environment=(), **more):
        environment = {**self.environment, **dict(environment)}
        self._started.append(subprocess.Popen(command, env=environment, start_new_session=True, **more))
        return self._started[-1]

    def add_node(self, core=None, stdout=subprocess.DEVNULL):
        command = command_line("node", "--join" if self._started else "--listen", self.address)
        node = self.start(
            [*([] if core is None else ["taskset", "-c", str(core)]), *command],
            {"LOOKONCE_CACHE": str(self.folder / f"cache{len(self._started)}")},
            stdout=stdout,
        )
        wait_until(lambda: node.poll() or (self._listens() and any(p.name() == "raylet" for p in family(node))), 60)
        assert node.poll() is None
        return node

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
