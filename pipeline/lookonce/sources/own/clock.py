"""Gives a program's own frames their times."""

import math
from typing import Any

from lookonce.sources.files.clock import USUAL_GAP
from lookonce_engines.core.errors import InputError

USUAL_FPS = 1 / USUAL_GAP


class FrameClock:
    """Checks the times that come with frames, and counts on at `fps` for frames that come without."""

    def __init__(self, fps: float | None) -> None:
        self._fps = fps or USUAL_FPS
        self.index = -1  # of the latest frame
        self.time = -math.inf  # of the latest frame
        self.gap = 1 / self._fps  # between the latest two frames
        self._counted_from = (0, 0.0)  # the index and time of the last frame that came with a time

    def advance(self, seconds: Any = None) -> None:
        """Go on to the next frame, which is at `seconds` if that is given. A wrong time raises `InputError`."""
        index = self.index + 1
        if seconds is None:
            start_index, start_time = self._counted_from
            time = start_time + (index - start_index) / self._fps
        else:
            time = self._checked(seconds, index)
            self._counted_from = index, time
        if index and time > self.time:
            self.gap = time - self.time
        self.index = index
        self.time = time

    def _checked(self, seconds: Any, index: int) -> float:
        time = _as_number(seconds)
        if not math.isfinite(time):
            raise InputError(f"The time of frame {index} must be a number of seconds; it is {seconds!r:.40}.")
        if time < self.time:
            raise InputError(f"The time goes backwards at frame {index}: from {self.time} to {time} seconds.")
        return time


def _as_number(value: Any) -> float:
    """Return a number of any type as a float, and anything else as NaN."""
    try:
        return math.nan if isinstance(value, str | bool) else float(value)
    except (TypeError, ValueError):
        return math.nan
