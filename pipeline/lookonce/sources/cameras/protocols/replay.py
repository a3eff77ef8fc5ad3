"""Sources that stand in for a camera: a file that loops, and FFmpeg's generated pictures."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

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
        self._open_file().close()

    @contextmanager
    def connect(self, watchdog: Watchdog, audio: bool) -> Iterator[PacketStream]:
        with self._open_file() as container, closing(self._packets(container, watchdog)) as packets:
            yield PacketStream(container, packets)

    def _open_file(self) -> InputContainer:
        return open_video(Origin(str(self.path), self.path, self.path, is_video=True), self._hardware)

    def _packets(self, container: InputContainer, watchdog: Watchdog) -> Generator[Any]:
        started = time.monotonic()
        played = 0.0  # seconds, in the rounds before this one
        if self.settings.start:
            container.seek(round(self.settings.start * av.time_base) % max(1, container.duration or 0))
        while True:
            first = None
            end = 0.0
            for packet in container.demux():
                if packet.size and packet.stream.type == "video":
                    stamp = float((packet.pts if packet.dts is None else packet.dts) or 0) * packet.time_base
                    first = stamp if first is None else first
                    end = stamp - first + float((packet.duration or 1) * packet.time_base)
                    watchdog.hold_back(started + played + stamp - first - time.monotonic())
                if packet.size and first is not None:
                    shift = round((played - first) / packet.time_base)
                    packet.pts, packet.dts = (None if t is None else t + shift for t in (packet.pts, packet.dts))
                    yield packet
            if not end:
                return
            played += end
            container.seek(0)
