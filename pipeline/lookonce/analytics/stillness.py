"""Decides which objects move and which have settled, and finds still ones by their pixels when the network fails."""

from collections import deque
from collections.abc import Collection, Sequence

import numpy as np

from lookonce.analytics.background import HISTORY_SECONDS, UNCHANGED, Background, changed_surroundings, likeness
from lookonce.analytics.box_motion import distance_moved
from lookonce.analytics.kinds import is_living
from lookonce.analytics.track import Box, Track, next_tick, overlap
from lookonce_engines.core.detections import NO_TRACK

SETTLE_SECONDS = 4.0
_PATCH_SECONDS = 1.5  # a patch is taken of an object that has been detected in one place for this long
_MOVED = 0.5  # of an object's size
_SHUFFLED = 0.15  # of its size: it has not gone anywhere, but its patch no longer fits
_FAR = 3.0  # of its size: the box has not merely jittered, but has followed its object or hopped to another
_CHECK_SECONDS = 0.5  # between checks of the pixels of still objects

# Parked cars are over 0.75 like themselves a minute later, in other light. People are under 0.5 like the ground.
_FAMILIAR = 0.6  # a place whose likeness to the background is higher has nothing new in it
_FAMILIAR_IF_PARTLY_HIDDEN = 0.45  # people who pass in front of a parked car must not make it seem to move
_STILL_THERE = 0.6  # the likeness of a still object's place to its own patch
_PATCH_GAIN = 0.1  # a patch follows the light by this share at each check
_HIDDEN_SHARE = 0.5  # of the ring around it: with more changed, something has come in front, or the light went out
_HIDDEN_SECONDS = 120.0
_COVERED_SHARE = 0.3  # of its box, behind another that is tracked: it then lasts for as long as that stays
_UNCOVERED_SHARE = 0.5  # of a new box, in a place where another object has stood: that may have been hiding it
_VACATED_PLACES = 100
_DOUBT_SECONDS = 600.0  # an object that was never seen to come, and goes undetected so long, was a false detection


