"""Adds the small objects of one video or camera to its frames' detections."""

import math
from dataclasses import dataclass

import numpy as np

from lookonce.analytics.closer_look.budget import TryBudget
from lookonce.analytics.closer_look.crops import CropPlanner, lengths_of
from lookonce.analytics.closer_look.motion import Motion, MotionFinder
from lookonce.analytics.kinds import is_same_kind
from lookonce.media.frames import Frame, LiveFrame
from lookonce.settings.areas import Areas
from lookonce_engines.core.detections import Detections
from lookonce_engines.core.geometry import Floats, Placement, Rectangle, pairwise_iou
from lookonce_engines.inference.detector import PictureDetector
from lookonce_engines.inference.tiles import best_first, concatenated, is_cut, merge_parts, share_inside

MOST_CROPS = 2  # for one frame, each of which costs as much as the frame itself
_LEAST_SIDE = 960  # the longer one of a picture; a smaller one has no detail to spare
_LEAST_SHRINKING = 2  # a picture that the network sees at more than half its size hides little
# An object's length is its box's longer side. These two are in pixels of the whole picture's network input.
_SMALL_LENGTH = 28
_LONGEST_FOLLOWED = 44  # an object that comes nearer is left to the whole picture from here on
_LIMBS_AND_SHADOWS = np.array((-0.25, -0.25, 0.25, 0.25), np.float32)  # widens a box, in shares of its length
_MOST_BLOBS = 16  # the most moving things that are considered in one frame

# A new object must score at least 1 - _START_DOUBT * (1 - conf), which is above the threshold `conf`.
_START_DOUBT = 0.7
_MOVING_SHARE = 0.2  # of a box's area
_STIRRING_SHARE = 0.05  # the same, for an object that is followed already
_SAME_OBJECT_IOU = 0.3
_FOUND_ANYWAY_IOU = 0.6
# An object's box may move by so many lengths from one sighting to the next: at once, for each second, and at most.
_LEAST_REACH = 0.25
_REACH_A_SECOND = 2.0
_MOST_REACH = 0.75
_ORDINARY_SECONDS = 5.0  # how long a scene counts as ordinary after a large object has moved
_LOST_SECONDS = 1.5  # how long an object is looked for after it was first missed
_REST_SECONDS = 2.0  # without motion, after which an object's box is repeated and no longer looked for
_RECHECK_SECONDS = 10.0  # between looks at such an object


def is_worth_a_closer_look(placement: Placement) -> bool:
    """Say whether the network sees so little of a picture's detail that crops can show it more."""
    return max(placement.picture) >= _LEAST_SIDE and _shrinking_of(placement) >= _LEAST_SHRINKING


def _shrinking_of(placement: Placement) -> float:
    """Return how many of the picture's pixels, along a side, become one of the network's input."""
    return math.sqrt(math.prod(placement.picture) / math.prod(placement.inner))


@dataclass(eq=False)
class _Followed:
    """Holds an object that a closer look has found."""

    found: Detections  # its last sighting, as one row
    seen_at: float
    moved_at: float
    missed_since: float | None = None

    def is_resting(self, time: float) -> bool:
        is_still = self.missed_since is None and self.seen_at - self.moved_at > _REST_SECONDS
        return is_still and time - self.seen_at < _RECHECK_SECONDS


