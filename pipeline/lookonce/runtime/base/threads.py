"""Starts and stops the threads of one run.

When a stage ends it closes its output channel, which ends the next stage. An uncaught error stops all of them.
"""

import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from lookonce.runtime.base.channel import Aborted, Channel
from lookonce_engines.core.errors import LookonceError, RunError

T = TypeVar("T")

# The main thread waits in slices this long, because on Windows a wait cannot be interrupted by Ctrl-C.
# Stop requests are polled as often, because a signal handler cannot safely wake a condition.
POLL_SECONDS = 0.1


class Stage:
    """Names threads that do the same job, and adds up the time that they spend at it rather than waiting."""

    def __init__(self, name: str, threads: int = 1) -> None:
        self.name = name
        self.threads = threads
        self.busy_seconds = 0.0
        self._lock = threading.Lock()

    @contextmanager
    def working(self, on: object, clock: Callable[[], float] = time.perf_counter) -> Iterator[None]:
        """Add the time of the `with` block to the stage's busy time.

        An error in the block becomes a `RunError` that names the stage and `on`, the frame or source being worked on.
        """
        start = clock()
        try:
            yield
        except Aborted:
            raise
        except Exception as error:
            raise RunError(f"The {self.name} stage failed on {on}: {error}") from error
        finally:
            self.add_time(clock() - start)

    def add_time(self, busy_seconds: float) -> None:
        """Add seconds that the caller has measured to the stage's busy time."""
        with self._lock:
            self.busy_seconds += busy_seconds


class ThreadGroup:
    """Starts a run's threads and makes their channels, so that it can abort them all."""

    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self.error: LookonceError | None = None  # the first; later ones tend to be its effects
        self.is_aborted = False
        self._channels: weakref.WeakSet[Channel[Any]] = weakref.WeakSet()
        self._stage_threads: list[threading.Thread] = []
        self._lock = threading.RLock()  # a signal handler may abort while its own thread holds it

    def channel(self, capacity: int, lane_of: Callable[[Any], Hashable] | None = None) -> Channel[Any]:
        """Make a channel that is aborted with the group."""
        channel: Channel[Any] = Channel(capacity, lane_of)
        with self._lock:
            self._channels.add(channel)
            if self.is_aborted:
                channel.abort()
        return channel

    def start_stage(self, stage: Stage, work: Callable[[], None], feeds: Channel[Any] | None = None) -> None:
        """Run `work` on each thread of the stage. The last one to return closes the channel that the stage `feeds`."""
        still_working = iter(range(stage.threads - 1, -1, -1))

        def work_and_close() -> None:
            work()
            if next(still_working) == 0 and feeds:
                feeds.close()

        self._stage_threads += [self.start_thread(stage, work_and_close) for _ in range(stage.threads)]

    def start_thread(self, stage: Stage, work: Callable[[], None]) -> threading.Thread:
        """Run `work` on a thread that the caller waits for, and `join` does not."""

        def run() -> None:
            try:
                work()
            except Aborted:
                pass
            except BaseException as error:
                self.error = self.error or _as_run_error(error, stage)
                self.abort()

        if stage not in self.stages:
            self.stages.append(stage)
        # Python waits for other threads before it runs the exit handler that would end these.
        thread = threading.Thread(target=run, name=f"lookonce-{stage.name}", daemon=True)
        thread.start()
        return thread

    def start_step(
        self,
        stage: Stage,
        inbox: Channel[T],
        work: Callable[[Sequence[T]], None],
        batch: int = 1,
        room: int = 0,
        lane_of: Callable[[T], Hashable] | None = None,
    ) -> Channel[T]:
        """Start a stage whose `work` changes the items of `inbox` in place, up to `batch` at a time.

        Return the channel in which the items come out, in their original order. `room` adds to that channel's capacity,
        and `lane_of` lets its items overtake those of other lanes.
        """
        outbox: Channel[T] = self.channel(stage.threads * batch + 1 + room, lane_of)
        turn = threading.Lock()

        def run() -> None:
            while True:
                with turn:
                    items = inbox.take(batch)
                    if not items:
                        return
                    outbox.put(*items, finished=False)
                work(items)
                outbox.finish(items)

        self.start_stage(stage, run, outbox)
        return outbox

    def abort(self) -> None:
        """Drop whatever is under way, and end every thread that waits on a channel."""
        with self._lock:
            self.is_aborted = True
            channels = list(self._channels)
        for channel in channels:
            channel.abort()

    def join(self) -> None:
        """Wait until the threads of all stages have ended."""
        for thread in self._stage_threads:
            while thread.is_alive():
                thread.join(POLL_SECONDS)


def _as_run_error(error: BaseException, stage: Stage) -> RunError:
    """Return an error from a stage's thread as a `RunError`.

    An `InputError` is wrapped too, since it would tell the user that nothing ran.
    """
    if isinstance(error, RunError):
        return error
    wrapped = RunError(f"The {stage.name} stage failed: {error}")
    wrapped.__cause__ = error
    return wrapped
