"""Cameras that FFmpeg reaches over the network by itself."""

import ssl
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import Any

from av.container import InputContainer

from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.feed import Feed, Link, has_timestamps
from lookonce.sources.cameras.playout import paced
from lookonce.sources.cameras.watchdog import CameraDown, Watchdog

# The stream's description says enough, and every second of probing would be a second of delay.
_RTSP_OPTIONS = {"probesize": "32", "analyzeduration": "0", "fpsprobesize": "0"}
_BRIEF_PROBE = 200_000  # microseconds of the stream
_LONG_PROBE = 20_000_000
_PLAYOUT_MEMORY_SECONDS = 15


def network_options(settings: CameraSettings) -> dict[str, str]:
    """Return FFmpeg's options for any connection to this camera."""
    options = {
        "protocol_whitelist": "http,https,crypto,rtmp,rtmps,tcp,tls,rtp,udp",  # a playlist must not name a local file
        "buffer_size": "4000000",  # a keyframe over UDP overflows the usual buffer
        "tls_verify": str(int(settings.verify)),
    }
    if authorities := ssl.get_default_verify_paths().cafile:  # the FFmpeg in PyAV's wheel knows another system's
        options["ca_file"] = authorities
    return options


class RtspFeed(Feed):
    """Reads an RTSP or RTSPS stream."""

    @contextmanager
    def connect(self, watchdog: Watchdog, audio: bool) -> Iterator[Link]:
        options = network_options(self.settings) | _RTSP_OPTIONS
        options["rtsp_transport"] = self.settings.transport
        options["allowed_media_types"] = "video+audio" if audio else "video"
        with self._open(self.target, "rtsp", options) as container:
            yield Link(container, container.demux())


class StreamFeed(Feed):
    """Reads a stream that has no description ahead of its packets, and that may arrive in bursts."""

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__(settings)
        self._probe_microseconds = _BRIEF_PROBE

    @contextmanager
    def _paced_link(self, source: Any, format_name: str | None, watchdog: Watchdog) -> Iterator[Link]:
        with self._open_stream(source, format_name, {}) as container:
            if not has_timestamps(container):
                yield Link(container, container.demux())
                return
            video = container.streams.video[0]
            with closing(paced(container.demux(), video, watchdog, _PLAYOUT_MEMORY_SECONDS)) as packets:
                yield Link(container, packets)

    def _open_stream(self, source: Any, format_name: str | None, options: dict[str, str]) -> InputContainer:
        probing = {"analyzeduration": str(self._probe_microseconds), "fpsprobesize": "0"}
        container = self._open(source, format_name, network_options(self.settings) | probing | options)
        if not container.streams.video:
            container.close()
            self._probe_microseconds = _LONG_PROBE  # its sound may start well before its video
            raise CameraDown("it offers no video that can be decoded")
        return container


class RtmpFeed(StreamFeed):
    """Plays a stream from an RTMP or RTMPS server."""

    def connect(self, watchdog: Watchdog, audio: bool) -> AbstractContextManager[Link]:
        return self._paced_link(self.target, "flv", watchdog)
