"""Mends the teacher's labels by following each object through time. A teacher sees each frame on its own."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from lookonce_engines.core.geometry import pairwise_iou
from lookonce_engines.datasets.dataset import Truth, corners_of
from lookonce_engines.teaching.glimpses import Glimpse
from lookonce_engines.teaching.teacher import completed

# Two boxes show the same object if they overlap by this much:
_MOVING_IOU = 0.3  # soon after each other, with the same class
_RENAMED_IOU = 0.6  # soon after each other, with different classes
_STILL_IOU = 0.8  # at any distance in time
_SOON = 1.0  # seconds
_MOST_MISSED = 2  # labelled frames in a row; after more, an object is taken to have left
_CLEAR_MAJORITY = 2 / 3
_LEAST_VOTES = 3


class _Sighting(NamedTuple):
    frame: int  # the number of the glimpse
    truth: Truth


def cleaned(glimpses: Sequence[Glimpse], labels: Mapping[int, Sequence[Truth]]) -> dict[int, list[Truth]]:
    """Return the teacher's `labels`, which are by the number of the glimpse, mended along each object's track.

    An object keeps the class that it mostly has. A doubtful box between two sure ones becomes sure, and a sure box
    among many doubtful ones becomes doubtful. Where the teacher briefly loses an object, that place becomes doubtful.
    """
    frames = sorted(labels)
    mended: dict[int, list[Truth]] = {frame: [] for frame in frames}
    gaps = []
    for whole_track in _tracks(glimpses, labels):
        track = _with_agreed_doubt(_with_agreed_class([each for each in whole_track if each.frame in labels]))
        for frame, truth in track:
            mended[frame].append(truth)
        gaps += _gaps(track, frames)
    for frame, truth in gaps:
        mended[frame] = completed(mended[frame], [truth])
    return mended


def _tracks(glimpses: Sequence[Glimpse], labels: Mapping[int, Sequence[Truth]]) -> list[list[_Sighting]]:
    """Link boxes into tracks. Between the teacher's few frames, the starting model's boxes carry the tracks on."""
    tracks: list[list[_Sighting]] = []
    active: list[list[_Sighting]] = []
    labelled_before = np.cumsum([frame in labels for frame in range(len(glimpses))])
    for frame, glimpse in enumerate(glimpses):
        truths = labels.get(frame, glimpse.found)
        overlaps = _linkable_overlaps([track[-1] for track in active], truths, glimpses, glimpse)
        pairs = zip(*linear_sum_assignment(overlaps, maximize=True), strict=True)
        track_of = {column: active[row] for row, column in pairs if overlaps[row, column]}
        for column, truth in enumerate(truths):
            if column in track_of:
                track_of[column].append(_Sighting(frame, truth))
            elif frame in labels:
                tracks.append([_Sighting(frame, truth)])
                active.append(tracks[-1])
        active = [each for each in active if labelled_before[frame] - labelled_before[each[-1].frame] <= _MOST_MISSED]
    return tracks


def _linkable_overlaps(
    earlier: Sequence[_Sighting], truths: Sequence[Truth], glimpses: Sequence[Glimpse], now: Glimpse
) -> np.ndarray:
    """Return the (earlier, truths) IoUs, and 0 for the pairs that do not seem to be the same object."""
    overlaps = pairwise_iou(corners_of([sighting.truth for sighting in earlier]), corners_of(truths))
    classes = np.array([truth.class_index for truth in truths])
    for row, (frame, truth) in zip(overlaps, earlier, strict=True):
        then = glimpses[frame]
        is_soon = then.footage == now.footage and now.time - then.time <= _SOON
        least = np.where(classes == truth.class_index, _MOVING_IOU, _RENAMED_IOU) if is_soon else _STILL_IOU
        row[row < least] = 0
    return overlaps


def _with_agreed_class(track: list[_Sighting]) -> list[_Sighting]:
    ((class_index, votes),) = Counter(truth.class_index for _, truth in track).most_common(1)
    if votes < max(_LEAST_VOTES, _CLEAR_MAJORITY * len(track)):
        return track
    return [_Sighting(frame, truth._replace(class_index=class_index)) for frame, truth in track]


def _with_agreed_doubt(track: list[_Sighting]) -> list[_Sighting]:
    is_sure = [truth.counts for _, truth in track]
    if is_sure.count(False) >= max(_LEAST_VOTES, _CLEAR_MAJORITY * len(track)):
        agreed = [False] * len(track)
    else:
        before = [False, *is_sure[:-1]]
        after = [*is_sure[1:], False]
        agreed = [own or (earlier and later) for earlier, own, later in zip(before, is_sure, after, strict=True)]
    return [
        _Sighting(frame, truth._replace(crowd=not sure)) for (frame, truth), sure in zip(track, agreed, strict=True)
    ]


def _gaps(track: list[_Sighting], frames: Sequence[int]) -> list[_Sighting]:
    """Return a doubtful box for each of the labelled `frames` that the track passes without having a label there."""
    gaps = []
    for first, second in pairwise(track):
        for frame in frames[frames.index(first.frame) + 1 : frames.index(second.frame)]:
            share = (frame - first.frame) / (second.frame - first.frame)
            x1, y1, x2, y2 = (a + share * (b - a) for a, b in zip(first.truth.xyxy, second.truth.xyxy, strict=True))
            gaps.append(_Sighting(frame, Truth(first.truth.class_index, (x1, y1, x2, y2), crowd=True)))
    return gaps
