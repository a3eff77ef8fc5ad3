"""Starts and reaches Ray so that it reports to nobody, and listens only where it is told to."""

import atexit
import importlib.util
import ipaddress
import logging
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from unittest import mock

from lookonce.runtime.machine import CORES
from lookonce_engines.core.errors import InputError, RunError

_TOKEN = "RAY_AUTH_TOKEN"
_START_SECONDS = 60
_NODE_FLAGS = (
    f"--object-store-memory={1 << 30}",  # only models and engines pass through it; its default is a third of the memory
    *("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"),  # any that are free
    "--log-color=false",
)


def run_node(address: str, is_head: bool) -> None:
    """Run a node of Ray on this machine, and return when a signal has ended it."""
    if not os.environ.get(_TOKEN):
        raise InputError(f"Whoever reaches a node can run code on it. Set {_TOKEN} to one secret on every machine.")
    host, port = _resolved(address)
    _import_ray(host)
    if is_head == _listens(host, port):
        raise InputError(f"Something listens at {address} already." if is_head else _no_head(address))
    from ray._private import ray_constants, services
    from ray.scripts.scripts import cli

    words = [f"--address={host}:{port}"]
    if is_head:
        words = ["--head", f"--node-ip-address={host}", f"--port={port}", "--include-dashboard=false"]
    if os.cpu_count() != CORES:  # Ray knows a container's quota, but not a CPU set
        words.append(f"--num-cpus={CORES}")
    # Even with both its dashboard and its usage reports off, this process of Ray's asks the clouds' metadata services.
    with mock.patch.object(services, "start_api_server", return_value=("", None)), ExitStack() as stack:
        if not is_head and ipaddress.ip_address(host).is_loopback:  # Ray would refuse, or take a public address
            stack.enter_context(mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", True))
            stack.enter_context(mock.patch.object(services, "get_node_ip_address", return_value=host))
        stack.enter_context(_ending_normally_on_sigterm())
        stack.enter_context(redirect_stdout(sys.stderr))  # what Ray prints are messages, which may be lost
        words.append(f"--temp-dir={_private_folder()}")
        try:
            cli(["start", "--block", *_NODE_FLAGS, *words], prog_name="lookonce node", standalone_mode=False)
        except Exception as error:  # it has no common kind for a port in use, a wrong token or another version
            if isinstance(error.__cause__, KeyboardInterrupt):  # a signal has asked it to stop
                return
            raise RunError(f"Ray did not start: {str(error).strip().partition(chr(10))[0]}") from None


def _private_folder() -> str:
    """Make a folder for Ray's sockets and logs that only this user can enter. Ray lets everyone write in its own."""
    from ray._common.utils import get_default_system_temp_dir  # short enough for a socket's path, also on macOS

    parent = Path(get_default_system_temp_dir())  # type: ignore[no-untyped-call]
    parent.mkdir(parents=True, exist_ok=True)
    folder = tempfile.mkdtemp(prefix="ray-", dir=parent)
    # This runs after Ray's own hook has ended its processes. A crash of Ray skips it, and so leaves the logs.
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return str(Path(folder, "ray"))  # Ray opens up the very folder that it is given


@contextmanager
def _ending_normally_on_sigterm() -> Iterator[None]:
    """Let Ray's handler of SIGTERM clean up, and then end as Ctrl-C does, where Ray would exit with status 1."""
    from ray._private import utils

    def install(clean_up: Callable[..., None]) -> None:
        def handle(*arguments: object) -> None:
            try:
                clean_up(*arguments)
            except SystemExit:
                raise KeyboardInterrupt from None

        signal.signal(signal.SIGTERM, handle)

    with mock.patch.object(utils, "set_sigterm_handler", install):
        yield


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Without an address, to a node of its own on loopback."""
    with ExitStack() as stack:
        if address is None:
            _require_ray()
            os.environ[_TOKEN] = secrets.token_hex(32)
            address = stack.enter_context(_own_node())
        host, port = _resolved(address)
        ray = _import_ray(host)
        if not _listens(host, port):  # Ray would try for minutes
            raise InputError(_no_head(address))
        handler = signal.getsignal(signal.SIGTERM)
        try:
            ray.init(f"{host}:{port}", log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
            needs = f"This machine must run a `lookonce node` of that cluster, and have its {_TOKEN}"
            raise InputError(f"Ray at {address} cannot be joined ({type(error).__name__}). {needs}.") from None
        signal.signal(signal.SIGTERM, handler)
        stack.callback(ray.shutdown)
        yield


@contextmanager
def _own_node() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host, port = probe.getsockname()
    command, quiet = [sys.executable, "-P", "-m", __name__, f"{host}:{port}"], subprocess.DEVNULL
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=environment, start_new_session=True
    ) as node:
        deadline = time.monotonic() + _START_SECONDS
        while not _listens(host, port):
            if node.poll() is not None or time.monotonic() > deadline:
                raise RunError("Ray did not start. `lookonce node --listen 127.0.0.1:6379` shows why.")
            time.sleep(0.1)
        yield f"{host}:{port}"


def _no_head(address: str) -> str:
    return f"No Ray answers at {address}. Start it there with `lookonce node --listen {address}`."


def _require_ray() -> None:
    if importlib.util.find_spec("ray") is None:
        raise InputError('This needs Ray. Run `pip install "lookonce[cluster]"`.')


def _import_ray(host: str) -> Any:
    """It reads these as it loads, and its processes inherit them."""
    _require_ray()
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Despite its name, this is what keeps every system's Ray on loopback.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = str(int(not ipaddress.ip_address(host).is_loopback))
    if os.environ.get(_TOKEN):
        os.environ["RAY_AUTH_MODE"] = "token"
    return importlib.import_module("ray")


def _resolved(address: str) -> tuple[str, int]:
    if "@" in address or "/" in address:  # it must reach neither a name server nor a message
        raise InputError("The head node's address should be a host and a port, as in 10.0.0.5:6379, and not a URL.")
    host, _, port = address.strip().rpartition(":")
    try:
        if host and 0 < int(port) < 65536 and (found := socket.gethostbyname(host)) != "0.0.0.0":
            return found, int(port)
    except (ValueError, OSError):
        pass
    raise InputError(f"'{address}' should be the head node's own address and a port, as in 10.0.0.5:6379.")


def _listens(host: str, port: int) -> bool:
    with socket.socket() as probe:
        probe.settimeout(5)
        return probe.connect_ex((host, port)) == 0


def _end_with_the_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    run_node(sys.argv[1], is_head=True)
