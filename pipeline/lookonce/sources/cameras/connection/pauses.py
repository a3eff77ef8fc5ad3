"""Lets a quiet camera's packets gather in the socket, so that several are read at a time.

Waking the thread for each packet costs more than the little work that an undecoded packet needs.
"""

import math
import time

from lookonce.sources.cameras.connection.timing import LiveClock
from lookonce.sources.cameras.connection.watchdog import Watchdog

_MAX_BYTES = 128_000  # the most that may gather; a socket holds this much by default, so the camera never waits
# A pause ends this long before its last packet is due. That read then waits, and so keeps the clock's `lag` true.
_EARLY_SECONDS = 0.01
_SMOOTHING = 50  # packets over which their mean size is taken


class ReadingPauses:
    """Makes the pauses between the bursts in which one connection is read."""

    def __init__(self, clock: LiveClock, watchdog: Watchdog) -> None:
        self._clock = clock
        self._watchdog = watchdog
        self._mean_bytes = 0.0
        self._paused_until = -math.inf  # on the monotonic clock

    @property
    def seconds_unread(self) -> float:
        """Return for how long a pause left the latest video packet in the socket."""
        return max(0.0, self._paused_until - self._arrival(0))

    def note_packet(self, size: int) -> None:
        """Add the latest video packet's size to the mean, which limits how long a pause can be."""
        self._mean_bytes += (size - self._mean_bytes) / _SMOOTHING

    def pause(self, seconds: float) -> None:
        """Wait until about so many more seconds of video have arrived. Do nothing while earlier packets are unread."""
        if self.seconds_unread:
            return
        seconds = min(seconds, self._clock.gap * _MAX_BYTES / max(1, self._mean_bytes))
        until = self._arrival(seconds) - _EARLY_SECONDS
        left = until - time.monotonic()
        if self._clock.gap < left < seconds:
            self._watchdog.hold_back(left)
            self._paused_until = until

    def _arrival(self, seconds_ahead: float) -> float:
        """Return when a packet this far after the latest one arrives, if nothing delays it."""
        return self._clock.time + seconds_ahead + self._clock.lag
