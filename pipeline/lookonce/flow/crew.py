"""The threads of one run. The end of the stream flows down through them, and an error stops them all."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from lookonce.flow.channel import Aborted, Channel
from lookonce_engines.errors import InputError, LookonceError, RunError

T = TypeVar("T")

_LINGER_SECONDS = 0.5


class Stage:
    """Threads that do the same job, and how long they spent at it rather than waiting on a channel."""

    def __init__(self, name: str, threads: int = 1) -> None:
        self.name, self.threads = name, threads
        self.busy_seconds = 0.0
        self._lock = threading.Lock()

    @contextmanager
    def working(self, on: object, clock: Callable[[], float] = time.perf_counter) -> Iterator[None]:
        start = clock()
        try:
            yield
        except (Aborted, InputError):
            raise
        except Exception as error:
            raise RunError(f"The {self.name} stage failed on {on}: {error}") from error
        finally:
            self.count(clock() - start)

    def count(self, busy_seconds: float) -> None:
        with self._lock:
            self.busy_seconds += busy_seconds


class Crew:
    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self.error: BaseException | None = None  # the first; later ones tend to be its effects
        self._channels: list[Channel[Any]] = []
        self._threads: list[threading.Thread] = []
        self._lingering: list[threading.Thread] = []
        self.is_aborted = self._has_started = False

    def channel(self, capacity: int) -> Channel[Any]:
        self._channels.append(Channel(capacity))
        return self._channels[-1]

    def add(
        self, stage: Stage, work: Callable[[], None], feeds: Sequence[Channel[Any]] = (), may_linger: bool = False
    ) -> None:
        """Each thread of the stage runs `work`. The last one to return closes the channels that it feeds.

        `join` waits only briefly for threads that `may_linger`.
        """
        remaining = iter(range(stage.threads - 1, -1, -1))

        def work_and_close() -> None:
            work()
            if next(remaining) == 0:
                for channel in feeds:
                    channel.close()

        for _ in range(stage.threads):
            self._spawn(stage, work_and_close, may_linger)

    def add_thread(self, stage: Stage, work: Callable[[], None], may_linger: bool = False) -> None:
        """One more for a stage whose threads come and go. If the crew has started, it starts at once."""
        stage.threads += 1
        self._spawn(stage, work, may_linger)

    def _spawn(self, stage: Stage, work: Callable[[], None], may_linger: bool) -> None:
        def run() -> None:
            try:
                work()
            except Aborted:
                pass
            except BaseException as error:
                if not isinstance(error, LookonceError):
                    error, error.__cause__ = RunError(f"The {stage.name} stage failed: {error}"), error
                self.error = self.error or error
                self.abort()

        self.stages += [stage] * (stage not in self.stages)
        # Daemons, so that a program that forgets to close its pipeline can still exit.
        thread = threading.Thread(target=run, name=f"lookonce-{stage.name}", daemon=True)
        (self._lingering if may_linger else self._threads).append(thread)
        if self._has_started:
            thread.start()

    def relay(
        self, stage: Stage, inbox: Channel[T], work: Callable[[Sequence[T]], None], batch: int = 1, room: int = 0
    ) -> Channel[T]:
        """Add a stage that changes items in place and passes them on in order."""
        outbox: Channel[T] = self.channel(stage.threads * batch + 1 + room)
        turn = threading.Lock()

        def run() -> None:
            while True:
                with turn:
                    if not (items := inbox.take(batch)):
                        return
                    outbox.put(*items, finished=False)
                with stage.working(on=items[0]):
                    work(items)
                outbox.finish(items)

        self.add(stage, run, [outbox])
        return outbox

    def start(self) -> None:
        self._has_started = True
        for thread in (*self._threads, *self._lingering):
            thread.start()

    def abort(self) -> None:
        self.is_aborted = True
        for channel in self._channels:
            channel.abort()

    def join(self) -> None:
        for thread in self._threads:
            if thread.ident is not None:
                thread.join()
        deadline = time.monotonic() + _LINGER_SECONDS
        while self._lingering:
            if (thread := self._lingering.pop()).ident is not None:
                thread.join(max(0, deadline - time.monotonic()))
