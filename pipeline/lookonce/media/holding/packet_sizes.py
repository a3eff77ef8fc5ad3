"""Tells from the sizes of a video's packets, without decoding them, that something has begun to move.

An encoder spends few bytes on a frame that repeats the one before. How few depends on the frame's place after the
keyframe, so each packet is compared with those at the same place in earlier groups in which nothing changed.
"""

import math
from collections import deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.geometry import Size

_LEAST_GROUPS = 2
_MOST_GROUPS = 6
_LEAST_PACKETS = 4  # between two keyframes
_RUN = 6  # packets whose excess is added up, which shows a small rise that lasts
_DEVIATIONS = 4.5  # of the usual excess, that count as a sign
_OVER_THE_USUAL_PEAK = 1.25  # a clock in the picture makes a peak each second
_LEAST_EXCESS = 12  # bytes; without noise, sizes still vary by a few with the numbers in their headers
_MAD_TO_DEVIATION = 1.4826  # for a normal distribution

# Sizes are of use only if they would show a person a sixth as tall as the picture. At 1080p, such a person adds about
# 1400 bytes by appearing, and 200 to each frame by walking. The limits are for each pixel of the picture's mean side.
_MAX_PEAK = 0.75
_MAX_RISE = 0.15
# A still scene that gets more bytes a pixel than this is mostly noise, or is being filled up to a constant bit rate.
_MAX_BYTES_A_PIXEL = 0.002


class PacketSizes:
    """Learns the sizes of the packets between keyframes while a scene is still, and notices larger ones."""

    def __init__(self) -> None:
        self.are_telling = False  # enough is known, and a person would stand out from it
        self._groups: deque[Sequence[int]] = deque(maxlen=_MOST_GROUPS)
        self._usual: list[float] = []  # by place in the group
        self._peak_limit = 0.0
        self._run_limit = 0.0
        self._drop_limit = 0.0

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
        usual = np.median(table, axis=0)
        # Each group is compared with the one before. Against a median that includes itself, it would seem too regular.
        excess = np.diff(table, axis=0)
        totals = np.cumsum(excess, axis=1)
        totals[:, _RUN:] -= totals[:, :-_RUN].copy()
        # Such a difference holds the noise of two groups. An excess over the median holds little more than that of one.
        shrinking = math.sqrt((1 + 1.5 / len(table)) / 2)
        self._usual = usual.tolist()
        self._peak_limit = _limit(excess, shrinking)
        self._run_limit = _limit(totals, shrinking) + _LEAST_EXCESS
        pixels = picture.width * picture.height
        self._drop_limit = max(self._run_limit, _MAX_RISE * _RUN * math.sqrt(pixels) / 2)
        self.are_telling = bool(
            self._peak_limit <= _MAX_PEAK * math.sqrt(pixels)
            and self._run_limit <= _MAX_RISE * _RUN * math.sqrt(pixels)
            and usual.mean() <= _MAX_BYTES_A_PIXEL * pixels
        )

    def show_a_change(self, sizes: Sequence[int]) -> bool:
        """Say whether the last of these sizes, which are those since the keyframe, is a sign of change."""
        count = len(sizes)
        if count > len(self._usual):
            # A camera's keyframe may come a frame late. Anything more has not been learnt.
            return count > len(self._usual) + 1 or sizes[-1] - self._usual[-1] > self._peak_limit
        if sizes[-1] - self._usual[count - 1] > self._peak_limit:
            return True
        first = max(0, count - _RUN)
        excess = sum(sizes[first:]) - sum(self._usual[first:count])
        # Sizes that have dropped, as when a light takes the noise away, would hide a rise until they are learnt again.
        return not -self._drop_limit <= excess <= self._run_limit


def _limit(excess: NDArray[np.float64], shrinking: float) -> float:
    """Return the bytes past which an excess is unusual, from those that still groups had, one group to a row."""
    deviation = _MAD_TO_DEVIATION * np.median(np.abs(excess)) * shrinking
    usual_peak = np.sort(excess.max(axis=1))[(len(excess) - 1) // 2]
    return float(max(_DEVIATIONS * deviation, _OVER_THE_USUAL_PEAK * usual_peak, _LEAST_EXCESS))
