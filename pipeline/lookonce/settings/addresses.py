"""How a camera or a receiver is named, and which part of that may be shown. No message repeats its input."""

import os
import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from lookonce_engines.core.errors import did_you_mean
from lookonce_engines.core.settings.variables import VARIABLE, expand_variables

Kind = Literal["rtsp", "http", "rtmp", "srt", "webcam", "lavfi", "replay", "mqtt"]

DEMO = "demo"  # the one source that is neither a file nor a camera

_SCHEMES: dict[str, Kind] = {
    "rtsp": "rtsp",
    "rtsps": "rtsp",
    "http": "http",
    "https": "http",
    "rtmp": "rtmp",
    "rtmps": "rtmp",
    "srt": "srt",
}
_WEBCAM = r"[0-9]{1,4}$|/dev/(video|v4l/)|video="
_URL = re.compile(r"(?P<scheme>\w+)://(?:(?P<login>[^/?#]*)@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.DOTALL)
_HOST = re.compile(r"(\[[^]]+\]|[\w.-]+)(:[0-9]{1,5})?")
_SECRET_KEY = r"(?i:pass|pw|streamid|token|auth|user|login|key|secret)\w*[=:]"
_TELLS_STREAMS_APART = re.compile(r"(?<=[?&])(?:channel|chn|camera|subtype|stream|profile)=[0-9]{1,4}(?=&|$)")
_SRT_OPTIONS = ("mode", "streamid", "passphrase", "latency")
_SRT_SENDER_OPTIONS = ("pbkeylen", "pkt_size", "payload_size", "transtype")  # a receiver learns these from the sender
_MAX_LOGIN = 127  # FFmpeg cuts a longer one short
_MAX_ADDRESS = 4000


@dataclass(frozen=True)
class Address:
    kind: Kind
    shown: str
    target: str = field(repr=False)  # what FFmpeg opens, with any password


def names_a_camera(text: str) -> bool:
    if not text.startswith("/dev/") and os.path.exists(text):  # noqa: PTH110  # Path.exists raises for a long name
        return False
    return bool(re.match(rf"\s*(\w{{2,}}://|\$\{{\w+\}}$)|lavfi:|replay:|{_WEBCAM}", text))


def may_hold_a_secret(text: str) -> bool:
    """Also an address whose scheme is mistyped or missing."""
    return (
        bool(re.search(rf"(?i:rtsp|rtmp|srt|http|mqtt)s?[:;/]/|[?&/]{_SECRET_KEY}", text))
        or "@" in text[2:].partition(":")[2]
    )


def parse_address(text: str, user: str | None = None, password: str | None = None) -> Address:
    """A URL is used as written. `user` and `password` are plain text, and are escaped here."""
    text = text.strip()
    if len(text) > _MAX_ADDRESS:
        raise ValueError(f"is longer than the limit of {_MAX_ADDRESS} characters")
    if (whole := VARIABLE.fullmatch(text)) and not whole[1]:
        address = _parsed(expand_variables(text).strip(), user, password)
        return Address(address.kind, whole[2], address.target)
    return _parsed(text, user, password)


def parse_receiver(text: str, scheme: Kind) -> Address:
    """Only its host is shown: a webhook's path is often its secret."""
    text = expand_variables(text.strip()).strip() if VARIABLE.fullmatch(text.strip()) else text.strip()
    url = _URL.fullmatch(text) if len(text) <= _MAX_ADDRESS else None
    if not (url and url["scheme"].lower() in (scheme, f"{scheme}s")):
        raise ValueError(f"should be an address that begins with {scheme}:// or {scheme}s://")
    return Address(scheme, f"{url['scheme'].lower()}://{url['host']}", _target(url, None, None))


def _parsed(text: str, user: str | None, password: str | None) -> Address:
    if url := _URL.fullmatch(text):
        return _network_address(url, user, password)
    kind, _, rest = text.partition(":")
    if not (kind in ("lavfi", "replay") or re.match(_WEBCAM, text)):
        raise ValueError(
            "should begin with rtsp://, http://, rtmp:// or srt://, or be a webcam's number or path. "
            "List a file by its name alone"
        )
    if user is not None or password is not None:
        raise ValueError("is not a network camera, so it takes no user or password")
    if kind == "lavfi":
        return Address("lavfi", "lavfi", rest)
    return Address("replay", text, expand_variables(rest)) if kind == "replay" else Address("webcam", text, text)


def _network_address(url: re.Match[str], user: str | None, password: str | None) -> Address:
    scheme, rest = url["scheme"].lower(), url["rest"]
    if scheme not in _SCHEMES:
        known = ", ".join(f"{name}://" for name in _SCHEMES)
        raise ValueError(f"should begin with one of {known}.{did_you_mean(scheme, _SCHEMES)}")
    if scheme == "srt":
        return _srt_address(url, user, password)
    # Some cameras take the login in the path or the query.
    harmless = "&".join(_TELLS_STREAMS_APART.findall(rest))
    shown_path = re.split(rf"[^/]*(?:{_SECRET_KEY}|[@=])", rest.partition("?")[0])[0]
    if _SCHEMES[scheme] == "rtmp":  # the application is followed by the stream's key
        application = re.match(r"/[^/]+(?=/)", shown_path)
        shown_path = application[0] if application else ""
    shown = f"{scheme}://{url['host']}{shown_path}{'?' * bool(harmless)}{harmless}"
    return Address(_SCHEMES[scheme], shown, _target(url, user, password))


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
    srt_endpoint(target)
    return Address("srt", f"srt://{url['host']}", target)


class SrtEndpoint(NamedTuple):
    """What an srt:// address says, with FFmpeg's names and units for its options."""

    host: str
    port: int
    is_listener: bool
    passphrase: str
    stream_id: str
    latency_microseconds: int | None


def srt_endpoint(target: str) -> SrtEndpoint:
    """Take an srt:// address apart. An option that would be ignored is refused."""
    url = urlsplit(target)
    pairs = (pair.partition("=") for pair in url.query.split("&") if pair)
    options = {key: unquote(value) for key, _, value in pairs}
    if not (url.hostname and url.port):
        raise ValueError("needs a port, as in srt://camera.local:9000")
    if not options.keys() <= {*_SRT_OPTIONS, *_SRT_SENDER_OPTIONS} or options.get("transtype", "live") != "live":
        raise ValueError(f"has an SRT option other than {', '.join(_SRT_OPTIONS)}. Write a & in a value as %26")
    mode = options.get("mode", "caller")
    if mode not in ("caller", "listener"):
        raise ValueError("has an SRT mode other than caller or listener")
    passphrase = options.get("passphrase", "")
    if passphrase and not 10 <= len(passphrase.encode()) <= 79:
        raise ValueError("has an SRT passphrase that is not 10 to 79 bytes long")
    latency = options.get("latency")
    if latency is not None and not re.fullmatch("[0-9]{1,9}", latency):
        raise ValueError("has an SRT latency that is not a number of microseconds")
    stream_id = options.get("streamid", "")
    return SrtEndpoint(
        url.hostname, url.port, mode == "listener", passphrase, stream_id, int(latency) if latency else None
    )


def _target(url: re.Match[str], user: str | None, password: str | None) -> str:
    scheme, host, rest = url["scheme"].lower(), expand_variables(url["host"]), url["rest"]
    path, _, query = rest.partition("?")
    # An @ that is not in a value shows that the host began later than it seems to.
    is_valid = (parts := _HOST.fullmatch(host)) and int(parts[2][1:] if parts[2] else 0) < 65536
    if not is_valid or any("@" in part.partition("=")[0] for part in (path, query)) or "#" in rest:
        raise ValueError(
            "has no valid host and port. If its password has /, ? or #, write them as %2F, %3F and %23, "
            "or give `user` and `password` apart"
        )
    if re.search(r"\s", url[0]):
        raise ValueError("has a space or a line break in it. Write a space as %20")
    login = url["login"] and expand_variables(url["login"], escape=True)
    if user is not None or password is not None:
        if login and (user is not None or ":" in login):
            raise ValueError("has a login in its URL and in `user` or `password` too. Keep one")
        if user is None and not login:
            raise ValueError("has a `password` but no `user`")
        login = login or quote(expand_variables(user or ""), safe="")
        login += ":" + quote(expand_variables(password or ""), safe="")
    if login and len(login) > _MAX_LOGIN:
        raise ValueError(f"has a user and password of over {_MAX_LOGIN} characters when escaped, which is the limit")
    target = f"{scheme}://{login + '@' if login else ''}{host}{expand_variables(path)}"
    return target + expand_variables(rest[len(path) :], escape=True)
