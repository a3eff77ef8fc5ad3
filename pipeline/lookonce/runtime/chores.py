"""Repeats background jobs, called chores, for as long as a run with cameras lasts."""

import threading
import time
from collections.abc import Callable

from lookonce.runtime.base.health import Component, reason_for
from lookonce.runtime.base.threads import Stage, ThreadGroup

_STOP_SECONDS = 1.5  # a chore that takes longer to stop waits on a disk that does not answer


class Chores:
    """Runs repeated background jobs, each on a thread of its own, so that a slow disk holds up nothing else."""

    def __init__(self, threads: ThreadGroup) -> None:
        self._threads = threads
        self._started: list[threading.Thread] = []
        self._stopping = threading.Event()

    def repeat(self, chore: Callable[[], object], seconds: float, health: Component | None = None) -> None:
        """Call `chore` now and then every `seconds`, on a new thread. If it returns True, call it again at once.

        Its errors are recorded in `health`. Without `health`, an error ends the run.
        """

        def run() -> None:
            while True:
                has_more = False
                try:
                    has_more = chore() is True
                except Exception as error:
                    if health is None:
                        raise
                    health.fail(reason_for(error))
                if self._stopping.wait(0 if has_more else seconds):
                    return

        self._started.append(self._threads.start_thread(Stage("chore"), run))

    def stop(self) -> None:
        """End the chores, and wait briefly for those under way."""
        self._stopping.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._started:
            thread.join(max(0, deadline - time.monotonic()))
