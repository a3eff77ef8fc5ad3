"""Does arithmetic on stretches of time, such as those in which a camera was watched or an object was in a zone."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[np.float64]


class Spans(NamedTuple):
    """Holds stretches of time that are in order and do not overlap."""

    starts: Numbers
    ends: Numbers

    @classmethod
    def covering(cls, pairs: Iterable[tuple[float, float]]) -> Self:
        """Return the union of stretches, each given by its start and end."""
        starts, ends = np.array(sorted(pair for pair in pairs if pair[0] <= pair[1]), float).reshape(-1, 2).T
        reach = np.maximum.accumulate(ends)
        is_first = np.ones(len(starts), bool)
        is_first[1:] = starts[1:] > reach[:-1]
        return cls(starts[is_first], reach[np.roll(is_first, -1)])

    @property
    def pairs(self) -> list[tuple[float, float]]:
        """Return the start and end of each stretch."""
        return list(zip(self.starts.tolist(), self.ends.tolist(), strict=True))

    def contain(self, times: Numbers) -> NDArray[np.bool_]:
        """Say for each of these times whether it lies in one of the stretches."""
        return np.searchsorted(self.starts, times, "right") > np.searchsorted(self.ends, times, "left")

    def gaps(self, start: float, end: float) -> list[tuple[float, float]]:
        """Return the stretches from `start` to `end` that these leave out."""
        lows = np.append(start, self.ends).clip(start, end)
        highs = np.append(self.starts, end).clip(start, end)
        return [(low, high) for low, high in zip(lows.tolist(), highs.tolist(), strict=True) if low < high]

    def without(self, others: Iterable[tuple[float, float]]) -> Self:
        """Return these stretches less the others."""
        return self.covering(self.covering([*self.gaps(-np.inf, np.inf), *others]).gaps(-np.inf, np.inf))

    def seconds_until(self, times: ArrayLike) -> Numbers:
        """Return how many seconds of the stretches lie before each of these times."""
        if not len(self.starts):
            return np.zeros(np.shape(times))
        totals = np.append(0, np.cumsum(self.ends - self.starts))
        corners = np.column_stack((self.starts, self.ends)).ravel()
        return np.asarray(np.interp(np.asarray(times), corners, np.repeat(totals, 2)[1:-1]))


def overlap_seconds(starts: Numbers, ends: Numbers, edges: Numbers) -> Numbers:
    """Return the seconds that stretches, which may overlap, spend between each two neighbouring edges, added up."""
    times, levels = _levels(starts, ends)
    totals = np.append(0, np.cumsum(levels[:-1] * np.diff(times)))
    return np.diff(np.interp(edges, times, totals)) if len(times) else np.zeros(len(edges) - 1)


def most_at_once(starts: Numbers, ends: Numbers, edges: Numbers) -> Numbers:
    """Return the greatest number of stretches that overlap between each two neighbouring edges."""
    times, levels = _levels(starts, ends)
    most = np.append(0, levels)[np.searchsorted(times, edges[:-1], "right")]  # as each interval begins
    is_inside = (edges[0] <= times) & (times < edges[-1])
    np.maximum.at(most, np.searchsorted(edges, times[is_inside], "right") - 1, levels[is_inside])
    return most


def _levels(starts: Numbers, ends: Numbers) -> tuple[Numbers, Numbers]:
    """Return the times at which a stretch starts or ends, and how many are under way from each of them on."""
    times = np.unique(np.concatenate((starts, ends)))
    levels = np.searchsorted(np.sort(starts), times, "right") - np.searchsorted(np.sort(ends), times, "right")
    return times, levels.astype(float)
