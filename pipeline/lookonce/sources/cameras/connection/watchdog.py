"""Decides how long to wait for a camera: long before its first picture, and briefly once its pace is known."""

import threading
import time
from collections import deque
from collections.abc import Callable

from lookonce.sources.cameras.connection.failures import CameraDown

FREEZE_SECONDS = 5.0  # without a packet, after which a camera that was sending counts as down
POLL_SECONDS = 0.1  # between two looks at the deadline, as FFmpeg takes them too
_GAPS_TO_KNOW_THE_PACE = 2
_GAPS_REMEMBERED = 8
_GAPS_IN_A_FREEZE = 2.5  # for a stream whose frames are seconds apart


class Watchdog:
    """Times the waits of one connection, on the camera's thread, and says when to give the connection up."""

    def __init__(
        self,
        stopping: threading.Event,
        patience: float,
        while_waiting: Callable[[], None] = lambda: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """Start the wait for an answer. `patience` is the seconds allowed for that, and again for the first picture."""
        self.reason = "it does not answer"  # if it expires now
        self.has_expired = False
        self._stopping = stopping
        self.patience = patience
        self._while_waiting = while_waiting
        self._clock = clock
        self._deadline = clock() + patience
        self._last_packet_at: float | None = None
        self._gaps: deque[float] = deque(maxlen=_GAPS_REMEMBERED)

    @property
    def has_had_a_picture(self) -> bool:
        """Say whether the connection has given a picture."""
        return self._last_packet_at is not None

    def opened(self) -> None:
        """Start the wait for the first picture."""
        self.reason = "it answers, but sends no picture"
        self._deadline = self._clock() + self.patience

    def note_packet(self) -> None:
        """Start the wait for the next video packet. Call it after each one, from the first picture on."""
        now = self._clock()
        if self._last_packet_at is not None:
            self._gaps.append(now - self._last_packet_at)
        self._last_packet_at = now
        self.reason = "it has stopped sending"
        if len(self._gaps) < _GAPS_TO_KNOW_THE_PACE:
            self._deadline = now + self.patience
        else:
            self._deadline = now + max(FREEZE_SECONDS, _GAPS_IN_A_FREEZE * max(self._gaps))

    def should_give_up(self) -> bool:
        """Say whether the wait is over, because the time is up or the camera is being stopped."""
        self._while_waiting()
        if self._clock() > self._deadline:
            self.has_expired = True
        return self.has_expired or self._stopping.is_set()

    def check(self) -> None:
        """Raise `CameraDown` if the wait is over."""
        if self.should_give_up():
            raise CameraDown(self.reason)

    def hold_back(self, seconds: float) -> None:
        """Wait until a packet that is already here is due. That time is no silence of the camera's."""
        if seconds > 0:
            self._deadline += seconds
            self._stopping.wait(seconds)
