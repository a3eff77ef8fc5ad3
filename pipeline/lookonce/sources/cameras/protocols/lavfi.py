"""Reads pictures that FFmpeg generates, which stand in for a camera."""

from collections.abc import Iterator
from contextlib import contextmanager

from typing_extensions import override

from lookonce.sources.cameras.connection.watchdog import Watchdog
from lookonce.sources.cameras.protocols.base import Feed, PacketStream


class LavfiFeed(Feed):
    """Runs one of FFmpeg's filter graphs."""

    @override
    @contextmanager
    def connect(self, watchdog: Watchdog, audio: bool) -> Iterator[PacketStream]:
        with self._open(self.target, "lavfi", {}) as container:
            yield PacketStream(container, container.demux())
