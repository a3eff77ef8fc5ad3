"""Judges whether a camera's labelled frames are varied enough to train a whole network on."""

from itertools import pairwise

from lookonce_engines.core.geometry import pairwise_iou
from lookonce_engines.datasets.dataset import Dataset, corners_of

_SAME_VIEW_IOU = 0.5
# Ten seconds of a busy street give about 50, on which a trained backbone did worse later, and forty seconds about 300.
_ENOUGH_VIEWS = 150


def is_varied(frames: Dataset) -> bool:
    """Say whether the frames, in the order of time, show many different views of objects.

    An object counts again only once it has moved, so parked cars and frames in close succession add nothing.
    """
    views = 0
    for earlier, later in pairwise(frames.samples):
        objects = corners_of([truth for truth in later.truths if truth.counts])
        overlaps = pairwise_iou(objects, corners_of(earlier.truths)).max(axis=1, initial=0)
        views += int((overlaps < _SAME_VIEW_IOU).sum())
    return views >= _ENOUGH_VIEWS
