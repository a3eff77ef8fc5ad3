"""Receives SRT streams through the system's libsrt, because the FFmpeg in PyAV's wheels is built without it."""

import contextlib
import ctypes
import ctypes.util
import functools
import socket
import struct
import sys
import time
from collections.abc import Iterator

from typing_extensions import override

from lookonce.settings.camera import CameraSettings
from lookonce.settings.srt_options import SrtEndpoint, srt_endpoint
from lookonce.sources.cameras.connection.failures import CameraDown, CameraRefuses
from lookonce.sources.cameras.connection.interrupts import is_interrupted
from lookonce.sources.cameras.connection.watchdog import Watchdog
from lookonce.sources.cameras.protocols.base import PacketStream
from lookonce.sources.cameras.protocols.network import StreamFeed
from lookonce_engines.core.errors import InputError

_LIBRARY_NAMES = ("srt", "srt-gnutls", "libsrt")
_HOMEBREW_LIBRARY = "/opt/homebrew/lib/libsrt.dylib"  # not on the loader's path
_POLL_SECONDS = 0.02

# From srt.h and access_control.h, which keep these numbers from version 1.4.2 on.
_SRTO_RCVSYN = 2
_SRTO_RCVTIMEO = 14
_SRTO_LATENCY = 23
_SRTO_PASSPHRASE = 26
_SRTO_STREAMID = 46
_SRTO_IPV6ONLY = 54
_SRTS_CONNECTING = 4
_SRTS_CONNECTED = 5
_SRT_ERROR = -1
_SRT_EASYNCRCV = 6002
_SRT_ETIMEOUT = 6003
_SRT_LIVE_MAX_PLSIZE = 1456
_SRT_REJ_TIMEOUT = 16
_REFUSALS = {
    10: "it refuses the passphrase",
    11: "it needs a passphrase, or takes none",
    1401: "it refuses the login in the stream's id",
    1403: "it refuses the login in the stream's id",
}


class SrtFeed(StreamFeed):
    """Receives MPEG-TS over SRT, as the caller or the listener."""

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__(settings)
        self._endpoint = srt_endpoint(self.target)
        _library()  # its absence is a mistake in the set-up, and no outage

    @override
    @contextlib.contextmanager
    def connect(self, watchdog: Watchdog, audio: bool) -> Iterator[PacketStream]:
        with _connected(self._endpoint, watchdog) as file, self._open_paced(file, "mpegts", watchdog) as opened:
            yield opened


class _SocketFile:
    """Lets FFmpeg read a connected socket as a file."""

    def __init__(self, handle: int) -> None:
        self._handle = handle
        self._message = ctypes.create_string_buffer(_SRT_LIVE_MAX_PLSIZE)
        self._unread = b""
        _set(handle, _SRTO_RCVSYN, 1)
        _set(handle, _SRTO_RCVTIMEO, 100)  # milliseconds

    def read(self, size: int) -> bytes:
        """Return up to `size` bytes, or none if the connection has ended or the wait is interrupted."""
        while not self._unread and not is_interrupted():
            length = _library().srt_recvmsg(self._handle, self._message, len(self._message))
            if length > 0:
                self._unread = self._message[:length]  # type: ignore[assignment]
            elif length == 0 or _library().srt_getlasterror(None) != _SRT_ETIMEOUT:
                break
        piece = self._unread[:size]
        self._unread = self._unread[size:]
        return piece


@functools.cache
def _library() -> ctypes.CDLL:
    """Load libsrt, or raise an `InputError` that says how to install it."""
    paths = [*map(ctypes.util.find_library, _LIBRARY_NAMES), _HOMEBREW_LIBRARY]
    for path in filter(None, paths):
        with contextlib.suppress(OSError):
            library = ctypes.CDLL(path)
            library.srt_getlasterror_str.restype = ctypes.c_char_p
            library.srt_setloglevel(0)  # it would write to standard error, with the stream's id
            return library
    raise InputError(
        "SRT needs the library libsrt, which was not found. "
        "Install it with `apt install libsrt1.5-gnutls`, `dnf install srt-libs` or `brew install srt`."
    )


