"""Reads the options in the query of an srt:// address. No message repeats its input, which may hold a passphrase."""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

_OPTIONS = ("mode", "streamid", "passphrase", "latency")
_SENDER_OPTIONS = ("pbkeylen", "pkt_size", "payload_size", "transtype")  # a receiver learns these from the sender
_PASSPHRASE_BYTES = range(10, 80)  # what libsrt takes


class SrtEndpoint(NamedTuple):
    """Holds what an srt:// address says, with FFmpeg's units for its options."""

    host: str
    port: int
    is_listener: bool
    passphrase: str
    stream_id: str
    latency_microseconds: int | None


def srt_endpoint(target: str) -> SrtEndpoint:
    """Take an srt:// address apart. Raise `ValueError` for an option that is wrong or would be ignored."""
    url = urlsplit(target)
    pairs = (pair.partition("=") for pair in url.query.split("&") if pair)
    options = {key: unquote(value) for key, _, value in pairs}  # unlike in a web form, + is no space
    if not (url.hostname and url.port):
        raise ValueError("needs a port, as in srt://camera.local:9000")
    if not options.keys() <= {*_OPTIONS, *_SENDER_OPTIONS} or options.get("transtype", "live") != "live":
        raise ValueError(f"has an SRT option other than {', '.join(_OPTIONS)}. Write a & in a value as %26")
    mode = options.get("mode", "caller")
    if mode not in ("caller", "listener"):
        raise ValueError("has an SRT mode other than caller or listener")
    passphrase = options.get("passphrase", "")
    if passphrase and len(passphrase.encode()) not in _PASSPHRASE_BYTES:
        raise ValueError("has an SRT passphrase that is not 10 to 79 bytes long")
    latency = options.get("latency")
    if latency is not None and not re.fullmatch("[0-9]{1,9}", latency):
        raise ValueError("has an SRT latency that is not a number of microseconds")
    return SrtEndpoint(
        host=url.hostname,
        port=url.port,
        is_listener=mode == "listener",
        passphrase=passphrase,
        stream_id=options.get("streamid", ""),
        latency_microseconds=int(latency) if latency else None,
    )
