"""Chooses the frames of a source that the network must examine under `--adaptive`.

Each frame is shrunk to a grid of grey cells, which is compared with the last examined frame and with an estimate of the
background. Motion opens the gate without waiting for any result. Results only tell it when it may rest.
"""

import functools
import math
import threading
from typing import Literal, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from lookonce.analytics.quiet_spells import QuietSpells
from lookonce.media.frames import TIME_ROUNDING, Frame, LiveFrame
from lookonce.media.holding.policy import Difference
from lookonce.media.yuv import YuvPicture
from lookonce.settings.areas import Areas
from lookonce_engines.core.geometry import Pixels, Size, place

Need = Literal["none", "routine", "motion"]  # why a frame must be examined; "routine" is only because time has passed

_ROUTINE_SECONDS = 1.0  # between examined frames while nothing moves
_MAX_QUIET_SECONDS = 20.0  # the same, once the scene has long been quiet
_QUIET_GROWTH = 2  # in a quiet spell, the wait is this many times the spell's length at the last examined frame
_QUIET_GLANCE_SECONDS = 0.09  # between the compared frames of a quiet camera whose packets cannot be held
_SPARE_SECONDS = 0.1  # a camera asks this much sooner, since the network may be busy
_MOTION_SECONDS = 0.3  # between examined frames while something moves slowly
_CROWD_SECONDS = 0.13  # the same, where several objects move and may hide each other
_CROWD_OBJECTS = 2
_SMALL_OBJECT_SECONDS = 0.1  # the same, while a closer look follows objects that are too small for the gate to see
# What has stirred after a calm may be too small for the gate, and soon gone. So a closer look searches for it.
_SEARCH_SECONDS = 0.3
_STIR_SECONDS = 1.2
_MAKE_UP_SECONDS = 0.5  # of examining that often, after a camera's change may have been found late

_GRID = Size(96, 96)  # at most, in cells
_CELL = 4  # a cell's side in the thumbnail's pixels; their mean is clear of a sensor's noise
_LEAST_CHANGE = 12  # levels of grey by which a cell must differ to count as changed
_FAINT_CHANGE = 6  # levels by which one cell is enough to end a quiet spell
_LARGE_CHANGE_CELLS = 40  # about those of a person a sixth as tall as the picture
_LEAST_CELLS = 3  # changed cells that count as motion
_SOLID = np.ones((3, 3), np.uint8)  # someone who only sways changes a thinner outline than this
_FOLLOWED_SECONDS = 2.5  # for this long after motion, a change in the same place is taken to be the same object
_REACH = np.ones((15, 15), np.uint8)  # the cells around a changed one that count as the same place

# A blob is a connected set of cells that differ from the background. The tracker needs an object's successive boxes to
# overlap, so a frame is examined once this share of a blob lies where the last examined frame had no blob.
_OUTRUN_SHARE = 0.3
_OUTRUN_SHARE_IF_LARGE = 0.55  # the network seldom misses something large, and few others look like it
_LEAST_BLOB_CELLS = 10
_LARGE_BLOB_CELLS = 200
_BLOB_REACH = np.ones((5, 5), np.uint8)  # a swinging arm or a shadow belongs to the blob beside it
# An object that moves so far within _FAST_SECONDS is in view only briefly. Every frame is then examined for a while.
_FAST_SECONDS = 0.08
_HURRY_SECONDS = 0.5
_OBJECT_REACH = np.ones((11, 11), np.uint8)  # joins the parts of one object that have changed
_CALM_SECONDS = 1.0  # a cell that has not changed for this long shows the background


