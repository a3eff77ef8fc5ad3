"""Keeps the latest positions of all objects in one table, so that their speeds can be fitted together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookonce.analytics.kalman import Doubles, Mask, Rows

# A position has x and y in metres, and by how many metres those move with the box's jitter across and down.
_POSITION_LENGTH = 6
_KEPT_SECONDS = 12  # a crossing can be confirmed as late as when its track ends, 6 s after it was last seen
_SPARE_SHARE = 0.5  # of the rows and columns in use: the room that the table gets when it is full
_LEAST_SPARE = 8


class Paths(NamedTuple):
    """Holds the positions of some objects, with a row for each object and a column for each moment."""

    times: Doubles  # (moments,), in seconds, ascending
    is_known: Mask  # (objects, moments)
    positions: Doubles  # (6, objects, moments)

    def part(self, rows: Rows, columns: slice) -> "Paths":
        """Return these objects at these moments."""
        return Paths(self.times[columns], self.is_known[rows, columns], self.positions[:, rows, columns])


class PathTable:
    """Holds the positions of the last twelve seconds, by track id."""

    def __init__(self) -> None:
        self._row_of: dict[int, int] = {}
        self._moments = 0  # the columns in use
        self._table = _empty_paths(0, 0)

    def __contains__(self, track: int) -> bool:
        return track in self._row_of

    def add(self, time: float, tracks: Sequence[int], positions: Doubles) -> None:
        """Record the (n, 6) positions of these tracks, at a time that is no earlier than the last."""
        if not tracks:
            return
        rows, columns = self._table.is_known.shape
        new_tracks = set(tracks).difference(self._row_of)
        if self._moments == columns or len(self._row_of) + len(new_tracks) > rows:
            self._make_room(time, len(tracks))
        their_rows = [self._row_of.setdefault(track, len(self._row_of)) for track in tracks]
        self._table.times[self._moments] = time
        self._table.is_known[their_rows, self._moments] = True
        self._table.positions[:, their_rows, self._moments] = positions.T
        self._moments += 1

    def around(self, tracks: Sequence[int], time: float, seconds: float) -> Paths:
        """Return the paths of these tracks, which must be in the table, within so many seconds of `time`."""
        rows = np.array([self._row_of[track] for track in tracks])
        return self._table.part(rows, columns_around(self._table.times[: self._moments], time, seconds))

    def _make_room(self, time: float, new_rows: int) -> None:
        """Move to a table with spare rows and columns, without the old moments and the objects that had no others."""
        columns = slice(self._table.times[: self._moments].searchsorted(time - _KEPT_SECONDS), self._moments)
        is_recent = np.asarray(self._table.is_known[:, columns].any(axis=1))
        old_rows = {track: row for track, row in self._row_of.items() if is_recent[row]}
        kept = self._table.part(np.array(list(old_rows.values()), np.intp), columns)
        objects, moments = kept.is_known.shape
        self._table = _empty_paths(_with_spare(objects) + new_rows, _with_spare(moments))
        self._table.times[:moments] = kept.times
        self._table.is_known[:objects, :moments] = kept.is_known
        self._table.positions[:, :objects, :moments] = kept.positions
        self._row_of = {track: row for row, track in enumerate(old_rows)}
        self._moments = moments


def columns_around(times: Doubles, time: float, seconds: float) -> slice:
    """Return where those of the ascending `times` stand that are within so many seconds of `time`."""
    offsets = times - time
    return slice(offsets.searchsorted(-seconds), offsets.searchsorted(seconds, "right"))


def _empty_paths(objects: int, moments: int) -> Paths:
    return Paths(np.zeros(moments), np.zeros((objects, moments), bool), np.zeros((_POSITION_LENGTH, objects, moments)))


def _with_spare(count: int) -> int:
    return count + max(round(_SPARE_SHARE * count), _LEAST_SPARE)