@contextlib.contextmanager
def _connected(endpoint: SrtEndpoint, watchdog: Watchdog) -> Iterator[_SocketFile]:
    """Call the sender or wait for its call, and close the sockets afterwards."""
    library = _library()
    family, address = _socket_address(endpoint)
    with contextlib.ExitStack() as clean_up:
        _checked(library.srt_startup())  # it counts its users, so its threads end with the last connection
        clean_up.callback(library.srt_cleanup)
        handle = _checked(library.srt_create_socket())
        clean_up.callback(library.srt_close, handle)
        _set(handle, _SRTO_RCVSYN, 0)  # connecting and accepting must not block
        _set(handle, _SRTO_PASSPHRASE, endpoint.passphrase.encode())
        _set(handle, _SRTO_STREAMID, endpoint.stream_id.encode())
        if endpoint.latency_microseconds is not None:
            _set(handle, _SRTO_LATENCY, endpoint.latency_microseconds // 1000)
        if endpoint.is_listener:
            if family == socket.AF_INET6:
                _set(handle, _SRTO_IPV6ONLY, 0)
            handle = _accept(handle, address, watchdog)
            clean_up.callback(library.srt_close, handle)
        else:
            _call(handle, address, watchdog)
        yield _SocketFile(handle)


def _call(handle: int, address: bytes, watchdog: Watchdog) -> None:
    """Connect to a sender that listens."""
    library = _library()
    _checked(library.srt_connect(handle, address, len(address)))
    while (state := library.srt_getsockstate(handle)) == _SRTS_CONNECTING and not library.srt_getrejectreason(handle):
        watchdog.check()
        time.sleep(_POLL_SECONDS)
    if state == _SRTS_CONNECTED:
        return
    rejection = library.srt_getrejectreason(handle)
    if rejection in _REFUSALS:
        raise CameraRefuses(_REFUSALS[rejection])
    if rejection == _SRT_REJ_TIMEOUT:
        raise CameraDown("it does not answer")
    raise CameraDown("it rejects the connection. Check the stream's id and the passphrase")


def _accept(listener: int, address: bytes, watchdog: Watchdog) -> int:
    """Wait for a sender to call, and return the socket of that connection."""
    library = _library()
    _checked(library.srt_bind(listener, address, len(address)))
    _checked(library.srt_listen(listener, 1))
    watchdog.reason = "no sender has connected"
    while (handle := library.srt_accept(listener, None, None)) == _SRT_ERROR:
        if library.srt_getlasterror(None) != _SRT_EASYNCRCV:
            break
        watchdog.check()
        time.sleep(_POLL_SECONDS)
    watchdog.opened()
    return _checked(handle)


def _socket_address(endpoint: SrtEndpoint) -> tuple[int, bytes]:
    """Return the address family and C's `sockaddr`. IPv4 comes first, as most senders listen on nothing else."""
    try:
        found = socket.getaddrinfo(endpoint.host, endpoint.port, type=socket.SOCK_DGRAM)
    except OSError:
        raise CameraDown("its host name is not known") from None
    family, *_, place = min(found, key=lambda entry: entry[0] != socket.AF_INET)
    host = socket.inet_pton(family, str(place[0]).partition("%")[0])
    if len(place) == 4:  # IPv6, with a flow and a scope
        rest = struct.pack("!HI", endpoint.port, 0) + host + struct.pack("=I", place[3])
    else:
        rest = struct.pack("!H", endpoint.port) + host + bytes(8)
    has_length_field = sys.platform == "darwin" or "bsd" in sys.platform
    start = struct.pack("BB", 2 + len(rest), family) if has_length_field else struct.pack("=H", family)
    return family, start + rest


def _set(handle: int, option: int, value: int | bytes) -> None:
    """Set an option of a socket."""
    content = struct.pack("=i", value) if isinstance(value, int) else value
    _checked(_library().srt_setsockflag(handle, option, content, len(content)))


def _checked(result: int) -> int:
    """Return the result of a call of libsrt, or raise the error that it stands for."""
    if result == _SRT_ERROR:
        raise CameraDown(f"libsrt says: {_library().srt_getlasterror_str().decode(errors='replace').lower()}")
    return result
