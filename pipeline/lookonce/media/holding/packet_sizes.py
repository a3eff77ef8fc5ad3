"""Tells from the sizes of a video's packets, without decoding them, which ones may show that something moves.

An encoder spends few bytes on a frame that repeats the one before. How few depends on the frame's place after the
keyframe, so each packet is compared with those at the same place in earlier groups in which nothing changed.
"""

import itertools
import math
import statistics
from collections import deque
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lookonce_engines.core.geometry import Size

_LEAST_GROUPS = 2
_MOST_GROUPS = 10
_LEAST_PACKETS = 4  # between two keyframes
_RUN = 6  # packets whose excess is added up, which shows a small rise that lasts
_DEVIATIONS = 4.5  # of the usual excess, that count as a sign
_OVER_THE_USUAL_PEAK = 1.25  # a clock in the picture makes a peak each second
_LEAST_EXCESS = 12  # bytes; without noise, sizes still vary by a few with the numbers in their headers
_MAD_TO_DEVIATION = 1.4826  # for a normal distribution
_MEDIAN_VARIANCE = 1.5  # over that of a mean, likewise
_NEIGHBOURS = 3  # places on each side, over which the usual sizes may be smoothed
_SMOOTH_DEVIATIONS = 3  # a place whose sizes differ from its neighbours' by more is not smoothed

# A person 40 pixels tall adds only about this many bytes by appearing, and a third of it to each frame by walking. In
# pictures larger than 1080p, the person is taken to be larger too.
_PERSON_BYTES = 160
_FULL_HD_PIXELS = 1920 * 1080
_PERSON_DEVIATIONS = 1.5  # a packet is doubtful if noise of so many deviations could hide that person in it
_DOUBT_DEVIATIONS = 1.5  # and in any case if it is so much too large, which gives a walker several chances a second
_LEVEL_PACKETS = 12  # from which a drop in all sizes is measured
_KEYFRAME_STEPS = 4  # times the usual step in size from one keyframe to the next, that is doubtful
# A still scene that gets more bytes a pixel than this is mostly noise, or is being filled up to a constant bit rate.
_MAX_BYTES_A_PIXEL = 0.002

Verdict = Literal["usual", "doubtful", "changed"]


class PacketSizes:
    """Learns the sizes of the packets between keyframes while a scene is still, and notices larger ones."""

    def __init__(self) -> None:
        self.are_telling = False  # enough is known, and most packets are too small to hide a person
        self._groups: deque[Sequence[int]] = deque(maxlen=_MOST_GROUPS)
        self._usual: list[float] = []  # by place in the group
        self._run_limit = 0.0
        self._doubt_limit = 0.0

    def forget(self) -> None:
        """Start again, because what was learnt no longer holds."""
        self._groups.clear()
        self.are_telling = False

    def learn(self, sizes: Sequence[int], picture: Size) -> None:
        """Take the sizes of the packets between two keyframes, during which the picture did not change."""
        if len(sizes) < _LEAST_PACKETS:
            self.forget()
            return
        self._groups.append(sizes)
        self._fit(picture)

    def unlearn(self, picture: Size) -> None:
        """Take back the last `learn`, because that group has turned out to hold a change."""
        if self._groups:
            self._groups.pop()
        self._fit(picture)

    def _fit(self, picture: Size) -> None:
        """Work out the usual sizes, the limits around them, and whether those are narrow enough."""
        self.are_telling = False
        if len(self._groups) < _LEAST_GROUPS:
            return
        longest = max(map(len, self._groups))
        table = np.array([[*group] + [group[-1]] * (longest - len(group)) for group in self._groups], np.float64)
        # Each group is compared with the one before. Against a median that includes itself, it would seem too regular.
        excess = np.diff(table, axis=0)
        totals = np.cumsum(excess, axis=1)
        totals[:, _RUN:] -= totals[:, :-_RUN].copy()
        # Such a difference holds the noise of two groups. An excess over the median holds little more than that of one.
        shrinking = math.sqrt((1 + _MEDIAN_VARIANCE / len(table)) / 2)
        self._run_limit = _limit(totals, shrinking) + _LEAST_EXCESS
        pixels = picture.width * picture.height
        usual, deviation = _usual_sizes(table, _deviation(excess, math.sqrt(1 / 2)))
        self._usual = usual.tolist()
        person = _PERSON_BYTES * max(1, math.sqrt(pixels / _FULL_HD_PIXELS))
        unusual = max(_DOUBT_DEVIATIONS * deviation, _LEAST_EXCESS)
        self._doubt_limit = min(unusual, person - _PERSON_DEVIATIONS * deviation)
        # Below zero, over half of the packets would be doubtful, and decoding them all costs no more.
        self.are_telling = bool(self._doubt_limit >= 0 and usual.mean() <= _MAX_BYTES_A_PIXEL * pixels)

    def judge(self, sizes: Sequence[int]) -> Verdict:
        """Judge the last of these sizes, which are those since the keyframe. A doubtful packet may hide a person."""
        count = len(sizes)
        if count > len(self._usual):
            # A camera's keyframe may come a frame late. Anything more has not been learnt.
            return "doubtful" if count == len(self._usual) + 1 else "changed"
        if self._total_excess(sizes, count - _RUN, count) > self._run_limit:
            return "changed"
        # Sizes that have dropped, as when a light takes the noise away, would hide a rise until they are learnt again.
        earlier = min(_LEVEL_PACKETS, count - 1)
        drop = -self._total_excess(sizes, count - 1 - earlier, count - 1) / (earlier + 1)
        excess = sizes[-1] - self._usual[count - 1]
        if drop > self._doubt_limit / 2:  # less is noise
            excess += drop
        return "doubtful" if excess > self._doubt_limit else "usual"

    def _total_excess(self, sizes: Sequence[int], start: int, end: int) -> float:
        start = max(0, start)
        return sum(sizes[start:end]) - sum(self._usual[start:end])