class Stillness:
    """Marks each track as moving or settled, from its boxes and, if there are pictures, from its pixels."""

    def __init__(self, background: Background) -> None:
        self._background = background
        self._check_due = -np.inf
        self._recognition_due = -np.inf
        self._hidden_since: dict[Track, float] = {}
        self._vacated: deque[tuple[float, Box]] = deque(maxlen=_VACATED_PLACES)  # when and where something set off

    def follow(self, tracks: Sequence[Track], boxes: Sequence[Box], names: Sequence[str], time: float) -> set[Track]:
        """Decide from each track's new box whether its object has moved or stayed.

        Return the tracks whose new box is on another object: the pixels show their own in its old place, or show that
        the new box is on something that was there before.
        """
        mismatched = set()
        suspects = []
        for track, box in zip(tracks, boxes, strict=True):
            distance = distance_moved(track.resting_box, box, self._background.size)
            if distance < _MOVED:
                if not track.is_settled:
                    self._stay(track, box, time)
                if distance >= _SHUFFLED and _may_have_walked_in(track, names, time) and track.claim_pixel_check(time):
                    suspects.append((track, box))
            elif time < track.mismatched_until:
                mismatched.add(track)
            elif self.stays_behind(track, box) or (distance >= _FAR and self._has_hopped(track, box, names)):
                track.mismatched_until = next_tick(time, _CHECK_SECONDS)
                mismatched.add(track)
            elif track.has_moved or distance >= _FAR:
                self._move(track, box, time)
            elif track.claim_pixel_check(time):
                suspects.append((track, box))
        # In a row of parked cars, a box slides from one to the next although nothing moves.
        familiarities = self._background.familiarity([box for _, box in suspects])
        for (track, box), familiarity in zip(suspects, familiarities, strict=True):
            if familiarity <= (_FAMILIAR_IF_PARTLY_HIDDEN if track.is_settled else _FAMILIAR):
                self._move(track, box, time)
        return mismatched

    def recognise_background(self, tracks: Collection[Track], time: float) -> None:
        """Note which of the detected tracks without an id box only what was there before, twice a second.

        By the time that such a track gets its id, a passer-by may have made its place look new.
        """
        if time < self._recognition_due:
            return
        self._recognition_due = next_tick(time, _CHECK_SECONDS)
        unmoved = [track for track in tracks if track.id == NO_TRACK and track.has_arrived and not track.has_moved]
        familiarities = self._background.familiarity([track.box for track in unmoved])
        for track, familiarity in zip(unmoved, familiarities, strict=True):
            track.has_arrived = familiarity <= UNCHANGED

    def judge_arrivals(
        self, tracks: Sequence[Track], others: Collection[Track], names: Sequence[str], time: float
    ) -> None:
        """Set `has_arrived` of newly confirmed tracks, which says whether they raise an `enter`.

        An object has arrived if it was seen to move, or if its place looked different before. The exception is a
        lifeless thing that may only have been hidden: one of the `others` has stood there, or it is coming into view.
        """
        places = [other.resting_box for other in others if other.patch is not None]
        places += [box for vacated_at, box in self._vacated if time - vacated_at < HISTORY_SECONDS]
        unmoved = [track for track in tracks if track.has_arrived and not track.has_moved]
        familiarities = self._background.familiarity([track.box for track in unmoved])
        for track, familiarity in zip(unmoved, familiarities, strict=True):
            is_thing = not is_living(track.class_index, names)
            track.has_arrived = familiarity <= _FAMILIAR and not (is_thing and self._is_uncovered(track.box, places))
            # Someone close to the camera may be detected only once they stand still, but must have walked there.
            track.has_walked_in = track.has_arrived and not is_thing

    def is_at_rest(self, track: Track) -> bool:
        """Say whether the pixels show the object where it came to rest."""
        if track.patch is None or not self._background.has_picture:
            return False
        return bool(likeness(track.patch[None], self._background.patches([track.patch_box]))[0] > _STILL_THERE)

    def stays_behind(self, track: Track, box: Box) -> bool:
        """Say whether the pixels still show the object where it came to rest, although this box is elsewhere."""
        return distance_moved(track.patch_box, box, self._background.size) >= _MOVED and self.is_at_rest(track)

    def check(self, tracks: Collection[Track], time: float) -> None:
        """Compare each still object's patch with the picture, twice a second.

        An object counts as present if its place looks as before, and for a while also if something hides that place.
        """
        if time < self._check_due or not self._background.has_picture:
            return
        self._check_due = next_tick(time, _CHECK_SECONDS)
        still = [track for track in tracks if track.patch is not None]
        if not still:
            return
        remembered = np.array([track.patch for track in still])
        current = self._background.patches([track.patch_box for track in still])
        are_there = (likeness(remembered, current) > _STILL_THERE).tolist()
        are_hidden = (changed_surroundings(remembered, current) > _HIDDEN_SHARE).tolist()
        updated = remembered + _PATCH_GAIN * (current - remembered)
        shuffles = [distance_moved(track.patch_box, track.box, self._background.size) for track in still]
        hidden_since = {}
        for track, patch, is_there, is_hidden, shuffle in zip(
            still, updated, are_there, are_hidden, shuffles, strict=True
        ):
            if not track.has_arrived and time - track.last_seen > _DOUBT_SECONDS:
                track.patch = None
            elif is_there or track.misses == 0:
                if track.misses or shuffle < _SHUFFLED:
                    track.patch = patch.copy()  # a view would keep all the patches alive
                elif not is_there:  # left where it is, the patch would come to show the empty ground
                    self._take_patch(track, track.box)
                track.verify(time)
                if time - track.resting_since >= SETTLE_SECONDS:
                    track.settle()
            elif track.is_in_place and _is_covered(track, tracks):
                track.last_present = time
            elif is_hidden and track.is_in_place and not track.is_unverified:
                hidden_since[track] = self._hidden_since.get(track, time)
                if time - hidden_since[track] < _HIDDEN_SECONDS:
                    track.last_present = time
            else:
                track.empty_checks += 1
        self._hidden_since = hidden_since

    def _is_uncovered(self, box: Box, places: Sequence[Box]) -> bool:
        """Say whether a box lies in one of the `places`, or looks much as it did before something covered it."""
        if any(overlap(box, place) > _UNCOVERED_SHARE for place in places):
            return True
        ((lately, behind),) = self._background.likenesses([box])
        return behind > _FAMILIAR_IF_PARTLY_HIDDEN and behind > 2 * lately

    def _has_hopped(self, track: Track, box: Box, names: Sequence[str]) -> bool:
        """Say whether the track of a thing that has never moved has jumped to another that was there all along.

        In grey night pictures, the cars in a row look alike. People are exempt: a distant one changes few pixels.
        """
        if track.has_moved or is_living(track.class_index, names):
            return False
        return self._background.familiarity([box])[0] > UNCHANGED

    def _stay(self, track: Track, box: Box, time: float) -> None:
        """Handle a detection of an object that has not moved: take its patch, and later let it settle."""
        still_for = time - track.resting_since
        if track.patch is None and still_for >= _PATCH_SECONDS and self._background.has_picture:
            track.resting_box = box  # it may have rolled a little further since it was taken to rest
            self._take_patch(track, box)
        if track.id != NO_TRACK and still_for >= SETTLE_SECONDS:
            track.settle()

    def _take_patch(self, track: Track, box: Box) -> None:
        track.patch = self._background.patches([box])[0]
        track.patch_box = box

    def _move(self, track: Track, box: Box, time: float) -> None:
        if track.patch is not None:
            self._vacated.append((time, track.resting_box))
        track.move_to(box, time)


def _may_have_walked_in(track: Track, names: Sequence[str], time: float) -> bool:
    """Say whether this is a person or animal that was only just found, and was judged to have been there all along.

    That judgement came from one frame, and may be wrong. Close to the camera, a loose box holds mostly background and
    hardly moves for its size.
    """
    is_new = time - track.first_seen < SETTLE_SECONDS
    return is_new and not track.has_arrived and is_living(track.class_index, names)


def _is_covered(track: Track, others: Collection[Track]) -> bool:
    """Say whether the box of a visible object covers much of the place where this one rests."""
    return any(other.misses == 0 and overlap(track.resting_box, other.box) > _COVERED_SHARE for other in others)
