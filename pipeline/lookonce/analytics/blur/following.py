"""Follows the objects to blur through missed detections, and says where each may be at a nearby time.

The run's tracker cannot do this job: it sees only the reported detections, and gives an object no id until it is sure
of it. Here a wrong or doubled track only costs a little more blur. So boxes are matched by overlap alone, and several
tracks may follow one object.
"""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lookonce.analytics.nearness import near_pairs
from lookonce_engines.core.geometry import Floats, iou

_SAME_OBJECT_IOU = 0.4
_VELOCITY_SECONDS = 0.4  # the time over which a velocity is averaged
_SCORE_HALF_LIFE = 1.0  # seconds

# For how many seconds of misses an object stays blurred.
_WEAK_SECONDS = 0.4  # if it has not scored above the model's threshold lately
_SURE_SECONDS = 1.5
_STILL_SECONDS = 10.0  # at most; an object that has stood still stays for as long as it has stood
_LONGEST_MISS = 0.3  # seconds that one miss counts for at most, however seldom the network runs
_STILL_SPEED = 0.15  # heights a second

# A box is widened by these shares of its height, or sideways, of the mean of its sides. Boxes often cut off the head.
_SIDE_MARGIN = 0.12
_TOP_MARGIN = 0.18
_BOTTOM_MARGIN = 0.04
_DRIFT = np.array((-0.25, -0.15, 0.25, 0), np.float32)  # heights a second, by which an unseen box's edges move out
_LONGEST_PREDICTION = 0.5  # seconds, after which an unseen box neither moves nor grows


@dataclass(frozen=True)
class Followed:
    """Holds the objects to blur as of one examined frame, one row each: those found in it, and those missed lately."""

    boxes: Floats  # (n, 4), in pixels, where each was last seen
    velocities: Floats  # (n, 2), in pixels a second
    sureness: Floats  # its best recent score, divided by the model's threshold
    missed_for: Floats  # seconds
    still_for: Floats  # seconds
    is_new: NDArray[np.bool_]  # it continues no earlier object

    @classmethod
    def found(cls, boxes: Floats, sureness: Floats) -> Self:
        """Make a row for each of a frame's boxes, as a new object with no history."""
        zeros = np.zeros(len(boxes), np.float32)
        return cls(boxes, np.zeros((len(boxes), 2), np.float32), sureness, zeros, zeros, np.ones(len(boxes), bool))

    @classmethod
    def joined(cls, parts: "list[Followed]") -> Self:
        """Concatenate the rows of the `parts`, of which there must be at least one."""
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Any) -> "Followed":
        return Followed(*(getattr(self, column.name)[rows] for column in fields(self)))

    def continued_by(self, found: "Followed", seconds: float) -> "Followed":
        """Match these objects with those `found` so many seconds later, and return the objects as of that frame."""
        rows, earlier_rows = self._matches(found, seconds)
        is_missed = np.ones(len(self), bool)
        is_missed[earlier_rows] = False
        rows, firsts = np.unique(rows, return_index=True)
        is_new = np.ones(len(found), bool)
        is_new[rows] = False
        moved = self[earlier_rows[firsts]]._moved_to(found[rows], seconds)
        return Followed.joined([moved, found[is_new], self[is_missed]._missed(seconds)])

    def regions(self, seconds: Floats) -> Floats:
        """Return a padded box that covers each object so many `seconds` from now. Negative seconds look back."""
        unseen_for = (self.missed_for + seconds)[:, None]
        width, height = np.hsplit(self.boxes[:, 2:] - self.boxes[:, :2], 2)
        side = _SIDE_MARGIN * np.sqrt(width * height)
        margins = np.hstack((-side, -_TOP_MARGIN * height, side, _BOTTOM_MARGIN * height))
        drift = _DRIFT * height * np.abs(unseen_for).clip(max=_LONGEST_PREDICTION)
        # The object may have moved on or stopped, so the box covers its whole way.
        way = self.velocities * unseen_for.clip(0, _LONGEST_PREDICTION)
        return np.asarray(self.boxes + margins + drift + np.hstack((way.clip(max=0), way.clip(min=0))), np.float32)

    def _matches(self, found: "Followed", seconds: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the rows of `found` and of `self` that show the same objects, in pairs with the best first."""
        unseen_for = (self.missed_for + seconds).clip(max=_LONGEST_PREDICTION)
        expected = self.boxes + np.tile(self.velocities * unseen_for[:, None], 2)
        reaches = (found.boxes[:, 2:] - found.boxes[:, :2]).max(axis=1) / 2
        rows, earlier_rows = near_pairs(_centres(found.boxes), reaches, _centres(expected))
        overlaps = iou(found.boxes[rows], expected[earlier_rows])
        order = np.argsort(-overlaps, kind="stable")[: np.count_nonzero(overlaps > _SAME_OBJECT_IOU)]
        return rows[order], earlier_rows[order]

    def _moved_to(self, found: "Followed", seconds: float) -> "Followed":
        """Update each object's box, velocity and score from the same row of `found`, and return the result."""
        unseen_for = self.missed_for + seconds
        measured = (_centres(found.boxes) - _centres(self.boxes)) / unseen_for[:, None]
        weights = 1 - np.exp(-unseen_for / _VELOCITY_SECONDS)
        velocities = self.velocities + weights[:, None] * (measured - self.velocities)
        is_still = np.hypot(*velocities.T) < _STILL_SPEED * (found.boxes[:, 3] - found.boxes[:, 1])
        return replace(
            found,
            velocities=velocities,
            sureness=np.maximum(found.sureness, self.sureness * 0.5 ** (unseen_for / _SCORE_HALF_LIFE)),
            still_for=np.where(is_still, self.still_for + unseen_for, 0),
            is_new=np.zeros(len(found), bool),
        )

    def _missed(self, seconds: float) -> "Followed":
        """Count one more miss for each object, and return those that still stay blurred."""
        missed_for = self.missed_for + min(seconds, _LONGEST_MISS)
        patience = np.where(self.sureness > 1, self.still_for.clip(_SURE_SECONDS, _STILL_SECONDS), _WEAK_SECONDS)
        return replace(self, missed_for=missed_for, is_new=np.zeros(len(self), bool))[missed_for <= patience]


def _centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2
