"""Cameras that FFmpeg reaches over the network by itself."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager

from lookonce.camera_settings import CameraSettings
from lookonce.cameras.feed import Feed, Link
from lookonce.cameras.watchdog import CameraDown, Watchdog

# The stream's description says enough, and every second of probing would be a second of delay.
_RTSP_OPTIONS = {"probesize": "32", "analyzeduration": "0", "fpsprobesize": "0"}
_HTTP_OPTIONS = {"analyzeduration": "200000", "fpsprobesize": "0"}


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


class HttpFeed(Feed):
    @contextmanager
    def connect(self, watchdog: Watchdog, audio: bool) -> Iterator[Link]:
        with self._open(self.target, None, network_options(self.settings) | _HTTP_OPTIONS) as container:
            if container.duration or (container.size or 0) > 0:
                raise CameraDown("the address is a file, not a live stream. Download it, or give the stream's address")
            yield Link(container, container.demux())
