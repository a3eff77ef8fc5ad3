"""Hands on video that arrives in bursts, such as segments or fragments, at the pace of its timestamps."""

import math
import queue
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator
from typing import Any

from typing_extensions import override

from lookonce.sources.cameras.connection.interrupts import interrupted_when
from lookonce.sources.cameras.connection.watchdog import POLL_SECONDS, Watchdog

_CATCH_UP = 0.1  # how much faster it plays while it is further behind than it needs to be
_MAX_STEP = 15.0  # seconds by which timestamps may outrun the arrivals before that counts as a jump
_MAX_PACKETS_AHEAD = 5000  # a bound on memory, if a server sends far faster than real time


class Playout:
    """Works out when each packet is due, with the least delay that would have covered the recent bursts."""

    def __init__(self, memory_seconds: float) -> None:
        """Start with no delay. A burst sets the delay for `memory_seconds`, which should span a few bursts."""
        self._memory_seconds = memory_seconds
        self._position = 0.0  # seconds of video so far, without jumps
        self._step = 0.0  # seconds between the last two packets
        self._stamp: float | None = None
        self._arrival = 0.0
        self._offset = -math.inf  # a packet is due at its position plus this
        # The (arrival, offset that it needed) of each recent packet that needed more than all after it.
        self._needs: deque[tuple[float, float]] = deque()

    def due_time(self, stamp: float, arrival: float) -> float:
        """Return when to hand on a video packet, on the clock of `arrival`. Call it in decoding order."""
        if self._stamp is not None and 0 <= stamp - self._stamp < arrival - self._arrival + _MAX_STEP:
            self._step = stamp - self._stamp
        self._stamp = stamp
        self._arrival = arrival
        self._position += self._step
        self._offset = max(self._offset - _CATCH_UP * self._step, self._greatest_need(arrival))
        return self._position + self._offset

    def _greatest_need(self, arrival: float) -> float:
        """Return the largest offset that a recent packet, or this one, needed in order not to be due before it came."""
        need = arrival - self._position
        while self._needs and self._needs[-1][1] <= need:
            self._needs.pop()
        self._needs.append((arrival, need))
        while self._needs[0][0] < arrival - self._memory_seconds:
            self._needs.popleft()
        return self._needs[0][1]


def paced(packets: Iterator[Any], video: Any, watchdog: Watchdog, memory_seconds: float) -> Generator[Any]:
    """Yield the packets when those of the stream `video` are due. Close this before their container.

    A thread reads ahead, so that the wait for the next burst passes while this one plays.
    """
    playout = Playout(memory_seconds)
    reader = _ReadAhead(packets)
    reader.start()
    try:
        while arrived := reader.take(watchdog):
            packet, arrival = arrived
            stamp = packet.pts if packet.dts is None else packet.dts
            if packet.stream is video and stamp is not None:
                due = playout.due_time(float(stamp * packet.time_base), arrival)
                watchdog.hold_back(due - time.monotonic())
            yield packet
    finally:
        reader.is_cancelled = True
        reader.join()


class _ReadAhead(threading.Thread):
    """Reads packets as fast as they come, and notes when each one did."""

    def __init__(self, packets: Iterator[Any]) -> None:
        super().__init__(name="camera read-ahead", daemon=True)
        self.is_cancelled = False
        self._packets = packets
        self._arrived: queue.SimpleQueue[tuple[Any, float] | Exception | None] = queue.SimpleQueue()

    @override
    def run(self) -> None:
        try:
            with interrupted_when(lambda: self.is_cancelled):
                for packet in self._packets:
                    if packet.size:
                        self._arrived.put((packet, time.monotonic()))
                    while self._arrived.qsize() > _MAX_PACKETS_AHEAD and not self.is_cancelled:
                        time.sleep(POLL_SECONDS)
                    if self.is_cancelled:
                        break
            self._arrived.put(None)
        except Exception as error:
            self._arrived.put(error)

    def take(self, watchdog: Watchdog) -> tuple[Any, float] | None:
        """Return the next packet and its arrival, or None at the end. Raise what the reading raised."""
        while True:
            try:
                item = self._arrived.get(timeout=POLL_SECONDS)
            except queue.Empty:
                watchdog.check()
                continue
            if isinstance(item, Exception):
                raise item
            return item
