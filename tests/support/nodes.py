"""Starts a real Ray cluster on loopback. Each node has a cache of its own, as another machine would."""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import psutil

from support.command import command_line
from support.rig import free_port, wait_until


def family(process):
    """Return a process and all its descendants, or nothing if it has ended."""
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def sources_at(port):
    """Return the sources of the web view on this port by their names, or nothing if it does not answer."""
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/status") as response:
            return {source["name"]: source for source in json.load(response)["sources"]}
    except OSError:
        return {}


def working_cameras(port):
    """Return the node of each camera that gives results, according to the web view on this port."""
    sources = sources_at(port).values()
    return {source["name"]: source["node"] for source in sources if source["state"] == "up" and source["results"] > 2}


def signal_all(processes, number=signal.SIGKILL):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


class Cluster:
    """Starts nodes and coordinators that share a token, and kills them all at the end of its block."""

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)  # pytest's are too long for a socket
        self.folder = Path(self._folder.name)
        self._port = free_port()
        self.processes = []
        self.address = f"127.0.0.1:{self._port}"
        self.environment = {
            **os.environ,
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_TMPDIR": str(self.folder),
            "LOOKONCE_CACHE": str(self.folder / "cache"),
        }
        return self

    def __exit__(self, *_):
        for process in self.processes:
            signal_all(family(process))
            process.wait()
        self._folder.cleanup()

    def start(self, command, environment=(), **more):
        """Start a process with the cluster's environment, and return it."""
        environment = {**self.environment, **dict(environment)}
        self.processes.append(subprocess.Popen(command, env=environment, start_new_session=True, **more))
        return self.processes[-1]

    def add_node(self, core=None, stdout=subprocess.DEVNULL):
        """Start the head if nothing has been started yet, and otherwise a node that joins it, perhaps on one core."""
        command = command_line("node", "--join" if self.processes else "--listen", self.address)
        if core is not None:
            command = ["taskset", "-c", str(core), *command]
        node = self.start(command, {"LOOKONCE_CACHE": str(self.folder / f"cache{len(self.processes)}")}, stdout=stdout)
        wait_until(lambda: node.poll() or (self._listens() and any(p.name() == "raylet" for p in family(node))), 60)
        assert node.poll() is None
        return node

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0
