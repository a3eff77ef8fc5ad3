"""Builds engines on a thread of their own, so that no camera waits for one."""

import atexit
import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from lookonce_engines.core.concurrency import isolation
from lookonce_engines.core.errors import summary_of

K = TypeVar("K", bound=Hashable)

_FIRST_DELAY_SECONDS = 5
_LONGEST_DELAY_SECONDS = 600
_FORGOTTEN_AFTER_SECONDS = 60  # if nobody asks for a retry that is due, the camera that needed it has gone


class _Failure(NamedTuple):
    reason: str
    delay: float
    retry_at: float


class BackgroundBuilder(Generic[K]):
    """Builds engines on a background thread, by calling `build` with each requested key, one at a time.

    A key is an input size or a model, and `describe` names its engine. The thread lives only while there is work.
    """

    def __init__(
        self,
        build: Callable[[K], object],
        clock: Callable[[], float] = time.monotonic,
        describe: Callable[[K], str] = "The {} engine".format,
    ) -> None:
        self._build = build
        self._describe = describe
        self._clock = clock
        self._wanted: list[K] = []  # the first is being built
        self._failures: dict[K, _Failure] = {}
        self._thread: threading.Thread | None = None
        self._closed = threading.Event()
        self._lock = threading.Lock()

    @property
    def problem(self) -> str | None:
        """Return the reason why an engine that is still wanted cannot be built, or None."""
        with self._lock:
            for key, failure in self._failures.items():
                if key in self._wanted or self._clock() < failure.retry_at + _FORGOTTEN_AFTER_SECONDS:
                    return failure.reason
            return None

    def request(self, key: K) -> None:
        """Queue the build of the engine for this key, and return at once.

        Do nothing if that build is queued or under way already, or if it failed too recently to try again.
        """
        with self._lock:
            failure = self._failures.get(key)
            failed_recently = failure is not None and self._clock() < failure.retry_at
            if self._closed.is_set() or key in self._wanted or failed_recently:
                return
            self._wanted.append(key)
            if len(self._wanted) == 1:
                self._start_thread()

    def close(self) -> None:
        """Stop the build under way, and wait for the thread to end."""
        with self._lock:
            self._closed.set()
        if self._thread:
            self._thread.join()

    def _start_thread(self) -> None:
        # Python waits for other threads before it runs exit handlers, so this one is a daemon. The handler still has
        # to end it: a daemon that is inside a runtime when the interpreter goes aborts the process.
        thread = threading.Thread(target=self._work, name="lookonce-build", daemon=True)
        try:
            thread.start()
        except RuntimeError as error:  # the system has no thread to spare, or the program is ending
            self._note_failure(self._wanted.pop(), error)
        else:
            self._thread = thread
            atexit.register(self.close)

    def _work(self) -> None:
        with isolation.cancelled_by(self._closed):
            while self._build_next():
                pass

    def _build_next(self) -> bool:
        """Build the engine for the first key in the queue, and say whether there are more to build."""
        key = self._wanted[0]
        try:
            self._build(key)
        except Exception as error:
            with self._lock:
                self._note_failure(key, error)
        else:
            with self._lock:
                self._failures.pop(key, None)
        with self._lock:
            self._wanted.remove(key)
            if self._wanted and not self._closed.is_set():
                return True
            atexit.unregister(self.close)
            return False

    def _note_failure(self, key: K, error: Exception) -> None:
        """Record why the build for this key failed, and put off its next attempt twice as long as last time."""
        if self._closed.is_set():
            return
        earlier = self._failures.get(key)
        delay = min(2 * earlier.delay, _LONGEST_DELAY_SECONDS) if earlier else _FIRST_DELAY_SECONDS
        reason = f"{self._describe(key)} cannot be built: {summary_of(error)}"
        self._failures[key] = _Failure(reason, delay, self._clock() + delay)
