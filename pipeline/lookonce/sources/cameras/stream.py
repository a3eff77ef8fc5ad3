"""Keeps one of a camera's streams connected for as long as the run lasts."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator

from lookonce.media.copier import CopiedPacket
from lookonce.media.holding.policy import HoldPolicy
from lookonce.runtime.base.health import UP, Component
from lookonce.settings.camera import CameraSettings
from lookonce.sources.cameras.connection.decoding import ConnectionDecoder, ReceivedFrame
from lookonce.sources.cameras.connection.failures import failure_reason, is_a_refusal
from lookonce.sources.cameras.connection.interrupts import interrupted_when
from lookonce.sources.cameras.connection.timing import LiveClock
from lookonce.sources.cameras.connection.watchdog import FREEZE_SECONDS, POLL_SECONDS, Watchdog
from lookonce.sources.cameras.protocols.registry import feed_for

CONNECTING = "connecting"  # the state of a stream that has neither given a picture nor failed yet
DOWN = "down"
REFUSED = "refused"
# The first and the longest pause, in seconds, before another try. Cameras lock an account after a few wrong passwords.
_PAUSES = {DOWN: (0.25, 1.0), REFUSED: (30.0, 600.0)}
# Seconds to wait for an answer, and again for the first picture. After a timeout the other value is used. The short one
# soon leaves a dead connection, and the long one gives the slowest camera its chance.
_PATIENCE = (30.0, 90.0)

StreamItem = ReceivedFrame | CopiedPacket | None  # None follows each connection


class CameraStream:
    """Reads one address, connects to it again whenever it fails, and keeps its state in `health`."""

    def __init__(
        self, settings: CameraSettings, health: Component, clock: LiveClock, stopping: threading.Event
    ) -> None:
        """Check the stream's settings, without connecting."""
        self.feed = feed_for(settings)
        self.health = health
        self.clock = clock
        self.can_be_copied = True  # until a connection shows a codec that cannot
        self._stopping = stopping
        self._pause = 0.0  # seconds before the next try
        self._patience = deque(_PATIENCE)
        self._first_tried_at = math.inf

    @property
    def is_up(self) -> bool:
        """Say whether the stream gives pictures."""
        return self.health.state == UP

    def read(self, copies: bool, policy: HoldPolicy | None, poll: Callable[[], None]) -> Iterator[StreamItem]:
        """Yield the frames, and with `copies` also the packets to record, until `stopping` is set.

        Only the thread that iterates may touch a connection. It notices `stopping` within about a tenth of a second.
        It calls `poll` as often, unless the stream is up.
        """

        def while_waiting() -> None:
            if not self.is_up:
                self._note_slow_start()
                poll()

        self._first_tried_at = time.monotonic()
        while not self._stopping.is_set():
            watchdog = Watchdog(self._stopping, self._patience[0], while_waiting)
            try:
                yield from self._read_connection(watchdog, copies, policy)
            except Exception as error:  # whatever goes wrong with one camera must not end the run
                self._note_failure(error, watchdog)
            yield None
            self._wait_for_the_next_try(while_waiting)

    def _wait_for_the_next_try(self, while_waiting: Callable[[], None]) -> None:
        next_try = time.monotonic() + self._pause
        while (left := next_try - time.monotonic()) > 0 and not self._stopping.wait(min(left, POLL_SECONDS)):
            while_waiting()

    def _read_connection(self, watchdog: Watchdog, copies: bool, policy: HoldPolicy | None) -> Iterator[StreamItem]:
        with interrupted_when(watchdog.should_give_up), self.feed.connect(watchdog, audio=copies) as opened:
            decoder = ConnectionDecoder(opened.container, self.clock, watchdog, copies, policy)
            self.can_be_copied = decoder.can_copy
            for item in decoder.read(opened.packets, opened.can_pause):
                if isinstance(item, ReceivedFrame) and item.picture and item.trusted and not self.is_up:
                    self._pause = 0.0
                    self.health.recover(UP, decoder.describe(item.picture))
                yield item

    def _note_failure(self, error: Exception, watchdog: Watchdog) -> None:
        """Record why the connection ended, and choose the pause and the patience for the next try."""
        if self._stopping.is_set():
            return
        if watchdog.has_expired and not watchdog.has_had_a_picture:
            self._patience.rotate()
        state = REFUSED if is_a_refusal(error) else DOWN
        first, longest = _PAUSES[state]
        self._pause = min(max(first, 2 * self._pause), longest)
        # FFmpeg reports an interrupted wait as any of several errors.
        reason = watchdog.reason if watchdog.has_expired else failure_reason(error, self.feed.checks_certificate)
        self.health.fail(reason, state)

    def _note_slow_start(self) -> None:
        if self.health.state == CONNECTING and time.monotonic() - self._first_tried_at > FREEZE_SECONDS:
            self.health.fail("it is slow to give a picture", CONNECTING)
