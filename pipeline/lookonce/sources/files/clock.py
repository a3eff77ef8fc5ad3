"""Turns a file's timestamps, which may be missing, repeated or reset, into times that only go forward."""

from fractions import Fraction

USUAL_GAP = 1 / 25  # seconds between frames, until the video has shown its own
LEAST_GAP = 0.001  # the step that a frame gets if its timestamp does not move on
_RESET_SECONDS = 0.5  # going back further than this is a new recording joined on, not jitter


class FileClock:
    """Gives each frame of one video its time, in seconds from the start of the file."""

    def __init__(self, time_base: Fraction, start: float) -> None:
        """Take the seconds in one tick of a timestamp, and the seconds at which the file says that it starts."""
        self._time_base = time_base.as_integer_ratio()  # arithmetic with a Fraction is slow
        self.offset = -start  # add it to a timestamp of any stream in the file
        self.gap = USUAL_GAP  # how long the latest frame lasts
        self._time: float | None = None

    def time_of(self, stamp: int | None, duration: int | None) -> float:
        """Return the time of the next frame, from its timestamp and duration in ticks. Either may be missing."""
        expected = 0.0 if self._time is None else self._time + self.gap
        time = expected if stamp is None else self._seconds(stamp) + self.offset
        if self._time is not None and time < self._time - _RESET_SECONDS:
            self.offset += expected - time
            time = expected
        elif self._time is not None and time <= self._time:
            time = self._time + LEAST_GAP
        if duration:
            self.gap = self._seconds(duration)
        elif self._time is not None:
            self.gap = time - self._time
        self._time = max(time, 0.0)
        return self._time

    def _seconds(self, ticks: int) -> float:
        numerator, denominator = self._time_base
        return ticks * numerator / denominator
