"""Ends a blocked FFmpeg open or read on demand, which PyAV has no call for.

While FFmpeg waits, it asks PyAV about ten times a second whether to give up. PyAV answers by comparing its timeout
with `time.monotonic()`, which it looks up in `av.container.core` each time. This module puts its own clock there. In
a thread that wants out, that clock leaps past the timeout. Every other thread sees the real time.

Closing the container from another thread is no alternative: it crashes the process.
"""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator

import av.container.core

# The `timeout` to give `av.open`. PyAV listens only if it has one, and this one never runs out by itself.
PYAV_TIMEOUT = 1e6
# FFmpeg also asks several times for each network packet. Only one question in this time is passed on.
_QUESTION_SECONDS = 0.05


class _LeapingClock(threading.local):
    """Stands in for the `time` module inside PyAV. Each thread has its own attributes."""

    should_give_up: Callable[[], bool] | None = None
    leapt_seconds = 0.0
    next_question = 0.0

    def monotonic(self) -> float:
        """Return the real time, moved past any timeout if this thread should give up."""
        now = time.monotonic()
        if now >= self.next_question:
            if is_interrupted():
                # It leaps at every call, because PyAV starts its timeout anew for each read.
                self.leapt_seconds += 2 * PYAV_TIMEOUT
            else:
                self.next_question = now + _QUESTION_SECONDS
        return now + self.leapt_seconds


_clock = _LeapingClock()
av.container.core.time = _clock  # type: ignore[attr-defined]


@contextlib.contextmanager
def interrupted_when(should_give_up: Callable[[], bool]) -> Iterator[None]:
    """Make this thread's opens and reads end as soon as `should_give_up()` is true. It must not raise."""
    _clock.should_give_up = should_give_up
    _clock.next_question = 0.0
    try:
        yield
    finally:
        _clock.should_give_up = None
        _clock.leapt_seconds = 0.0


def is_interrupted() -> bool:
    """Say whether this thread should give up, for a wait that is made in Python on FFmpeg's behalf."""
    return _clock.should_give_up is not None and _clock.should_give_up()
