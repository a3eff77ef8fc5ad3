"""Defines `Camera`, the source that numbers and counts a camera's frames and announces its outages."""

import threading
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from lookonce.media.copier import CopiedPacket
from lookonce.media.frames import CameraChange, LiveFrame, Origin, SourceEnd
from lookonce.media.holding.policy import HoldPolicy, QuietPolicy, SceneWatch
from lookonce.media.source import Source
from lookonce.runtime.base.health import Component
from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.connection.announcer import Announcer
from lookonce.sources.cameras.connection.decoding import ReceivedFrame
from lookonce.sources.cameras.connection.timing import LiveClock
from lookonce.sources.cameras.stream import CONNECTING, CameraStream, StreamItem

MAX_CAMERAS = 256  # in one run
# What a camera's health counts as lost.
DAMAGED_FRAMES = "damaged frames"
UNDECODED_FRAMES = "undecoded frames"
HOLD_SECONDS = 0.24  # how long a held frame's result may wait; packet sizes can take that long to show a change

CameraItem = LiveFrame | CopiedPacket | SourceEnd


@dataclass
class FrameCounts:
    """Counts a camera's frames on their way to a result. Those that it has lost are counted in its health."""

    captured: int = 0  # all that the camera sent
    inferred: int = 0  # those that the network saw
    predicted: int = 0  # those whose boxes came from the tracker alone, under --adaptive
    postponed: int = 0  # those of the predicted for which the network was wanted, and had no time
    held: int = 0  # those of the predicted that needed no decoding


class Camera(Source):
    """Reads one live source, and connects to it again whenever it fails."""

    def __init__(
        self,
        settings: CameraSettings,
        name: str,
        file_name: str,
        on_change: Callable[[CameraChange], object] = lambda change: None,
    ) -> None:
        """Check the camera's settings, without connecting.

        `name` appears in results and messages, and `file_name` in the paths of recordings. `on_change` is called when
        the camera comes up or goes down.
        """
        super().__init__(name)
        self.settings = settings
        self.health = Component("camera", name, CONNECTING)  # then up, down or refused
        self.counts = FrameCounts()
        self.decoding_seconds = 0.0  # of CPU time
        self.stopping = threading.Event()
        self.streams = self._make_streams()  # the main one comes first
        self.origin = Origin(name, self.streams[0].feed.path, Path(file_name), is_video=True)
        self._announcer = Announcer(lambda reason: on_change(CameraChange(self, reason)))
        self._lock = threading.RLock()  # lets the threads of two streams take turns

    @property
    def state(self) -> str:
        """Return `connecting`, `up`, `down` or `refused`."""
        return self.health.state

    @property
    def changed_at(self) -> float:
        """Return when the state or its reason last changed, on the monotonic clock."""
        return self.health.changed_at

    @property
    def components(self) -> list[Component]:
        """Return the camera's health, and that of each stream which has one of its own."""
        return list(dict.fromkeys([self.health, *(stream.health for stream in self.streams)]))

    def read(
        self,
        copies: bool,
        add_cpu_time: Callable[[float], None],
        watch: SceneWatch | None = None,
        stream: CameraStream | None = None,
    ) -> Generator[CameraItem]:
        """Yield frames, and with `copies` also the packets to record, until `stopping` is set.

        A `SourceEnd` follows each connection. `add_cpu_time` is given the seconds that reading and decoding take. With
        a `watch`, the frames of a quiet scene are held. Each of the `streams` needs a call on a thread of its own, and
        no two of those threads have an item at the same time.
        """
        stream = stream or self.streams[0]
        policy = self._policy_for(stream, QuietPolicy(watch, HOLD_SECONDS) if watch else None)
        cpu_time = time.thread_time()  # waiting for the camera is not work
        for item in stream.read(copies and stream is self.streams[0], policy, self._poll):
            with self._lock:
                if isinstance(item, ReceivedFrame):
                    spent = time.thread_time() - cpu_time
                    cpu_time += spent
                    add_cpu_time(spent)
                    self.decoding_seconds += spent
                yield from self._items_for(item, stream)
        with self._lock:
            self._announcer.flush()

    def end_connection(self, stream: CameraStream) -> Generator[CameraItem]:
        """Yield what follows the end of a connection, for a caller that has broken off its `read`."""
        with self._lock:
            yield from self._items_for(None, stream)

    def _make_streams(self) -> list[CameraStream]:
        return [CameraStream(self.settings, self.health, LiveClock(), self.stopping)]

    def _policy_for(self, stream: CameraStream, usual: HoldPolicy | None) -> HoldPolicy | None:
        """Return what decides which of the stream's packets are held."""
        return usual

    def _items_for(self, item: StreamItem, stream: CameraStream) -> Iterator[CameraItem]:
        """Yield what the rest of the run gets for one item of a stream."""
        if isinstance(item, ReceivedFrame):
            if frame := self._counted(item, stream.clock.gap):
                yield frame
        elif item is not None:
            yield item
        else:
            self._announce_outage()
            yield SourceEnd(self)

    def _counted(self, received: ReceivedFrame, duration: float) -> LiveFrame | None:
        """Count a frame, and return it with its number unless it has no picture."""
        index = self.counts.captured
        self.counts.captured += 1
        if received.picture is None:
            self.health.lose(UNDECODED_FRAMES)
            return None
        if received.trusted:
            self._announcer.up()
        else:
            self.health.lose(DAMAGED_FRAMES)
        frame = LiveFrame(self, self.origin, index, received.picture, received.time, duration)
        frame.read_at -= received.age
        frame.captured_at = time.time() - received.age
        frame.trusted = received.trusted
        return frame

    def _announce_outage(self) -> None:
        if self.health.reason and self.state != CONNECTING and not self.stopping.is_set():
            self._announcer.down(self.state, self.health.reason)

    def _poll(self) -> None:
        """Announce what has become due. While FFmpeg waits, this is the only code that runs on a stream's thread."""
        with self._lock:
            self._announcer.poll()
