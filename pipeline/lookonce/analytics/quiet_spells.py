"""Notices when a scene is quiet and no event can be due, so that the network and the decoder can rest."""

import heapq
import math
from collections.abc import Collection

import cv2
import numpy as np
from numpy.typing import NDArray

# After the last change, the tracker may need `_MAX_TRACKING_SECONDS` to confirm new objects, let them settle, and end
# lost ones. A quiet spell begins sooner if the tracker is idle at least `_LEAST_STILL_SECONDS` after the change.
_MAX_TRACKING_SECONDS = 7.0
_LEAST_STILL_SECONDS = 0.8
_CALM_SECONDS = 1.5  # a change after this long without any counts as new activity
_LATE_ENTRY_SECONDS = 5.0  # a faint object's visit may begin this long after it has stopped

# A camera prints its clock near the top or the bottom. A few cells there that keep changing are taken for one.
_CLOCK_STRIP = 0.15  # of the picture's height
_MAX_CLOCK_CELLS = 60
_TICK_SECONDS = 0.9
_LEAST_TICKS = 5  # someone who walks past changes a cell for less long
_CLOCK_STOPPED_SECONDS = 12.0
_OTHER_DIGITS = np.ones((3, 17), np.uint8)  # the cells around those of the seconds


class QuietSpells:
    """Says when one source is quiet, from changes in the motion gate's grid of cells. Even faint changes count."""

    def __init__(self, dwells: Collection[float]) -> None:
        """Take the `dwell` times of the source's zones. That long after a change, a still scene may raise an event."""
        self.changes = 0
        self.changed_at = math.inf  # until the first frame
        self.stirred_at = -math.inf  # the time of the first change after the last calm
        self.tracker_idle_at = -math.inf  # the time of the latest result, if it left the tracker idle
        self._dwells = set(dwells)
        self._dwell_spans: list[list[float]] = []  # a heap of [start, end]
        self._latest_spans: list[tuple[float, list[float]]] = []  # those that the next change may still make longer
        self._clock = _PrintedClock((0, 0))

    def has_settled(self, time: float) -> bool:
        """Say whether the tracker has finished with the last change."""
        is_idle = self.tracker_idle_at >= self.changed_at + _LEAST_STILL_SECONDS
        return is_idle or time >= self.changed_at + _MAX_TRACKING_SECONDS

    def depends_on_the_tracker(self, time: float) -> bool:
        """Say whether the tracker's state after a result at this time decides if the scene is quiet."""
        return _LEAST_STILL_SECONDS <= time - self.changed_at < _MAX_TRACKING_SECONDS

    def is_quiet(self, time: float) -> bool:
        """Say whether no event can be due at this time, unless something changes."""
        if not self.has_settled(time):
            return False
        spans = self._dwell_spans
        return not (spans and spans[0][0] <= time and any(start <= time <= end for start, end in spans))

    def count_changed(self, is_changed: NDArray[np.bool_]) -> int:
        """Return how many of the changed cells are not those of a clock."""
        if is_changed.shape != self._clock.cells.shape:
            return is_changed.size
        return int(np.count_nonzero(is_changed & ~self._clock.cells))

    def note_frame(self, is_changed: NDArray[np.bool_], time: float) -> None:
        """Record the cells in which a decoded frame differs from the last examined one."""
        if self.count_changed(is_changed):
            self.note_change(time)
        if is_changed.shape != self._clock.cells.shape:
            self._clock = _PrintedClock(is_changed.shape)
        self._clock.update(is_changed, time)
        while self._dwell_spans and self._dwell_spans[0][1] < time:
            heapq.heappop(self._dwell_spans)

    def note_change(self, time: float) -> None:
        """Record that something has changed at this time, or may have."""
        if not 0 <= time - self.changed_at < _LATE_ENTRY_SECONDS:
            self._latest_spans = [(dwell, [time + dwell, math.inf]) for dwell in self._dwells]
            for _, span in self._latest_spans:
                heapq.heappush(self._dwell_spans, span)
        for dwell, span in self._latest_spans:
            span[1] = time + dwell + _LATE_ENTRY_SECONDS
        if time - self.changed_at >= _CALM_SECONDS:
            self.stirred_at = time
        self.changed_at = time
        self.changes += 1


class _PrintedClock:
    """Finds the cells in which a camera prints the time."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.cells = np.zeros(shape, bool)
        self._is_near_an_edge = np.ones(shape, bool)
        strip = math.ceil(_CLOCK_STRIP * shape[0])
        self._is_near_an_edge[strip : shape[0] - strip] = False
        self._ticks = np.zeros(shape, np.int64)
        self._ticked_at = np.full(shape, -math.inf)
        self._next_tick = -math.inf

    def update(self, is_changed: NDArray[np.bool_], time: float) -> None:
        """Count a tick for each cell that has changed, at most about once a second."""
        if time < self._next_tick or not 0 < np.count_nonzero(is_changed) <= _MAX_CLOCK_CELLS:
            return
        self._next_tick = time + _TICK_SECONDS
        self._ticks[self._ticked_at < time - _CLOCK_STOPPED_SECONDS] = 0
        has_ticked = is_changed & self._is_near_an_edge
        self._ticks += has_ticked
        self._ticked_at[has_ticked] = time
        self.cells = cv2.dilate((self._ticks >= _LEAST_TICKS).view(np.uint8), _OTHER_DIGITS) > 0
