"""Plays a video file in a loop, to stand in for a camera."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from typing_extensions import override

from lookonce.media.frames import Origin
from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.connection.watchdog import Watchdog
from lookonce.sources.cameras.protocols.base import Feed, PacketStream
from lookonce.sources.files.video import open_video


class ReplayFeed(Feed):
    """Plays a file at its own speed for ever, as a camera would send it."""

    def __init__(self, settings: CameraSettings) -> None:
        super().__init__(settings)
        self.path = Path(self.target).expanduser()
        self._open_file().close()  # a file that cannot be read is a mistake in the set-up, and no outage

    @override
    @contextmanager
    def connect(self, watchdog: Watchdog, audio: bool) -> Iterator[PacketStream]:
        with self._open_file() as container, closing(self._packets(container, watchdog)) as packets:
            yield PacketStream(container, packets)

    def _open_file(self) -> InputContainer:
        return open_video(Origin(str(self.path), self.path, self.path, is_video=True), self._hardware)

    def _packets(self, container: InputContainer, watchdog: Watchdog) -> Generator[Any]:
        """Yield each packet when it is due, with times that go on from one round to the next."""
        started_at = time.monotonic()
        played = 0.0  # seconds, in the rounds before this one
        if self.settings.start:
            container.seek(round(self.settings.start * av.time_base) % max(1, container.duration or 0))
        while True:
            first_stamp = None  # of this round's video, in seconds
            length = 0.0  # of this round so far
            for packet in container.demux():
                if not packet.size:
                    continue
                if packet.stream.type == "video":
                    stamp = _decoding_time(packet)
                    if first_stamp is None:
                        first_stamp = stamp
                    length = stamp - first_stamp + float((packet.duration or 1) * packet.time_base)
                    watchdog.hold_back(started_at + played + stamp - first_stamp - time.monotonic())
                if first_stamp is not None:
                    _shift(packet, played - first_stamp)
                    yield packet
            if not length:
                return
            played += length
            container.seek(0)


def _decoding_time(packet: Any) -> float:
    ticks = packet.pts if packet.dts is None else packet.dts
    return float((ticks or 0) * packet.time_base)


def _shift(packet: Any, seconds: float) -> None:
    ticks = round(seconds / packet.time_base)
    if packet.pts is not None:
        packet.pts += ticks
    if packet.dts is not None:
        packet.dts += ticks
