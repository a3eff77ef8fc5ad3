"""One camera, kept connected for as long as the run lasts."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lookonce.media.copier import CopiedPacket
from lookonce.media.frames import CameraChange, LiveFrame, Origin, SourceEnd
from lookonce.media.source import Source
from lookonce.runtime.base.health import UP, Component
from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.connection.announcer import Announcer
from lookonce.sources.cameras.connection.decoding import ConnectionDecoder, ReceivedFrame
from lookonce.sources.cameras.connection.failures import failure_reason, is_a_refusal
from lookonce.sources.cameras.connection.interrupts import interrupted_when
from lookonce.sources.cameras.connection.timing import LiveClock
from lookonce.sources.cameras.connection.watchdog import (
    FREEZE_SECONDS,
    POLL_SECONDS,
    Watchdog,
)
from lookonce.sources.cameras.protocols.registry import feed_for

MAX_CAMERAS = 256  # in one run
CONNECTING = "connecting"  # the state of a camera that has neither given a picture nor failed yet
DOWN = "down"
REFUSED = "refused"
# What a camera's health counts as lost.
DAMAGED_FRAMES = "damaged frames"
UNDECODED_FRAMES = "undecoded frames"
# The first and the longest pause, in seconds, before another try. Cameras lock an account after a few wrong passwords.
_PAUSES = {DOWN: (0.25, 1.0), REFUSED: (30.0, 600.0)}
# Seconds to wait at each step before the first picture. The two take turns while they run out: the short one soon
# leaves a connection that is dead, and the long one gives the slowest camera its chance.
_PATIENCE = (30.0, 90.0)


@dataclass
class FrameCounts:
    """Counts a camera's frames on their way to a result. Those that it has lost are counted in its health."""

    captured: int = 0  # all that the camera sent
    inferred: int = 0  # those that the network saw
    predicted: int = 0  # those whose boxes came from the tracker alone, under --adaptive
    postponed: int = 0  # those of the predicted for which the network was wanted, and had no time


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
        self.feed = feed_for(settings)
        self.origin = Origin(name, self.feed.path, Path(file_name), is_video=True)
        self.health = Component("camera", name, CONNECTING)  # then up, down or refused
        self.counts = FrameCounts()
        self.decoding_seconds = 0.0  # of CPU time
        self.stopping = threading.Event()
        self._clock = LiveClock()
        self._pause = 0.0  # seconds before the next try
        self._patience = deque(_PATIENCE)
        self._announcer = Announcer(lambda reason: on_change(CameraChange(self, reason)))
        self._first_tried_at = math.inf

    @property
    def state(self) -> str:
        """Return `connecting`, `up`, `down` or `refused`."""
        return self.health.state

    @property
    def changed_at(self) -> float:
        """Return when the state or its reason last changed, on the monotonic clock."""
        return self.health.changed_at

    def read(
        self, copies: bool, add_cpu_time: Callable[[float], None]
    ) -> Iterator[LiveFrame | CopiedPacket | SourceEnd]:
        """Yield decoded frames, and with `copies` also the packets to record, until `stopping` is set.

        `add_cpu_time` is given the seconds that each frame took to decode. Only the thread that iterates may touch a
        connection. It notices `stopping` within about a tenth of a second. A `SourceEnd` follows each connection.
        """
        self._first_tried_at = time.monotonic()
        while not self.stopping.is_set():
            watchdog = Watchdog(self.stopping, self._patience[0], self._while_waiting)
            try:
                with interrupted_when(watchdog.should_give_up), self.feed.connect(watchdog, audio=copies) as opened:
                    decoder = ConnectionDecoder(opened.container, self._clock, watchdog, copies)
                    yield from self._frames(decoder, opened.packets, add_cpu_time)
            except Exception as error:  # whatever goes wrong with one camera must not end the run
                self._note_failure(error, watchdog)
            yield SourceEnd(self)
            self._wait_for_the_next_try()
        self._announcer.flush()

    def _frames(
        self, decoder: ConnectionDecoder, packets: Iterator[Any], add_cpu_time: Callable[[float], None]
    ) -> Iterator[LiveFrame | CopiedPacket]:
        """Yield the frames and copied packets of one connection, and count the frames."""
        cpu_time = time.thread_time()  # waiting for the camera is not work
        for item in decoder.read(packets):
            if not isinstance(item, ReceivedFrame):
                yield item
                continue
            index = self.counts.captured
            self.counts.captured += 1
            if item.picture is None:
                self.health.lose(UNDECODED_FRAMES)
                continue
            if not item.trusted:
                self.health.lose(DAMAGED_FRAMES)
            elif self.state != UP:
                self._note_up(decoder.describe(item.picture))
            frame = LiveFrame(self, self.origin, index, item.picture, item.time, self._clock.gap)
            frame.read_at -= item.age
            frame.captured_at = time.time() - item.age
            frame.trusted = item.trusted
            spent = time.thread_time() - cpu_time
            cpu_time += spent
            add_cpu_time(spent)
            self.decoding_seconds += spent
            yield frame

    def _note_up(self, description: str) -> None:
        self._pause = 0.0
        self.health.recover(UP, description)
        self._announcer.up()

    def _note_failure(self, error: Exception, watchdog: Watchdog) -> None:
        """Record why the connection ended, and choose the pause and the patience for the next try."""
        if self.stopping.is_set():
            return
        if watchdog.has_expired and not watchdog.has_had_a_picture:
            self._patience.rotate()
        state = REFUSED if is_a_refusal(error) else DOWN
        first, longest = _PAUSES[state]
        self._pause = min(max(first, 2 * self._pause), longest)
        # FFmpeg reports an interrupted wait as any of several errors.
        reason = watchdog.reason if watchdog.has_expired else failure_reason(error, self.feed.checks_certificate)
        self.health.fail(reason, state)
        self._announcer.down(state, reason)

    def _wait_for_the_next_try(self) -> None:
        next_try = time.monotonic() + self._pause
        while (left := next_try - time.monotonic()) > 0 and not self.stopping.wait(min(left, POLL_SECONDS)):
            self._while_waiting()

    def _while_waiting(self) -> None:
        """Announce what has become due. While FFmpeg waits, this is the only code that runs on this thread."""
        self._announcer.poll()
        if self.state == CONNECTING and time.monotonic() - self._first_tried_at > FREEZE_SECONDS:
            self.health.fail("it is slow to give a picture", CONNECTING)
