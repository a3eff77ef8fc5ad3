"""Divides a large picture into overlapping tiles, and merges what is found in them into one list of objects."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lookonce_engines.core.detections import Detections
from lookonce_engines.core.errors import InputError
from lookonce_engines.core.geometry import Floats, Rectangle, Size, iou

MAX_TILES = 4096  # for one picture; the largest that can be read needs fewer at the default size
_EDGE_SHARE = 0.015  # of a tile's side; a network's box stops about so far short of an edge that cuts its object
_SAME_OBJECT_IOU = 0.5
_LEAST_SCORE_RATIO = 0.25  # of a whole box to a cut one that it replaces; `eval` keeps boxes that are mere guesses
_INSIDE_SHARE = 0.8  # of a cut box's area, for it to be a part of the object in another box


class TileGrid(NamedTuple):
    """Describes tiles of a `size` in the picture's pixels, which share at least `overlap` of each side."""

    size: Size
    overlap: float

    def tiles_of(self, picture: Size) -> list[Rectangle]:
        """Return tiles that cover a picture of this size, or none if the picture fits into one."""
        width = min(self.size.width, picture.width)
        height = min(self.size.height, picture.height)
        lefts = self._starts(picture.width, width)
        tops = self._starts(picture.height, height)
        count = len(lefts) * len(tops)
        if count > MAX_TILES:
            raise InputError(
                f"A picture of {picture} makes {count} tiles of {self.size}, and the limit is {MAX_TILES}. "
                "Raise --tile-size or lower --tile-overlap."
            )
        tiles = [Rectangle(left, top, left + width, top + height) for top in tops for left in lefts]
        return tiles if count > 1 else []

    def _starts(self, length: int, side: int) -> list[int]:
        """Return where the tiles start along one side of the picture. They are spread evenly from end to end."""
        longest_step = max(1, math.floor(side * (1 - self.overlap)))
        steps = math.ceil((length - side) / longest_step)
        return [round(start) for start in np.linspace(0, length - side, steps + 1).tolist()]


def is_cut(boxes: Floats, part: Rectangle, picture: Size) -> NDArray[np.bool_]:
    """Say for each box whether it touches an edge of `part` beyond which the picture goes on."""
    is_inner_edge = np.array(part) != (0, 0, *picture)
    distances = np.abs(boxes - np.array(part, np.float32))
    touches = distances <= _EDGE_SHARE * np.array(part.size * 2)
    return np.asarray((touches & is_inner_edge).any(axis=1))


def concatenated(lists: Sequence[Detections]) -> Detections:
    """Join several `Detections` of one model into one, in their order."""
    return replace(
        lists[0],
        boxes=np.concatenate([found.boxes for found in lists]),
        scores=np.concatenate([found.scores for found in lists]),
        classes=np.concatenate([found.classes for found in lists]),
    )


def best_first(found: Detections) -> Detections:
    """Return the detections in order of falling score."""
    return found[np.argsort(-found.scores, kind="stable")]


def merge_parts(parts: Sequence[Rectangle], lists: Sequence[Detections], picture: Size) -> Detections:
    """Return each object once, from the detections in several overlapping parts of a picture.

    All boxes are in the picture's pixels. A whole box is preferred to one that an edge has cut, and then the higher
    score. An object that no part shows whole gets the box around all its pieces.
    """
    found = concatenated(lists)
    cut = np.concatenate([is_cut(each.boxes, part, picture) for part, each in zip(parts, lists, strict=True)])
    matches = _matches_between_parts(parts, [len(each) for each in lists], found, cut)
    boxes = found.boxes.copy()
    is_taken = np.zeros(len(found), bool)
    kept = []
    for best in np.lexsort((-found.scores, cut)).tolist():
        if is_taken[best]:
            continue
        kept.append(best)
        is_taken[best] = True
        pieces = [best]
        for piece in pieces:  # the list grows, since an object may span more than two tiles
            others = [other for other in matches[piece] if not is_taken[other] and (cut[other] or piece == best)]
            is_taken[others] = True
            pieces += [other for other in others if cut[other]]
        if cut[best]:
            boxes[best] = (*boxes[pieces, :2].min(axis=0), *boxes[pieces, 2:].max(axis=0))
    return best_first(replace(found, boxes=boxes)[np.array(kept, np.intp)])


