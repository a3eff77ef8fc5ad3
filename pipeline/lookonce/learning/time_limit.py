"""Shares --minutes among the steps of `learn`, and tells the user as soon as they will not be enough."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


class TimeLimit:
    """Counts down from its creation. The last `reserve` seconds are kept for steps that cannot be cut short."""

    def __init__(self, minutes: float, reserve: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._minutes = minutes
        self._clock = clock
        self._reserve = reserve
        self._deadline = clock() + 60 * minutes
        self._has_warned = False

    def share(self, share: float) -> float:
        """Return a share of the seconds that are left before the reserve."""
        return share * max(0, self._seconds_to_spare())

    def expect(self, seconds: float) -> None:
        """Warn, once in a run, if work of so many seconds that cannot be left out will make the run late."""
        overrun = seconds - self._seconds_to_spare()
        if overrun > 0 and not self._has_warned:
            self._has_warned = True
            needed = math.ceil(10 * (self._minutes + overrun / 60)) / 10
            log.warning(
                f"--minutes {self._minutes:g} is too short: the steps that cannot be left out take about {needed:g}. "
                "The run goes on with only those, so the model will learn little."
            )

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Do not count the time that the block takes."""
        began = self._clock()
        yield
        self._deadline += self._clock() - began

    def _seconds_to_spare(self) -> float:
        return self._deadline - self._reserve - self._clock()
