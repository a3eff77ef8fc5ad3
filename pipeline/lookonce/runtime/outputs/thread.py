"""Feeds one output from a thread of its own, so that its failures and delays reach nothing else."""

import time
from collections.abc import Callable
from typing import Generic, TypeVar

import av

from lookonce.runtime.base.channel import Channel
from lookonce.runtime.base.health import reason_for
from lookonce.runtime.base.threads import POLL_SECONDS, Stage, ThreadGroup
from lookonce.sinks.base import Sink
from lookonce_engines.core.errors import RunError

T = TypeVar("T")

_MAINTAIN_SECONDS = 1.0
_MAX_LIGHT_ITEMS = 5000
# At the end of a run with cameras, an output is abandoned once it has been stuck in one call for this long.
_STUCK_SECONDS = 2.0


class OutputThread(Generic[T]):
    """Passes queued items to a sink on a thread of its own, and records the sink's errors in the sink's health.

    In a run with cameras (`is_live`), no error ends the run. In a run of files, any error but one from the system or
    FFmpeg does.
    """

    def __init__(
        self,
        sink: Sink[T],
        threads: ThreadGroup,
        stage: Stage,
        capacity: int,
        is_live: bool,
        batch: int = 1,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.sink = sink
        self.cpu_seconds = 0.0
        self.follower: OutputThread[T] | None = None  # it gets each item once this output is done with it
        self._stage = stage
        self._is_live = is_live
        self._batch = batch
        self._clock = clock  # it times the stage
        self._inbox: Channel[T] = threads.channel(capacity)
        self.capacity = capacity
        self._light: set[int] = set()  # the ids of waiting items that take no room
        self._busy_since: float | None = None
        self._thread = threads.start_thread(stage, self._run)

    def put(self, *items: T) -> None:
        """Queue items, and wait if the sink is behind."""
        self._inbox.put(*items)

    def offer(self, item: T, capacity: int | None = None, is_light: bool = False) -> bool:
        """Queue an item if fewer than `capacity` are waiting, and say whether it was queued.

        An item that `is_light` holds no pixels. Thousands of those may wait without counting towards the capacity.
        """
        if is_light and len(self._light) < _MAX_LIGHT_ITEMS:
            self._light.add(id(item))
        is_queued = self._inbox.offer(item, (capacity or self.capacity) + len(self._light))
        if not is_queued:
            self._light.discard(id(item))
        return is_queued

    def count_missed(self, item: T, reason: str = "it cannot keep up with the cameras") -> None:
        """Record that the sink will never get this item, because its queue was full."""
        self.sink.health.fall_behind(reason)
        self.sink.count_lost(item)

    def close(self) -> None:
        """Let the sink finish what is queued, and then close it."""
        self._inbox.close()

    def join(self) -> None:
        """Wait until the sink is closed, or until it turns out to be stuck."""
        while self._thread.is_alive():
            busy_since = self._busy_since
            if self._is_live and busy_since and time.monotonic() - busy_since > _STUCK_SECONDS:
                self.sink.health.fail("it does not respond")
                for item in self._inbox.abort():
                    self.sink.count_lost(item)
                self.sink.abandon()
                return
            self._thread.join(POLL_SECONDS)

    def _run(self) -> None:
        maintain_at = 0.0
        try:
            while not self._inbox.is_drained:
                if time.monotonic() >= maintain_at:
                    self._attempt(self.sink.maintain, "its upkeep")
                    maintain_at = time.monotonic() + _MAINTAIN_SECONDS
                    self.cpu_seconds = time.thread_time()
                items = self._inbox.take(self._batch, timeout=_MAINTAIN_SECONDS)
                for item in items:
                    self._light.discard(id(item))
                    self._write(item)
                if self.follower and items:
                    self.follower.put(*filter(self.follower.sink.wants, items))
                del items  # frames take megabytes, and the next may be long in coming
        finally:
            if self.follower:
                self.follower.close()
            self._attempt(self.sink.close, "its last file")

    def _write(self, item: T) -> None:
        self.sink.wait_before(item)
        if not self._attempt(lambda: self.sink.write(item), item):
            self.sink.count_lost(item)

    def _attempt(self, action: Callable[[], None], on: object) -> bool:
        """Call one of the sink's methods, and say whether that worked."""
        self._busy_since = time.monotonic()
        try:
            with self._stage.working(on, self._clock):
                action()
        except RunError as error:
            if not (self._is_live or isinstance(error.__cause__, OSError | av.FFmpegError)):
                raise
            self.sink.health.fail(reason_for(error.__cause__ or error))
            return False
        finally:
            self._busy_since = None
        return True
