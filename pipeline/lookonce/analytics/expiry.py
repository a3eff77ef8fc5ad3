"""Decides what becomes of a track whose object was not detected: where it is expected, and when the track ends."""

import numpy as np

from lookonce.analytics.kalman import Doubles, to_measurements
from lookonce.analytics.track import Track
from lookonce.analytics.track_table import TrackTable
from lookonce_engines.core.detections import NO_TRACK
from lookonce_engines.core.geometry import Size

# How long a track lasts while nothing shows its object.
_HIDDEN_SECONDS = 6.0
_EXITED_SECONDS = 0.75  # if it was last seen going out of the picture
_UNCONFIRMED_SECONDS = 0.5  # if it has no id yet
_LEAST_MISSES = 2  # results without the object, however slow the network is

_BORDER = 0.15  # of a box's side: nearer to the picture's border than this, it may be going out
_EXIT_REACH_SECONDS = 0.5  # it also may if it would reach the border this soon, as the network misses what is half out
_SETTING_OFF_SECONDS = 1.0  # a settled object that is missed for less than this may have just started to move


def handle_missed(table: TrackTable, time: float, picture: Size | None) -> set[Track]:
    """Update the filters of the tracks that the last result lacked, and return those that have been missed too long."""
    tracks = table.tracks
    missed = [row for row, track in enumerate(tracks) if track.misses]
    if not missed:
        return set()
    table.filters.stop_growing(np.array(missed))
    if resting := [row for row in missed if _is_expected_at_rest(tracks[row], time)]:
        boxes = np.array([tracks[row].resting_box for row in resting], np.float32)
        table.filters.hold(np.array(resting), to_measurements(boxes))
    velocities = table.filters.velocities
    return {tracks[row] for row in missed if _has_ended(tracks[row], velocities[row], time, picture)}


def _is_expected_at_rest(track: Track, time: float) -> bool:
    """Say whether a missed object is expected where it came to rest.

    A settled one is if its pixels show it there, or if it was long missed. So is any whose filter has just been drawn
    to another object's box, or it would go on taking that object's detections.
    """
    if time < track.mismatched_until:
        return True
    return track.is_settled and (track.last_present > track.last_seen or time - track.last_seen > _SETTING_OFF_SECONDS)


def _has_ended(track: Track, velocity: Doubles, time: float, picture: Size | None) -> bool:
    if track.misses < _LEAST_MISSES:
        return False
    if track.id == NO_TRACK:
        return time - track.last_seen > _UNCONFIRMED_SECONDS
    absent = time - track.last_present
    if absent > _EXITED_SECONDS and picture and (track.has_moved or track.empty_checks):
        speed_x, speed_y = velocity[:2].tolist()
        if _is_going_out(track, speed_x, speed_y, picture):
            return True
    return absent > _HIDDEN_SECONDS


def _is_going_out(track: Track, speed_x: float, speed_y: float, picture: Size) -> bool:
    """Say whether the object was last seen heading out of the picture, and about to reach its border."""
    left, top, right, bottom = track.box
    if abs(speed_x) > abs(speed_y):
        gap = left if speed_x < 0 else picture.width - right
        return gap < _BORDER * (right - left) + _EXIT_REACH_SECONDS * abs(speed_x)
    gap = top if speed_y < 0 else picture.height - bottom
    return gap < _BORDER * (bottom - top) + _EXIT_REACH_SECONDS * abs(speed_y)