class CloserLook:
    """Looks at crops where something small moves and nothing was found, and goes on looking at what it finds there.

    It takes the frames of one source in order, which all have the same placement.
    """

    def __init__(self, first: Frame, areas: Areas, conf: float) -> None:
        """Prepare for frames like the `first`, whose detections must score above `conf`."""
        placement = first.placement
        self.placement = placement
        self.masks = areas.masks
        self._finder = MotionFinder(placement.picture, areas)
        self._planner = CropPlanner(placement.picture, placement.canvas, first.picture.pixel_aspect)
        self._budget = TryBudget(placement.picture, isinstance(first, LiveFrame))
        self._shrinking = _shrinking_of(placement)
        self._conf = conf
        self._start_score = 1 - _START_DOUBT * (1 - conf)
        self._followed: list[_Followed] = []
        self._large_moved_at = -math.inf  # when something that the whole picture shows well last moved

    def examine(self, frame: Frame, detector: PictureDetector) -> None:
        """Add the small objects to the frame's detections, and set its `crops` and `has_small_movers`."""
        time = frame.time
        if frame.wants_a_search:
            self._budget.refill()
        self._budget.earn(is_ordinary_scene=not self._followed and time - self._large_moved_at < _ORDINARY_SECONDS)
        if not (self._followed or self._finder.is_due(time) or frame.wants_a_search):
            return
        # As a snapshot, such a frame would hide a newcomer whom this look misses from the next one.
        motion = self._finder.motion_in(frame.picture, time, may_keep=not frame.wants_a_search)
        whole = frame.detections
        self._note_motion(motion, whole, time)
        sought = self._not_in_whole_picture(whole, time)
        resting = [each for each in sought if each.is_resting(time)]
        sought = [each for each in sought if each not in resting]
        small = [each.found for each in resting]
        if sought or self._budget.has_a_try:
            small += self._look(frame, detector, motion, sought, resting)
        self._forget_lost(time)
        frame.has_small_movers = any(time - each.moved_at <= _REST_SECONDS for each in self._followed)
        if small:
            frame.detections = _combined(whole, concatenated(small))

    def _look(
        self, frame: Frame, detector: PictureDetector, motion: Motion, sought: list[_Followed], resting: list[_Followed]
    ) -> list[Detections]:
        """Run the network on crops around the `sought` objects and around new motion, and return the objects there."""
        # An object for which no crop was left comes first in the next frame.
        sought = sorted(sought, key=lambda each: (each.missed_since is not None, each.seen_at))
        needed = _boxes_of(sought)
        # A small, unsure box explains nothing: the whole picture may take a distant person for anything.
        whole = frame.detections
        is_known = (whole.scores > self._start_score) | (lengths_of(whole.boxes) > _SMALL_LENGTH * self._shrinking)
        blobs = self._unexplained_blobs(motion, np.concatenate((whole.boxes[is_known], _boxes_of(self._followed))))
        crops = self._planner.crops_for(needed, blobs, MOST_CROPS)
        untried = blobs[~_is_in_any(blobs, crops)]
        is_a_try = len(untried) > 0 and len(crops) < MOST_CROPS and self._budget.has_a_try
        if is_a_try:
            crops += self._planner.crops_for(untried[:1], untried[1:], 1)
        if not crops:
            return []
        frame.crops = len(crops)
        found = self._detect_in(crops, frame, detector)
        found = found[~_overlaps(found.boxes, _boxes_of(resting), _SAME_OBJECT_IOU)]
        continuing = self._continue(sought, found, crops, frame.time)
        new = self._start(found[~continuing], whole, motion, frame.time)
        if is_a_try and not _is_in_any(new.boxes, crops[-1:]).any():
            self._budget.spend(untried[_is_in_any(untried, crops[-1:])], frame.time)
        return [found[continuing], new]

    def _note_motion(self, motion: Motion, whole: Detections, time: float) -> None:
        large = whole.boxes[lengths_of(whole.boxes) > _SMALL_LENGTH * self._shrinking]
        if any(motion.share_in(box) >= _STIRRING_SHARE for box in large):
            self._large_moved_at = time
        for each in self._followed:
            if motion.share_in(each.found.boxes[0]) >= _STIRRING_SHARE:
                each.moved_at = time

    def _not_in_whole_picture(self, whole: Detections, time: float) -> list[_Followed]:
        """Return the followed objects that the `whole` picture's detections lack, and update the others from those."""
        sure = whole[whole.scores > self._start_score]
        overlaps = pairwise_iou(_boxes_of(self._followed), sure.boxes)
        missing = []
        for each, row in zip(self._followed, overlaps, strict=True):
            if row.max(initial=0) > _FOUND_ANYWAY_IOU:
                _note_sighting(each, sure[row.argmax()], time)
            else:
                missing.append(each)
        return missing

    def _unexplained_blobs(self, motion: Motion, known: Floats) -> Floats:
        """Return the boxes of the small moving things that are no part of a known object or of something large."""
        blobs = motion.blobs()
        is_small = lengths_of(blobs) <= _SMALL_LENGTH * self._shrinking
        others = np.concatenate((known, blobs[~is_small]))
        margins = lengths_of(others)[:, None] * _LIMBS_AND_SHADOWS
        is_apart = share_inside(blobs[is_small, None], others + margins).max(axis=1, initial=0) == 0
        return self._budget.likeliest_first(blobs[is_small][is_apart])[:_MOST_BLOBS]

    def _detect_in(self, crops: list[Rectangle], frame: Frame, detector: PictureDetector) -> Detections:
        """Return the small objects that the crops show whole."""
        size = frame.picture.size
        lists = detector.detect_in_parts(frame.picture, crops, self.placement.canvas)
        lists = [found[~is_cut(found.boxes, crop, size)] for crop, found in zip(crops, lists, strict=True)]
        found = merge_parts(crops, lists, size) if len(crops) > 1 else lists[0]
        return found[lengths_of(found.boxes) <= _LONGEST_FOLLOWED * self._shrinking]

    def _continue(self, sought: list[_Followed], found: Detections, crops: list[Rectangle], time: float) -> np.ndarray:
        """Give each sought object the nearest detection of its class within reach. Return a mask of those taken."""
        is_taken = np.zeros(len(found), bool)
        was_in_view = _is_in_any(_boxes_of(sought), crops)
        for each, is_in_view in zip(sought, was_in_view, strict=True):
            last = each.found
            distances = np.abs(found.boxes - last.boxes).mean(axis=1) / lengths_of(last.boxes)
            is_alike = [is_same_kind(last.classes[0], index, last.names) for index in found.classes.tolist()]
            distances[is_taken | ~np.array(is_alike, bool)] = np.inf
            reach = min(_LEAST_REACH + _REACH_A_SECOND * (time - each.seen_at), _MOST_REACH)
            if distances.min(initial=np.inf) <= reach:
                nearest = distances.argmin()
                is_taken[nearest] = True
                if found.scores[nearest] > self._conf:
                    _note_sighting(each, found[nearest], time)
                    continue
            if each.missed_since is None and (is_in_view or time - each.seen_at > _LOST_SECONDS):
                each.missed_since = time
        return is_taken

    def _start(self, found: Detections, whole: Detections, motion: Motion, time: float) -> Detections:
        """Begin to follow the detections that are sure, move, and are missing from the `whole` picture's."""
        is_new = (found.scores > self._start_score) & (lengths_of(found.boxes) <= _SMALL_LENGTH * self._shrinking)
        is_new &= ~_overlaps(found.boxes, whole.boxes[whole.scores > self._start_score], _FOUND_ANYWAY_IOU)
        is_new &= np.array([motion.share_in(box) >= _MOVING_SHARE for box in found.boxes], bool)
        new = found[is_new]
        self._followed += [_Followed(new[index], time, time) for index in range(len(new))]
        return new

    def _forget_lost(self, time: float) -> None:
        longest = _LONGEST_FOLLOWED * self._shrinking
        self._followed = [
            each
            for each in self._followed
            if (each.missed_since is None or time - each.missed_since < _LOST_SECONDS)
            and lengths_of(each.found.boxes)[0] <= longest
        ]


def _note_sighting(followed: _Followed, found: Detections, time: float) -> None:
    followed.found = found
    followed.seen_at = time
    followed.missed_since = None


def _boxes_of(followed: list[_Followed]) -> Floats:
    return np.array([each.found.boxes[0] for each in followed], np.float32).reshape(-1, 4)


def _overlaps(boxes: Floats, others: Floats, iou: float) -> np.ndarray:
    return np.asarray(pairwise_iou(boxes, others).max(axis=1, initial=0) > iou)


def _is_in_any(boxes: Floats, crops: list[Rectangle]) -> np.ndarray:
    shares = share_inside(boxes[:, None], np.array(crops, np.float32).reshape(-1, 4))
    return np.asarray(shares.max(axis=1, initial=0) > 0.99)


def _combined(whole: Detections, small: Detections) -> Detections:
    """Return both lists as one. Where both have an object, the closer look has the better box."""
    return best_first(concatenated([whole[~_overlaps(whole.boxes, small.boxes, _SAME_OBJECT_IOU)], small]))