def _matches_between_parts(
    parts: Sequence[Rectangle], counts: Sequence[int], found: Detections, cut: NDArray[np.bool_]
) -> dict[int, list[int]]:
    """Return, for each row of `found`, the rows from other parts that show the same object.

    `counts` says how many of the rows come from each part. Two boxes are compared only within the area that both their
    parts show, so a piece of an object matches the whole.
    """
    corners = np.array(parts, np.float32)
    ours, theirs = _touching_pairs(corners, counts, found.boxes)
    part_of_row = np.repeat(corners, counts, axis=0)
    low = np.tile(np.maximum(part_of_row[ours, :2], part_of_row[theirs, :2]), 2)
    high = np.tile(np.minimum(part_of_row[ours, 2:], part_of_row[theirs, 2:]), 2)
    coincide = iou(found.boxes[ours].clip(low, high), found.boxes[theirs].clip(low, high)) > _SAME_OBJECT_IOU
    pieces = np.where(cut[ours], ours, theirs)
    wholes = np.where(cut[ours], theirs, ours)
    is_same = np.where(
        cut[ours] == cut[theirs],
        coincide & (found.classes[ours] == found.classes[theirs]),
        _is_piece_of(found[pieces], found[wholes], coincide),
    )
    matches = defaultdict(list)
    for our_row, their_row in zip(ours[is_same].tolist(), theirs[is_same].tolist(), strict=True):
        matches[our_row].append(their_row)
        matches[their_row].append(our_row)
    return matches


def _touching_pairs(parts: Floats, counts: Sequence[int], boxes: Floats) -> NDArray[np.intp]:
    """Return the (2, n) rows of the pairs of `boxes` that overlap and come from different, overlapping `parts`."""
    rows = [np.arange(end - count, end) for count, end in zip(counts, accumulate(counts), strict=True)]
    with_boxes = np.flatnonzero(counts)
    pairs = [np.empty((2, 0), np.intp)]
    for number, part in enumerate(with_boxes[1:], start=1):
        earlier = with_boxes[:number]
        neighbours = earlier[_overlap(parts[part], parts[earlier])]
        if len(neighbours):
            ours = rows[part]
            theirs = np.concatenate([rows[neighbour] for neighbour in neighbours])
            our_indices, their_indices = np.nonzero(_overlap(boxes[ours, None], boxes[theirs]))
            pairs.append(np.array((ours[our_indices], theirs[their_indices])))
    return np.concatenate(pairs, axis=1)


def _overlap(a: Floats, b: Floats) -> NDArray[np.bool_]:
    """Say whether the boxes of two arrays of (..., 4) corners, which broadcast against each other, share any area."""
    return np.asarray(((a[..., :2] < b[..., 2:]) & (b[..., :2] < a[..., 2:])).all(axis=-1))


def _is_piece_of(pieces: Detections, wholes: Detections, coincide: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Say for each row whether the cut box in `pieces` shows a piece of the object of the box in `wholes`.

    `coincide` says which pairs cover the same area where both are in view. A piece is often taken for another class.
    """
    is_inside = share_inside(pieces.boxes, wholes.boxes) > _INSIDE_SHARE
    score_ratios = wholes.scores / pieces.scores
    is_credible = score_ratios >= _LEAST_SCORE_RATIO
    is_same_class = pieces.classes == wholes.classes
    return np.where(is_same_class, (coincide | is_inside) & is_credible, coincide & (score_ratios > 1))


def share_inside(inner: Floats, outer: Floats) -> Floats:
    """Return the share of each `inner` box's area that lies within an `outer` one. The (..., 4) corners broadcast."""
    shared = (np.minimum(inner[..., 2:], outer[..., 2:]) - np.maximum(inner[..., :2], outer[..., :2])).clip(0)
    areas = (inner[..., 2:] - inner[..., :2]).prod(axis=-1)
    return np.asarray(shared.prod(axis=-1) / np.maximum(areas, 1e-9), np.float32)
