"""Keeps the short path that is drawn behind each tracked object."""

import math
from collections.abc import Collection

import numpy as np

from lookonce.media.drawing import class_colour
from lookonce.media.frames import Stroke
from lookonce_engines.core.detections import NO_TRACK, Detections
from lookonce_engines.core.geometry import Floats

_POINTS = 21  # with the object's present place
_STEP_SECONDS = 0.099  # a tenth, less what rounding takes from a timestamp
_CORNERS_TO_FOOT = np.array(((0.5, 0), (0, 0), (0.5, 0), (0, 1)), np.float32)


class Trails:
    """Holds where each object's feet were during the last two seconds."""

    def __init__(self) -> None:
        self._rows: dict[int, int] = {}  # by track id
        self._paths: Floats = np.zeros((0, _POINTS, 2), np.float32)  # the last point of each is free for the present
        self._due = -math.inf

    def extend(self, found: Detections, alive: Collection[int], time: float) -> list[Stroke]:
        """Add a frame's detections, and return their trails. `alive` has the ids whose trails must be kept."""
        assert found.tracks is not None
        tracks = found.tracks.tolist()
        shown = [index for index, track in enumerate(tracks) if track != NO_TRACK]
        if not shown:
            return []
        ids = [tracks[index] for index in shown]
        feet = found.boxes.dot(_CORNERS_TO_FOOT).take(shown, axis=0)
        if not self._rows.keys() >= set(ids):
            self._add(ids, feet, alive)
        rows = [self._rows[track] for track in ids]
        paths = self._paths.take(rows, axis=0)
        paths[:, -1] = feet
        if time >= self._due:
            self._due = time + _STEP_SECONDS
            self._paths[rows, :-1] = paths[:, 1:]
        classes = found.classes.tolist()
        return [Stroke(path, class_colour(classes[index])) for path, index in zip(paths, shown, strict=True)]

    def _add(self, ids: list[int], feet: Floats, alive: Collection[int]) -> None:
        """Start a path at the feet of each of these tracks that has none, and drop the paths of tracks that ended."""
        kept = {track: row for track, row in self._rows.items() if track in alive or track in ids}
        new = [index for index, track in enumerate(ids) if track not in kept]
        self._paths = np.concatenate((self._paths[list(kept.values())], feet[new, None].repeat(_POINTS, axis=1)))
        self._rows = {track: row for row, track in enumerate([*kept, *(ids[index] for index in new)])}
