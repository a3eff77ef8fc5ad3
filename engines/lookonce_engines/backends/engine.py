"""Defines what lookonce needs from an engine, whichever runtime it is in."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol, Self

from lookonce_engines.core.concurrency import forking
from lookonce_engines.core.errors import RunError
from lookonce_engines.core.geometry import Floats, Pixels
from lookonce_engines.models.contract import Precision

InputShape = tuple[int, int, int]  # of one picture: height, width, channels


class Plan(NamedTuple):
    """Names one way to run a network: a precision, and a `method` of convolution ("direct" or "winograd")."""

    precision: Precision
    method: str = "direct"


class Candidates(NamedTuple):
    """Holds the network's answer for one picture, before NMS. `models.contract` defines the columns."""

    rows: Floats  # (candidates, 6), or (candidates, 9) with a tree
    cutoff: float  # no candidate that was left out scores more than this


class EngineClosed(RunError):
    """Reports that an engine was asked to run after it had been closed."""


class Engine(ABC):
    """Runs a network that was compiled for one input size. Any thread may use it, and any thread may close it."""

    concurrency: int  # how many calls to `run` at once keep the device busy
    max_batch: int  # the most pictures that one call takes

    @abstractmethod
    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        """Return the candidates of each picture. The engine keeps neither the pictures nor the answers."""

    @abstractmethod
    def close(self) -> None:
        """Free the engine's memory, without waiting for calls to `run`.

        Calls that are under way finish, and later ones raise `EngineClosed`.
        """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Slot(Protocol):
    """Holds the resources, such as buffers and a stream, that one call to an engine cannot share with other calls."""

    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        """Return the candidates of each picture."""

    def close(self) -> None:
        """Free the slot's buffers and its other resources in the runtime."""


class Slots:
    """Lends each call to an engine a slot, which is a set of buffers of its own. A call waits while all are busy."""

    def __init__(self) -> None:
        self._idle: list[Slot] = []
        self._is_closed = False
        self._changed = threading.Condition()

    def add(self, slot: Slot) -> None:
        """Make a new or returned slot available to the next call, or free the slot if the engine has been closed."""
        with self._changed:
            if not self._is_closed:
                self._idle.append(slot)
                self._changed.notify()
                return
        slot.close()

    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        """Run the pictures in the slot that has been idle for longest."""
        with self._changed:
            while not self._idle:
                if self._is_closed:
                    raise EngineClosed("This engine has been closed.")
                self._changed.wait()
            slot = self._idle.pop(0)
        try:
            return slot.run(pictures)
        finally:
            self.add(slot)

    def close(self) -> None:
        """Free the idle slots now, and each busy one when its call returns."""
        if forking.is_forked_child():  # freeing would wait for threads that only the parent has
            return
        with self._changed:
            self._is_closed = True
            idle = self._idle
            self._idle = []
            self._changed.notify_all()
        for slot in idle:
            slot.close()


def feeding_threads(engine: Engine) -> int:
    """Return how many threads keep the engine busy if each reads a picture and then runs it.

    That is one thread for each call that the engine runs at once, and a batch's worth more, since the threads also
    spend time on reading.
    """
    return engine.concurrency + engine.max_batch


def unbatched(rows: Floats, cutoffs: Floats) -> list[Candidates]:
    """Split a batch's two outputs, the candidates and their score cutoffs, into one `Candidates` for each picture.

    The arrays are copied, since an engine uses its buffers again.
    """
    return list(map(Candidates, rows.copy(), cutoffs.tolist()))


def pictures_a_second(engine: Engine, example: Pixels, seconds: float) -> float:
    """Keep the engine fully busy with the `example` picture for about `seconds`, and return its pictures a second."""

    def keep_busy(_: int) -> float:
        start = time.perf_counter()
        count = 0
        while True:
            count += len(engine.run([example] * engine.max_batch))
            elapsed = time.perf_counter() - start
            if elapsed >= seconds:
                return count / elapsed

    with ThreadPoolExecutor(engine.concurrency) as pool:
        return sum(pool.map(keep_busy, range(engine.concurrency)))
