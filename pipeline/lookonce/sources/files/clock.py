"""From a stream's timestamps, which may be missing, repeated or reset, to times that only go forward."""

from fractions import Fraction

_USUAL_GAP = 1 / 25
_LEAST_GAP = 0.001
_RESET = 0.5  # seconds; going back further than this is a new recording joined on, not jitter


class FileClock:
    def __init__(self, time_base: Fraction, start: float) -> None:
        self._time_base = time_base
        self.offset = -start  # add it to a timestamp of any stream in the file
        self.gap = _USUAL_GAP  # how long the latest frame lasts
        self._time: float | None = None

    def time_of(self, stamp: int | None, duration: int | None) -> float:
        expected = 0.0 if self._time is None else self._time + self.gap
        time = expected if stamp is None else float(stamp * self._time_base) + self.offset
        if self._time is not None and time < self._time - _RESET:
            self.offset += expected - time
            time = expected
        elif self._time is not None and time <= self._time:
            time = self._time + _LEAST_GAP
        if duration:
            self.gap = float(duration * self._time_base)
        elif self._time is not None:
            self.gap = time - self._time
        self._time = max(time, 0.0)
        return self._time
