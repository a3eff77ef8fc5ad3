"""Checks the head node's address, and sets the environment that Ray reads as it is imported."""

import importlib.util
import ipaddress
import os
import socket
from contextlib import suppress
from typing import NamedTuple

from lookonce_engines.core.errors import InputError

TOKEN_VARIABLE = "RAY_AUTH_TOKEN"
_CONNECT_SECONDS = 5


class HeadAddress(NamedTuple):
    """Holds the IP address and the port of a cluster's head node."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def is_loopback(self) -> bool:
        """Say whether only this machine can reach the address."""
        return ipaddress.ip_address(self.host).is_loopback

    def is_listening(self) -> bool:
        """Say whether anything accepts connections at the address."""
        with socket.socket() as probe:
            probe.settimeout(_CONNECT_SECONDS)
            return probe.connect_ex((self.host, self.port)) == 0


def resolve_address(text: str) -> HeadAddress:
    """Turn a user's HOST:PORT into an address, looking the host's name up."""
    if "@" in text or "/" in text:  # a password in it must reach neither a name server nor a message
        raise InputError("The head node's address should be a host and a port, as in 10.0.0.5:6379, and not a URL.")
    host, _, port = text.strip().rpartition(":")
    with suppress(ValueError, OSError):
        if host and 0 < int(port) < 65536:
            ip_address = socket.gethostbyname(host)
            if ip_address != "0.0.0.0":
                return HeadAddress(ip_address, int(port))
    raise InputError(f"'{text}' should be the head node's own address and a port, as in 10.0.0.5:6379.")


def no_head_error(address: str) -> InputError:
    """Return the error for an address at which nothing listens."""
    return InputError(f"No Ray answers at {address}. Start it there with `lookonce node --listen {address}`.")


def require_ray() -> None:
    """Raise `InputError` if Ray is not installed."""
    if importlib.util.find_spec("ray") is None:
        raise InputError('This needs Ray. Run `pip install "lookonce[cluster]"`.')


def configure_ray(head: HeadAddress) -> None:
    """Set Ray's environment variables, which its processes inherit. Call this before anything imports Ray."""
    require_ray()
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Despite its name, this is what keeps Ray on loopback on every system.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0" if head.is_loopback else "1"
    if os.environ.get(TOKEN_VARIABLE):
        os.environ["RAY_AUTH_MODE"] = "token"
