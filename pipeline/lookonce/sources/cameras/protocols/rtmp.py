"""Reads streams behind an rtmp or rtmps address."""

from contextlib import AbstractContextManager

from typing_extensions import override

from lookonce.sources.cameras.connection.watchdog import Watchdog
from lookonce.sources.cameras.protocols.base import PacketStream
from lookonce.sources.cameras.protocols.network import StreamFeed


class RtmpFeed(StreamFeed):
    """Plays a stream from an RTMP or RTMPS server."""

    @override
    def connect(self, watchdog: Watchdog, audio: bool) -> AbstractContextManager[PacketStream]:
        return self._open_paced(self.target, "flv", watchdog)
