"""Holds every use of Ray's private names, for the things that Ray has no setting for.

Importing this imports Ray, so `configure_ray` must have run. If Ray drops one of the names, the node does not start.
tests/pipeline/cluster/test_ray_internals.py fails if Ray stops using one as it is assumed to here.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from types import ModuleType

from ray._common.utils import get_default_system_temp_dir
from ray._private import ray_constants, services, utils
from ray._private.node import Node

from lookonce_engines.core.errors import RunError


def start_and_block(flags: list[str]) -> None:
    """Run `ray start --block` with these flags. It runs in this process, so that the changes below apply to it."""
    from ray.scripts.scripts import cli  # slow to import, and a coordinator does without it

    cli(["start", "--block", *flags], prog_name="lookonce node", standalone_mode=False)


def temporary_folder() -> Path:
    """Return the folder in which Ray would keep its files. Its path is short enough for sockets, also on macOS."""
    return Path(get_default_system_temp_dir())  # type: ignore[no-untyped-call]


def without_api_server() -> AbstractContextManager[None]:
    """Keep Ray from starting its dashboard's process.

    Even with the dashboard and the usage reports off, that process asks the cloud providers' metadata services.
    """
    no_url_and_no_process = ("", None)
    return _replaced(services, "start_api_server", lambda *_, **__: no_url_and_no_process)


def without_sigterm_handler() -> AbstractContextManager[None]:
    """Keep Ray from installing its handler of SIGTERM, which would replace ours and exit with a failure's status."""
    return _replaced(utils, "set_sigterm_handler", lambda _: None)


def calling_each_second(action: Callable[[], None]) -> AbstractContextManager[None]:
    """Call `action` each second once Ray has started, when `start_and_block` looks for processes that have died."""
    original = Node.dead_processes

    def dead_processes(node: Node) -> object:
        action()
        return original(node)  # type: ignore[no-untyped-call]

    return _replaced(Node, "dead_processes", dead_processes)


@contextmanager
def joining_on_loopback(host: str) -> Iterator[None]:
    """Let a node join a head at this loopback address. Ray would refuse to, or else listen on a public address."""
    with (
        _replaced(ray_constants, "ENABLE_RAY_CLUSTER", True),
        _replaced(services, "get_node_ip_address", lambda *_, **__: host),
    ):
        yield


@contextmanager
def _replaced(module: ModuleType | type, name: str, replacement: object) -> Iterator[None]:
    if not hasattr(module, name):
        raise RunError(f'This Ray has no {module.__name__}.{name}. Run `pip install "lookonce[cluster]"`.')
    original = getattr(module, name)
    setattr(module, name, replacement)
    try:
        yield
    finally:
        setattr(module, name, original)
