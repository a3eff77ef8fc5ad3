"""Reads cameras behind an rtsp or rtsps address."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from typing_extensions import override

from lookonce.sources.cameras.connection.quick_reads import quick_reads
from lookonce.sources.cameras.connection.watchdog import Watchdog
from lookonce.sources.cameras.protocols.base import Feed, PacketStream
from lookonce.sources.cameras.protocols.network import network_options

# The stream's description says enough, and every second of probing would be a second of delay.
_RTSP_OPTIONS = {"probesize": "32", "analyzeduration": "0", "fpsprobesize": "0"}


class RtspFeed(Feed):
    """Reads an RTSP or RTSPS stream."""

    @override
    @contextmanager
    def connect(self, watchdog: Watchdog, audio: bool) -> Iterator[PacketStream]:
        options = network_options(self.settings) | _RTSP_OPTIONS
        options["rtsp_transport"] = self.settings.transport
        options["allowed_media_types"] = "video+audio" if audio else "video"
        with self._open(self.target, "rtsp", options) as container, closing(quick_reads(container)) as packets:
            yield PacketStream(container, packets, can_pause=self.settings.transport == "tcp")
