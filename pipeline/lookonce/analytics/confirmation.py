"""Decides when a new track has enough evidence to get an id, and when it only continues an older track."""

import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from lookonce.analytics.background import Background
from lookonce.analytics.box_motion import distance_moved
from lookonce.analytics.kinds import is_living, is_same_kind
from lookonce.analytics.nearness import near_pairs
from lookonce.analytics.track import Track, box_size, centre, overlap
from lookonce.analytics.track_table import TrackTable
from lookonce.media.frames import TIME_ROUNDING
from lookonce_engines.core.detections import NO_TRACK
from lookonce_engines.core.geometry import iou

SURE_SCORE = 0.7  # with one detection this good, a track needs one detection fewer
_FAIR_MEAN_SCORE = 0.6  # with this mean score, its object need not move or persist
_FAINT_MEAN_SCORE = 0.4  # with a lower mean score, a track is faint
_FAINT_TRAVEL = 1.0  # in its own size: a faint box that has come this far is on something real
_HITS = 3  # detections that a track usually needs

# A still object with low scores is confirmed once the network has boxed it in this share of the results for this long.
_PERSISTENT_SHARE = 0.5
_PERSISTENT_SECONDS = 2.5

# A post that looks a little like a person is boxed for ever too. But nothing alive keeps its pixels as still as that.
_LIFELESS = 0.95  # likeness to the background

_DUPLICATE_IOU = 0.4

# Someone who is half hidden gets boxes whose shape and colours do not fit their track, or two boxes at once.
_RIVALRY_SECONDS = 0.3  # a new track must last this long if its object may be one that has an id
_MISSED_RIVAL_REACH = 1.5
_VISIBLE_RIVAL_REACH = 0.5

_HANDOVER_SECONDS = 1.0  # between one track's last detection and its successor's first
_HANDOVER_OVERLAP = 0.4  # of the smaller box
_HANDOVER_RATIO = 2.0  # of their sizes
_SET_OFF_REACH = 1.5  # in its own size
_ALONE = 3.0  # in its own size: with another object nearer than this, the new one may have come from behind that


class _Rival(NamedTuple):
    """Describes a place where an object that has an id may be."""

    class_index: int
    place: tuple[float, float]
    reach: float  # in a new track's size: nearer than this, that track may be on the same object


def has_enough_evidence(track: Track, names: Sequence[str], background: Background, is_sparse: bool) -> bool:
    """Say whether the track's detections so far are enough to give it an id.

    With sparse results it needs one detection fewer, since another may never come.
    """
    hits = track.hits + 1 if is_sparse else track.hits
    mean_score = track.total_score / track.hits
    is_faint = mean_score < _FAINT_MEAN_SCORE
    if track.best_score >= SURE_SCORE and hits >= _HITS - 1 and not is_faint:
        return True
    if mean_score >= _FAIR_MEAN_SCORE and hits >= _HITS:
        return True
    if track.hits < _HITS:
        return False
    if track.has_moved:
        return not is_faint or distance_moved(track.first_box, track.box, None) >= _FAINT_TRAVEL
    if track.last_seen - track.first_seen < _PERSISTENT_SECONDS or track.hits < _PERSISTENT_SHARE * track.results:
        return False
    if is_living(track.class_index, names):
        is_worth_checking = not is_faint and track.claim_pixel_check(track.last_seen)
        return is_worth_checking and 0 < background.familiarity([track.box])[0] < _LIFELESS
    return True


def are_lifeless(tracks: Sequence[Track], names: Sequence[str], background: Background) -> bool:
    """Say whether all these tracks lack an id, and only box part of the background as a person or an animal."""
    for track in tracks:
        if track.id != NO_TRACK or track.has_moved or not is_living(track.class_index, names):
            return False
    return all(familiarity >= _LIFELESS for familiarity in background.familiarity([track.box for track in tracks]))