class MotionGate:
    """Decides which frames of one source go to the network.

    It compares each frame with the last examined one, and not with the one before, so that a slow change adds up.
    """

    def __init__(self, areas: Areas, rate: float | None = None) -> None:
        """Make a gate that ignores motion under the masks, and passes at most `rate` frames a second."""
        self._areas = areas
        self._least_gap = 1 / rate if rate else 0.0
        self._quiet = QuietSpells([zone.dwell for zone in areas.zones if zone.dwell is not None])
        self._time = -math.inf  # of the latest frame
        self._compared_at = -math.inf  # the time of the latest frame whose pixels were read
        self._is_after_a_break = False
        self._has_missed_a_change = False
        self._make_up_until = -math.inf
        self._wants_a_search = False  # for the latest frame
        self._searched_at = -math.inf
        self._start_over(np.zeros((0, 0), np.uint8))

    def _start_over(self, cells: Pixels) -> None:
        """Forget all earlier frames and start from these cells, as at the first frame or when the size changes."""
        self._latest = cells
        self._reference = cells  # the last examined frame
        self._background = cells
        self._examined_at = -math.inf
        self._hurry_until = -math.inf
        self._small_movers_at = -math.inf
        self._changed: NDArray[np.bool_] = np.zeros(cells.shape, bool)  # since the reference
        self._foreground = self._changed
        self._examined_foreground = self._changed
        self._moved_at = np.full(cells.shape, -math.inf)
        self._is_unfollowed = np.ones(cells.shape, bool)  # nothing has moved near the cell lately
        self._is_watched = unmasked_cells(self._areas, cells.shape)

    def decide(self, frame: Frame) -> None:
        """Set `frame.measured`, which sends the frame to the network. This is for files, whose frames can wait.

        If it also sets `frame.analysed`, wait for that and call `note_result` before the next frame. A file then gives
        the same results however its threads are timed.
        """
        frame.measured = self.need(frame) != "none"
        if frame.measured:
            self.examined(frame.time)
            if self._quiet.depends_on_the_tracker(frame.time):
                frame.analysed = threading.Event()

    def need(self, frame: Frame) -> Need:
        """Say whether this frame needs the network, and why. Sets the frame's fields that come from the gate."""
        self._time = frame.time
        frame.follows_quiet = self._quiet.has_settled(frame.time) and not self._is_after_a_break
        if frame.is_held or self._can_be_passed_over(frame):
            frame.has_changed = False
            return "none"
        waited = frame.time - self._examined_at + TIME_ROUNDING
        frame.thumbnail, cells = _thumbnail_and_cells(cast(YuvPicture, frame.picture))
        self._compare(cells)
        frame.has_changed = bool(self._changed.any())
        follows_small_objects = frame.time - self._small_movers_at < _ROUTINE_SECONDS
        if follows_small_objects or self._is_after_a_break:
            self._quiet.note_change(frame.time)
        if self._has_missed_a_change and isinstance(frame, LiveFrame):  # a file goes back for the frames instead
            self._make_up_until = frame.time + _MAKE_UP_SECONDS
        self._is_after_a_break = False
        self._has_missed_a_change = False
        if waited < self._least_gap:
            return "none"
        is_stirred = frame.time - self._quiet.stirred_at < _STIR_SECONDS
        self._wants_a_search = is_stirred and frame.time - self._searched_at + TIME_ROUNDING >= _SEARCH_SECONDS
        frame.wants_a_search = self._wants_a_search
        if self._wants_a_search:
            return "motion"
        if frame.has_changed and self._has_motion(frame.time, waited):
            return "motion"
        if (follows_small_objects or frame.time < self._make_up_until) and is_time_for_small_movers(waited):
            return "motion"
        is_next_too_late = waited + frame.duration > self._longest_wait(frame) + 2 * TIME_ROUNDING
        return "routine" if is_next_too_late else "none"

    def examined(self, time: float) -> None:
        """Record that the frame last passed to `need` went to the network, and compare later frames with it."""
        self._examined_at = time
        if self._wants_a_search:
            self._searched_at = time
        self._reference = self._latest
        self._examined_foreground = self._foreground
        self._moved_at[self._changed] = time
        is_recent = (self._moved_at > time - _FOLLOWED_SECONDS).astype(np.uint8)
        self._is_unfollowed = cv2.dilate(is_recent, _REACH) == 0
        # A cell that is never calm, as on a busy lane, creeps towards the median of what it shows.
        crept = self._background + np.sign(self._latest.astype(np.int16) - self._background)
        is_calm = self._moved_at <= time - _CALM_SECONDS
        self._background = np.where(is_calm, self._latest, crept).astype(np.uint8)

    def note_result(self, frame: Frame) -> None:
        """Learn from a result whether the tracker is idle, and whether small objects move. Any thread may call this."""
        if frame.measured:
            self._quiet.tracker_idle_at = frame.time if frame.leaves_tracker_idle else -math.inf
        if frame.has_small_movers:
            self._small_movers_at = frame.time

    def note_break(self) -> None:
        """Take note of a break in the video, after which the tracker needs results as it does after a change."""
        self._is_after_a_break = True

    @property
    def changes(self) -> int:
        """Return a count that grows with every frame in which something has changed, however faintly."""
        return self._quiet.changes

    def is_quiet(self, seconds_ahead: float) -> bool:
        """Say whether the scene will still be quiet so many seconds after the latest frame, if nothing changes."""
        return not self._is_after_a_break and self._quiet.is_quiet(self._time + seconds_ahead)

    def check_keyframe(self, picture: YuvPicture) -> Difference:
        """Say how much a keyframe, which follows frames that nobody has seen, differs from the last examined frame."""
        _, cells = _thumbnail_and_cells(picture)
        if cells.shape != self._reference.shape:
            return "large"
        differences = cv2.absdiff(cells, self._reference)
        if not self._quiet.count_changed((differences > _FAINT_CHANGE) & self._is_watched):
            return "none"
        self._has_missed_a_change = True
        changed_cells = self._quiet.count_changed((differences > _LEAST_CHANGE) & self._is_watched)
        return "large" if changed_cells >= _LARGE_CHANGE_CELLS else "small"

    def check_residual(self, changes: Pixels) -> bool:
        """Say whether a held packet changes anything but a clock or what is masked. The map is 1 where it changes."""
        if not changes.any():
            return False
        shares = cv2.resize(changes.astype(np.float32), self._reference.shape[::-1], interpolation=cv2.INTER_AREA)
        has_changed = self._quiet.count_changed((shares > 0) & self._is_watched) > 0
        self._has_missed_a_change |= has_changed
        return has_changed

    def _can_be_passed_over(self, frame: Frame) -> bool:
        """Say whether a quiet camera's frame can go without a comparison, because the last one was so recent."""
        is_soon = isinstance(frame, LiveFrame) and 0 < frame.time - self._compared_at < _QUIET_GLANCE_SECONDS
        return is_soon and not self._has_missed_a_change and self.is_quiet(0)

    def _longest_wait(self, frame: Frame) -> float:
        """Return the seconds between routine examinations. In a quiet spell, they grow with its length."""
        if self._quiet.is_quiet(frame.time):
            quiet_for = max(_ROUTINE_SECONDS, self._examined_at - self._quiet.changed_at)
            return min(_QUIET_GROWTH * quiet_for, _MAX_QUIET_SECONDS)
        return _ROUTINE_SECONDS - _SPARE_SECONDS if isinstance(frame, LiveFrame) else _ROUTINE_SECONDS

    def _compare(self, cells: Pixels) -> None:
        """Find the cells that differ from the last examined frame, and those that differ from the background."""
        if cells.shape != self._reference.shape:
            self._start_over(cells)
        self._latest = cells
        self._compared_at = self._time
        differences = cv2.absdiff(cells, self._reference)
        self._quiet.note_frame((differences > _FAINT_CHANGE) & self._is_watched, self._time)
        self._changed = (differences > _LEAST_CHANGE) & self._is_watched
        self._foreground = (cv2.absdiff(cells, self._background) > _LEAST_CHANGE) & self._is_watched

    def _has_motion(self, time: float, waited: float) -> bool:
        """Say whether the changed cells call for the network, `waited` seconds after the last examined frame."""
        if time < self._hurry_until:
            return True
        if np.count_nonzero(self._changed & self._is_unfollowed) >= _LEAST_CELLS:
            return True
        if waited >= _CROWD_SECONDS:
            solid = cv2.erode(self._changed.view(np.uint8), _SOLID)
            if np.count_nonzero(solid) >= _LEAST_CELLS and (waited >= _MOTION_SECONDS or _is_crowd(solid)):
                return True
        if not self._is_outrun():
            return False
        if waited < _FAST_SECONDS:
            self._hurry_until = time + _HURRY_SECONDS
        return True

    def _is_outrun(self) -> bool:
        """Say whether a blob has moved so far since the last examined frame that the tracker could lose its object."""
        is_new_ground = self._foreground & self._changed & ~self._examined_foreground
        if np.count_nonzero(is_new_ground) < _OUTRUN_SHARE * _LEAST_BLOB_CELLS:
            return False
        count, blobs = cv2.connectedComponents(cv2.dilate(self._foreground.view(np.uint8), _BLOB_REACH))
        sizes = np.bincount(blobs[self._foreground], minlength=count)
        new_cells = np.bincount(blobs[is_new_ground], minlength=count)
        shares = np.where(sizes < _LARGE_BLOB_CELLS, _OUTRUN_SHARE, _OUTRUN_SHARE_IF_LARGE)
        return bool(((sizes >= _LEAST_BLOB_CELLS) & (new_cells >= shares * sizes)).any())


