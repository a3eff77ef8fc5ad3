"""Defines the types of the web server's settings."""

import ipaddress
import re
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, PlainValidator, SecretStr

from lookonce_engines.core.settings.variables import expand_variables

_MIN_TOKEN = 16


class Listening(NamedTuple):
    """Holds the IP address and the port that the web server listens on."""

    host: str
    port: int

    @property
    def is_private(self) -> bool:
        """Say whether only this machine can reach it."""
        return ipaddress.ip_address(self.host).is_loopback


def _parse_listening(value: Any) -> Listening:
    if isinstance(value, Listening):
        return value
    match = re.fullmatch(r"(?:\[?([^][]*?)\]?:)?([0-9]{1,5})", expand_variables(str(value)).strip().lower())
    try:
        if match and int(match[2]) < 65536:
            host = "127.0.0.1" if match[1] in (None, "", "localhost") else match[1]
            return Listening(str(ipaddress.ip_address(host)), int(match[2]))
    except ValueError:
        pass
    raise ValueError("should be a port, or an IP address and a port, as in 8080 or 0.0.0.0:8080")


def _check_token(written: SecretStr) -> SecretStr:
    token = expand_variables(written.get_secret_value().strip())
    if not re.fullmatch(rf"[A-Za-z0-9._~-]{{{_MIN_TOKEN},}}", token):
        raise ValueError(f"should be {_MIN_TOKEN} or more letters and digits, as from `openssl rand -hex 16`")
    return SecretStr(token)


Port = Annotated[Listening, PlainValidator(_parse_listening)]
Token = Annotated[SecretStr, AfterValidator(_check_token)]
