"""Chooses the regions to blur in any frame of a source, from the detections in the examined frames around it."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookonce.analytics.blur.changes import changed_regions
from lookonce.analytics.blur.following import Followed
from lookonce.media.blurring import LOOK_AHEAD_SECONDS, WHOLE_PICTURE, blurred
from lookonce.media.frames import BlurTargets, Frame
from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.core.pictures import Picture

_KEPT_FRAMES = 64  # examined ones; more than can be waiting for a look-ahead or for a camera's recorder
_NEARBY_SECONDS = 0.12  # every box from this near in time is blurred, which evens out the boxes' errors
_CAUTION_SECONDS = 0.25  # without a look-ahead, each box grows as if its detection were this much older
_STALE_SECONDS = 30.0  # an older examined frame is not used; a quiet camera is examined every 20 s
_SHORT_GAP_SECONDS = 0.35  # between two examined frames; nothing comes and goes unseen within it
_REACH = 1.0  # how far an object can move in such a gap, in lengths of its region's longer side
_LEAST_SECONDS = 0.001  # between two frames; timestamps may be rounded or repeated


class _Examined(NamedTuple):
    """Holds what is remembered of one frame that the network has examined."""

    time: float
    size: Size
    objects: Followed
    new_objects: Followed  # those of them that were first found in this frame
    thumbnail: Pixels | None


class BlurTimeline:
    """Blurs the frames of one source. One thread adds its frames in order, and any thread may ask for pictures."""

    def __init__(self) -> None:
        self._examined: tuple[_Examined, ...] = ()  # replaced and never changed, so reading it needs no lock

    def add(self, frame: Frame, targets: BlurTargets) -> None:
        """Record the objects that were found in the source's next examined frame."""
        size = frame.picture.size
        objects = Followed.found(targets.boxes, targets.sureness)
        earlier = [each for each in self._examined if each.time <= frame.time] if frame.origin.is_video else []
        if earlier and earlier[-1].size == size:
            objects = earlier[-1].objects.continued_by(objects, max(frame.time - earlier[-1].time, _LEAST_SECONDS))
        newest = _Examined(frame.time, size, objects, objects[objects.is_new], targets.thumbnail)
        self._examined = (*earlier[1 - _KEPT_FRAMES :], newest)

    def picture_of(self, frame: Frame) -> Picture:
        """Return the frame's picture with the known objects blurred. Without recent detections, blur all of it."""
        time = frame.time
        alike = [each for each in self._examined if each.size == frame.picture.size]
        before = [each for each in alike if time - _STALE_SECONDS <= each.time <= time]
        if not before:
            return blurred(frame.picture, lambda picture: WHOLE_PICTURE)
        before = [each for each in before[:-1] if each.time >= time - _NEARBY_SECONDS] + before[-1:]
        after = [each for each in alike if time < each.time <= time + LOOK_AHEAD_SECONDS]
        own = frame.blur_targets
        is_examined = own is not None and not own.is_of_sub_stream and before[-1].time == time
        return blurred(frame.picture, functools.partial(_regions, time, before, after, is_examined))


def _regions(
    time: float, before: Sequence[_Examined], after: Sequence[_Examined], is_examined: bool, picture: Picture
) -> Floats:
    """Return the regions to blur at this time, as fractions of the picture, from the examined frames around it.

    A picture that the network has not examined is also blurred where it has changed.
    """
    regions = _regions_of_objects(time, before, after)
    if is_examined:
        return regions
    last = before[-1]
    if last.thumbnail is None:
        return WHOLE_PICTURE
    within = WHOLE_PICTURE
    if after and after[0].time - last.time <= _SHORT_GAP_SECONDS:
        lengths = ((regions[:, 2:] - regions[:, :2]) * last.size).max(axis=1, keepdims=True)
        reaches = _REACH * lengths / last.size
        within = regions + np.hstack((-reaches, reaches))
    return np.concatenate((regions, changed_regions(picture, last.thumbnail, within)))


def _regions_of_objects(time: float, before: Sequence[_Examined], after: Sequence[_Examined]) -> Floats:
    """Return a region around each object of the examined frames `before` and `after`, as fractions of the picture."""
    parts = [each.objects for each in before]
    for index, each in enumerate(after):
        is_nearby = index == 0 or each.time <= time + _NEARBY_SECONDS
        parts.append(each.objects if is_nearby else each.new_objects)
    seconds = np.repeat([time - each.time for each in (*before, *after)], list(map(len, parts)))
    if not after:
        seconds = seconds + _CAUTION_SECONDS
    return np.asarray(Followed.joined(parts).regions(seconds) / (before[-1].size * 2), np.float32)