class KeyframeSizes:
    """Notices a keyframe whose size differs from the last one's by more than noise explains."""

    def __init__(self) -> None:
        self._sizes: deque[int] = deque(maxlen=_MOST_GROUPS)

    def add(self, size: int) -> None:
        """Take the size of the next keyframe."""
        self._sizes.append(size)

    @property
    def is_last_usual(self) -> bool:
        """Say whether the last keyframe's size is known to be like those before it."""
        steps = [abs(later - earlier) for earlier, later in itertools.pairwise(self._sizes)]
        if len(steps) <= _LEAST_GROUPS:
            return False
        return steps[-1] <= _KEYFRAME_STEPS * statistics.median_low(steps[:-1]) + _LEAST_EXCESS


def _usual_sizes(table: NDArray[np.float64], noise: float) -> tuple[NDArray[np.float64], float]:
    """Return the usual size at each place of the groups in these rows, and a new packet's standard deviation from it.

    `noise` is that of one packet. The median of a few groups has much noise of its own, which makes more packets
    doubtful. So neighbouring places are pooled, unless they truly differ, as they do with B-frames.
    """
    medians = np.median(table, axis=0)
    error = noise * math.sqrt(_MEDIAN_VARIANCE / len(table))
    windows = sliding_window_view(np.pad(medians, _NEIGHBOURS, mode="edge"), 2 * _NEIGHBOURS + 1)
    smooth = np.sort(windows, axis=1)[:, _NEIGHBOURS]
    if _deviation(medians - smooth, 1) > error:
        return medians, math.hypot(noise, error)
    stands_out = np.abs(medians - smooth) > _SMOOTH_DEVIATIONS * error  # as where a printed clock ticks
    pooled_error = error * math.sqrt(_MEDIAN_VARIANCE / windows.shape[1])
    return np.where(stands_out, medians, smooth), math.hypot(noise, pooled_error)


def _deviation(excess: NDArray[np.float64], shrinking: float) -> float:
    """Return the standard deviation of the noise in these excesses, which a few peaks do not raise."""
    return float(_MAD_TO_DEVIATION * np.median(np.abs(excess)) * shrinking)


def _limit(excess: NDArray[np.float64], shrinking: float) -> float:
    """Return the bytes past which an excess is unusual, from those that still groups had, one group to a row."""
    usual_peak = np.sort(excess.max(axis=1))[(len(excess) - 1) // 2]
    return float(max(_DEVIATIONS * _deviation(excess, shrinking), _OVER_THE_USUAL_PEAK * usual_peak, _LEAST_EXCESS))