def without_duplicates(tracks: Sequence[Track], others: Collection[Track]) -> list[Track]:
    """Return the new `tracks`, without those that have not moved and only repeat the box of another track."""
    if not tracks:
        return []
    everyone = [other for other in others if other.is_settled or other.misses == 0] + list(tracks)
    boxes = np.array([track.steady_box for track in everyone], np.float32)
    corners = boxes[:, :2]
    reaches = (1 / _DUPLICATE_IOU - 1) * (boxes[:, 2:] - corners).max(axis=1)
    later, earlier = near_pairs(corners, reaches, corners)
    is_duplicate = (earlier < later) & (iou(boxes[later], boxes[earlier]) > _DUPLICATE_IOU)
    duplicates = {everyone[row] for row in later[is_duplicate].tolist()}
    return [track for track in tracks if track.has_moved or track not in duplicates]


def without_rivals(tracks: Sequence[Track], table: TrackTable) -> list[Track]:
    """Return the new `tracks`, without those that have only just begun where an object with an id may be."""
    young = [track for track in tracks if track.last_seen - track.first_seen < _RIVALRY_SECONDS - TIME_ROUNDING]
    rivals = list(_rivals_in(table)) if young else []
    if not rivals:
        return list(tracks)
    centres = np.array([centre(track.box) for track in young])
    reaches = _MISSED_RIVAL_REACH * np.array([box_size(track.box) for track in young])
    rows, columns = near_pairs(centres, reaches, np.array([rival.place for rival in rivals]))
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    doubtful = {young[row] for row, column in pairs if _may_show(young[row], rivals[column])}
    return [track for track in tracks if track not in doubtful]


def predecessor_of(track: Track, missed: Collection[Track], others: Collection[Track]) -> Track | None:
    """Return the missed track that this new one continues, if there is one.

    A box can change too fast to be matched, as when someone walks in close to the camera. But an object does not
    vanish in plain view just as another appears in its place.
    """
    best = None
    best_overlap = _HANDOVER_OVERLAP
    for other in missed:
        if other.is_settled or not 0 <= track.first_seen - other.last_hit < _HANDOVER_SECONDS:
            continue
        shared = max(overlap(other.box, track.first_box), overlap(track.first_box, other.box))
        if shared > best_overlap and _has_similar_size(track, other) and _is_alone(other, others):
            best = other
            best_overlap = shared
    return best


def settled_near_start_of(track: Track, missed: Collection[Track], names: Sequence[str]) -> Iterator[Track]:
    """Yield the missed settled objects of this new track's kind that stood about where it began."""
    for other in missed:
        if not other.is_settled or not is_same_kind(track.class_index, other.class_index, names):
            continue
        is_near = math.dist(centre(other.box), centre(track.first_box)) < _SET_OFF_REACH * box_size(other.box)
        if is_near and _has_similar_size(track, other):
            yield other


def _rivals_in(table: TrackTable) -> Iterator[_Rival]:
    """Yield where each unsettled object with an id was last seen and, if it is missed, where it is expected."""
    for track, (x, y) in zip(table.tracks, table.filters.values[:, :2].tolist(), strict=True):
        if track.id == NO_TRACK or track.is_settled:
            continue
        if track.misses:
            yield _Rival(track.class_index, centre(track.box), _MISSED_RIVAL_REACH)
            yield _Rival(track.class_index, (x, y), _MISSED_RIVAL_REACH)
        else:
            yield _Rival(track.class_index, centre(track.box), _VISIBLE_RIVAL_REACH)


def _may_show(track: Track, rival: _Rival) -> bool:
    """Say whether this new track's boxes may be on the rival."""
    is_near = math.dist(centre(track.box), rival.place) < rival.reach * box_size(track.box)
    return is_near and track.class_index == rival.class_index


def _has_similar_size(track: Track, older: Track) -> bool:
    return 1 / _HANDOVER_RATIO < box_size(track.first_box) / box_size(older.box) < _HANDOVER_RATIO


def _is_alone(track: Track, others: Collection[Track]) -> bool:
    """Say whether no other moving object is near."""
    reach = _ALONE * box_size(track.box)
    neighbours = (other for other in others if other is not track and other.has_arrived and not other.is_settled)
    return all(math.dist(centre(other.box), centre(track.box)) > reach for other in neighbours)
