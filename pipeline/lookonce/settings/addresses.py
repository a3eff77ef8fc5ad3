"""Reads the addresses of cameras and receivers, and works out which part of each may be shown.

A mistake is a `ValueError` whose text follows the name of the setting. No message repeats its input.
"""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import quote

from lookonce.settings.srt_options import srt_endpoint
from lookonce_engines.core.errors import did_you_mean
from lookonce_engines.core.settings.variables import VARIABLE, expand_variables

DEMO = "demo"  # the one source that is neither a file nor a camera

# The kind of camera behind each URL scheme. `sources/cameras/protocols/registry.py` has the feed for each kind.
CAMERA_SCHEMES = {
    "rtsp": "rtsp",
    "rtsps": "rtsp",
    "http": "http",
    "https": "http",
    "rtmp": "rtmp",
    "rtmps": "rtmp",
    "srt": "srt",
}
_WEBCAM = r"[0-9]{1,4}$|/dev/(video|v4l/)|video="
# Any URL, a variable that stands for a whole address, a stand-in for a camera, or a webcam.
_CAMERA = re.compile(rf"\s*(\w{{2,}}://|\$\{{\w+\}}$)|lavfi:|replay:|{_WEBCAM}")
_URL = re.compile(r"(?P<scheme>\w+)://(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.DOTALL)
_HOST = re.compile(r"(\[[^]]+\]|[\w.-]+)(:(?P<port>[0-9]{1,5}))?")
_SECRET_KEY = r"(?i:pass|pw|streamid|token|auth|user|login|key|secret)\w*[=:]"
# A scheme, even with a wrong or a missing sign after it, or a secret's key in a path or a query.
_SIGN_OF_A_SECRET = re.compile(rf"(?i:{'|'.join([*CAMERA_SCHEMES, 'mqtt'])})s?[:;/]/|[?&/]{_SECRET_KEY}")
_TELLS_STREAMS_APART = re.compile(r"(?<=[?&])(?:channel|chn|camera|subtype|stream|profile)=[0-9]{1,4}(?=&|$)")
_MAX_LOGIN = 127  # FFmpeg cuts a longer one short
_MAX_ADDRESS = 4000
_MAX_PORT = 65535


@dataclass(frozen=True)
class Address:
    """Holds an address twice: as it may be shown, and as it is opened."""

    kind: str  # a value of CAMERA_SCHEMES, "webcam", "lavfi", "replay", or a receiver's scheme
    shown: str  # without anything that may be secret
    target: str = field(repr=False)  # with any password, and with its variables filled in


def names_a_camera(text: str) -> bool:
    """Say whether a source is meant as a camera. A file that exists is none, whatever its name looks like."""
    if not text.startswith("/dev/") and os.path.exists(text):  # noqa: PTH110  # Path.exists raises for a long name
        return False
    return bool(_CAMERA.match(text))


def may_hold_a_secret(text: str) -> bool:
    """Say whether the text looks like an address, even one whose scheme is mistyped or missing."""
    after_the_colon = text[2:].partition(":")[2]  # the colon of a Windows drive does not count
    return bool(_SIGN_OF_A_SECRET.search(text)) or "@" in after_the_colon


def parse_address(text: str, user: str | None = None, password: str | None = None) -> Address:
    """Return a camera's address. A URL is used as written. `user` and `password` are plain text, and are escaped."""
    text = text.strip()
    if len(text) > _MAX_ADDRESS:
        raise ValueError(f"is longer than the limit of {_MAX_ADDRESS} characters")
    if variable := VARIABLE.fullmatch(text):
        is_escaped, name = variable.groups()
        if not is_escaped:  # all of the address may be secret, so the variable's name is shown in its place
            address = _camera_address(expand_variables(text).strip(), user, password)
            return Address(address.kind, name, address.target)
    return _camera_address(text, user, password)


def parse_receiver(text: str, scheme: str) -> Address:
    """Return the address of a receiver of events. Only its host is shown: a webhook's path is often its secret."""
    text = text.strip()
    if VARIABLE.fullmatch(text):
        text = expand_variables(text).strip()
    url = _URL.fullmatch(text) if len(text) <= _MAX_ADDRESS else None
    if not (url and url["scheme"].lower() in (scheme, f"{scheme}s")):
        raise ValueError(f"should be an address that begins with {scheme}:// or {scheme}s://")
    return Address(scheme, f"{url['scheme'].lower()}://{url['host']}", _target(url, None, None))


def _camera_address(text: str, user: str | None, password: str | None) -> Address:
    if url := _URL.fullmatch(text):
        return _network_address(url, user, password)
    prefix, _, rest = text.partition(":")
    if not (prefix in ("lavfi", "replay") or re.match(_WEBCAM, text)):
        *others, last = (f"{kind}://" for kind in dict.fromkeys(CAMERA_SCHEMES.values()))
        raise ValueError(
            f"should begin with {', '.join(others)} or {last}, or be a webcam's number or path. "
            "List a file by its name alone"
        )
    if user is not None or password is not None:
        raise ValueError("is not a network camera, so it takes no user or password")
    if prefix == "lavfi":
        return Address("lavfi", "lavfi", rest)
    if prefix == "replay":
        return Address("replay", text, expand_variables(rest))
    return Address("webcam", text, text)


def _network_address(url: re.Match[str], user: str | None, password: str | None) -> Address:
    scheme = url["scheme"].lower()
    if scheme not in CAMERA_SCHEMES:
        known = ", ".join(f"{name}://" for name in CAMERA_SCHEMES)
        raise ValueError(f"should begin with one of {known}.{did_you_mean(scheme, CAMERA_SCHEMES)}")
    kind = CAMERA_SCHEMES[scheme]
    if kind == "srt":
        return _srt_address(url, user, password)
    shown = f"{scheme}://{url['host']}{_harmless_part(url['rest'], kind)}"
    return Address(kind, shown, _target(url, user, password))


def _harmless_part(path_and_query: str, kind: str) -> str:
    """Return what may be shown of a path and a query, in which some cameras take their login."""
    whole_path = path_and_query.partition("?")[0]
    path = re.split(rf"[^/]*(?:{_SECRET_KEY}|[@=])", whole_path)[0]
    if kind == "rtmp":  # the application is followed by the stream's key
        application = re.match(r"/[^/]+(?=/)", path)
        path = application[0] if application else ""
    query = "&".join(_TELLS_STREAMS_APART.findall(path_and_query))
    return f"{path}?{query}" if query else path


def _srt_address(url: re.Match[str], user: str | None, password: str | None) -> Address:
    """Return an address that shows only its host: the query holds the passphrase and the stream's id."""
    if url["login"] or user is not None or password is not None:
        raise ValueError("is SRT, which takes no user or password. Add ?passphrase=... or ?streamid=... to it")
    host = url["host"]
    if host.startswith(":"):  # a listener on every interface
        host = f"0.0.0.0{host}"
    # A stream's id usually begins with #!::, which nobody escapes.
    escaped = _URL.fullmatch(f"srt://{host}{url['rest'].replace('#', '%23')}")
    assert escaped
    target = _target(escaped, None, None)
    srt_endpoint(target)  # it refuses wrong options
    return Address("srt", f"srt://{url['host']}", target)


def _target(url: re.Match[str], user: str | None, password: str | None) -> str:
    """Return the URL to open, with its login and with its variables filled in."""
    host = expand_variables(url["host"])
    path, question_mark, query = url["rest"].partition("?")
    # An @ that is not in a value shows that the host began later than it seems to.
    has_a_stray_at = any("@" in part.partition("=")[0] for part in (path, query))
    if not _is_valid_host(host) or has_a_stray_at or "#" in url["rest"]:
        raise ValueError(
            "has no valid host and port. If its password has /, ? or #, write them as %2F, %3F and %23, "
            "or give `user` and `password` apart"
        )
    if re.search(r"\s", url[0]):
        raise ValueError("has a space or a line break in it. Write a space as %20")
    login = _login(url["login"] or "", user, password)
    authority = f"{login}@{host}" if login else host
    rest = expand_variables(path) + question_mark + expand_variables(query, escape=True)
    return f"{url['scheme'].lower()}://{authority}{rest}"


def _is_valid_host(host: str) -> bool:
    parts = _HOST.fullmatch(host)
    return parts is not None and int(parts["port"] or 0) <= _MAX_PORT


def _login(in_the_url: str, user: str | None, password: str | None) -> str:
    """Return the escaped `user:password`, or "". The user may come from the URL while the `password` is given apart."""
    login = expand_variables(in_the_url, escape=True)
    if user is not None or password is not None:
        if login and (user is not None or ":" in login):
            raise ValueError("has a login in its URL and in `user` or `password` too. Keep one")
        if user is None and not login:
            raise ValueError("has a `password` but no `user`")
        login = f"{login or _escaped(user)}:{_escaped(password)}"
    if len(login) > _MAX_LOGIN:
        raise ValueError(f"has a user and password of over {_MAX_LOGIN} characters when escaped, which is the limit")
    return login


def _escaped(text: str | None) -> str:
    return quote(expand_variables(text or ""), safe="")
