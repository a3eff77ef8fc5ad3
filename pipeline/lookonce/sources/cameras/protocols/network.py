"""Holds what the network protocols share: FFmpeg's options, and the opening of a stream."""

import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from av.container import InputContainer

from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.connection.failures import CameraDown
from lookonce.sources.cameras.connection.playout import paced
from lookonce.sources.cameras.connection.watchdog import Watchdog
from lookonce.sources.cameras.protocols.base import Feed, PacketStream, has_timestamps

_BRIEF_PROBE = 200_000  # microseconds of the stream
_LONG_PROBE = 20_000_000  # after a brief one has found no video
_PLAYOUT_MEMORY_SECONDS = 15


def network_options(settings: CameraSettings) -> dict[str, str]:
    """Return FFmpeg's options for any connection to this camera."""
    options = {
        "protocol_whitelist": "http,https,crypto,rtmp,rtmps,tcp,tls,rtp,udp",  # a playlist must not name a local file
        "buffer_size": "4000000",  # a keyframe over UDP overflows the usual buffer
        "tls_verify": "1" if settings.verify else "0",
    }
    if authorities := ssl.get_default_verify_paths().cafile:  # the FFmpeg in PyAV's wheel knows another system's
        options["ca_file"] = authorities
    return options


class StreamFeed(Feed):
    """Reads a stream that has no description ahead of its packets, and that may arrive in bursts."""

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__(settings)
        self._probe_microseconds = _BRIEF_PROBE

    @contextmanager
    def _open_paced(self, source: Any, format_name: str | None, watchdog: Watchdog) -> Iterator[PacketStream]:
        """Open the stream, and hand its packets on at the pace of their timestamps, if they have any."""
        with self._open_stream(source, format_name, {}) as container:
            if not has_timestamps(container):
                yield PacketStream(container, container.demux())
                return
            video = container.streams.video[0]
            with closing(paced(container.demux(), video, watchdog, _PLAYOUT_MEMORY_SECONDS)) as packets:
                yield PacketStream(container, packets)

    def _open_stream(self, source: Any, format_name: str | None, options: dict[str, str]) -> InputContainer:
        """Open the stream, and read just enough of it to know its video."""
        probing = {"analyzeduration": str(self._probe_microseconds), "fpsprobesize": "0"}
        container = self._open(source, format_name, network_options(self.settings) | probing | options)
        if not container.streams.video:
            container.close()
            self._probe_microseconds = _LONG_PROBE  # its sound may start well before its video
            raise CameraDown("it offers no video that can be decoded")
        return container
