"""Streams behind an rtmp or rtmps address."""

from contextlib import AbstractContextManager

from lookonce.sources.cameras.connection.watchdog import Watchdog
from lookonce.sources.cameras.protocols.base import PacketStream
from lookonce.sources.cameras.protocols.network import StreamFeed


class RtmpFeed(StreamFeed):
    """Plays a stream from an RTMP or RTMPS server."""

    def connect(self, watchdog: Watchdog, audio: bool) -> AbstractContextManager[PacketStream]:
        return self._paced_link(self.target, "flv", watchdog)