def is_time_for_small_movers(waited: float) -> bool:
    """Say whether small moving objects need the network again, `waited` seconds after the last examined frame."""
    return waited + TIME_ROUNDING >= _SMALL_OBJECT_SECONDS


def unmasked_cells(areas: Areas, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Say for each cell of a grid over the picture whether it lies outside the masks that hide every class."""
    watched = np.ones(shape, np.uint8)
    for mask in areas.masks:
        if watched.size and not mask.classes:
            corners = (np.array(mask.points) * shape[::-1] - 0.5).round().astype(np.int32)
            cv2.fillPoly(watched, [corners], (0,))
    return watched > 0


def _thumbnail_and_cells(picture: YuvPicture) -> tuple[Pixels, Pixels]:
    """Return a small grey copy of the picture, and the mean of each cell in it."""
    grid = _grid_over(picture.size)
    thumbnail = picture.resized_plane(0, Size(_CELL * grid.width, _CELL * grid.height))
    return thumbnail, cast(Pixels, cv2.resize(thumbnail, grid, interpolation=cv2.INTER_AREA))


@functools.lru_cache(16)
def _grid_over(picture: Size) -> Size:
    return place(picture, _GRID, "fit").inner


def _is_crowd(solid: cv2.typing.MatLike) -> bool:
    """Say whether the changed cells lie in several separate places."""
    labels, _ = cv2.connectedComponents(cv2.dilate(solid, _OBJECT_REACH))
    return labels - 1 >= _CROWD_OBJECTS  # one label is the background's
