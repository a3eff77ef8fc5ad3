"""Lets cameras take turns at decoding, so that no more of them decode at once than there are cores.

A machine that watches many quiet cameras is overloaded whenever many must decode, as at the start. If all their threads
then competed for the cores, the network would starve, and no scene could be found to be quiet.
"""

import heapq
import itertools
import threading

from lookonce.runtime.base.machine import CORES


class TurnQueue:
    """Hands out a limited number of turns, first to the thread whose packet has waited longest.

    A camera that wakes must decode dozens of packets at once. If each went to the back of the queue, that camera would
    fall so far behind that it had to skip frames, although the machine has time for them.
    """

    def __init__(self, turns: int) -> None:
        self._free = turns
        self._waiting: list[tuple[float, int, threading.Lock]] = []  # a heap; releasing a lock gives its thread a turn
        self._numbers = itertools.count()  # they settle ties
        self._lock = threading.Lock()

    def take(self, arrived_at: float) -> None:
        """Wait for a turn at a packet that arrived at this time."""
        with self._lock:
            if self._free:
                self._free -= 1
                return
            given = threading.Lock()
            given.acquire()
            heapq.heappush(self._waiting, (arrived_at, next(self._numbers), given))
        given.acquire()

    def give_back(self) -> None:
        """End a turn."""
        with self._lock:
            if self._waiting:
                heapq.heappop(self._waiting)[-1].release()
            else:
                self._free += 1


_QUEUE = TurnQueue(CORES)


class DecodingTurn:
    """Takes a turn for one camera's thread during each `with` block. All cameras of the process share the queue."""

    def __init__(self) -> None:
        self.arrived_at = 0.0  # of the camera's latest packet, on the monotonic clock

    def __enter__(self) -> None:
        _QUEUE.take(self.arrived_at)

    def __exit__(self, *_: object) -> None:
        _QUEUE.give_back()
