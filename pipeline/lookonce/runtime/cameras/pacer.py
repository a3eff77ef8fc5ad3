"""Under --adaptive, sends each of a camera's frames either to the network or straight to the tracker."""

from collections.abc import Callable

from lookonce.analytics.motion_gate import MotionGate
from lookonce.media.frames import Item, LiveFrame
from lookonce.media.holding.policy import Difference
from lookonce.media.yuv import YuvPicture
from lookonce.runtime.cameras.scheduler import FrameScheduler
from lookonce.sources.cameras.camera import Camera
from lookonce_engines.core.geometry import Pixels

MAX_UNDER_WAY = 30  # frames of one camera; past that they are dropped, as when the caller's loop is slow
_MOTION_WEIGHT = 4  # turns for a camera with motion, against one for a still camera
_PATIENCE_SECONDS = 0.5  # how long a frame may wait for the network while only held frames follow it


class Pacer:
    """Asks the motion gate about each frame, and numbers the frames so that their results can be put in order.

    It is also the camera's `SceneWatch`. It passes those calls on to the motion gate, which is replaced whenever the
    camera's areas change.
    """

    def __init__(
        self,
        camera: Camera,
        scheduler: FrameScheduler[Item],
        bypass: Callable[[LiveFrame], object],
        frame_limit: int | None,
    ) -> None:
        self._settings = camera.settings  # those that the gate was made for
        self._gate = MotionGate(camera.settings, camera.settings.rate)
        self._camera = camera
        self._scheduler = scheduler
        self._bypass = bypass
        self._frame_limit = frame_limit
        self._scheduled: LiveFrame | None = None
        self._next_number = 0
        self._released = 0

    @property
    def under_way(self) -> int:
        """Return how many frames have a number and have not yet reached the caller."""
        return self._next_number - self._released

    def offer(self, frame: LiveFrame | None) -> None:
        """Give a frame to the scheduler if it needs the network, and otherwise to the tracker.

        None marks the end of a connection. Call this from one thread at a time.
        """
        has_new_areas = self._camera.settings is not self._settings
        if has_new_areas or not self._may_wait_behind(frame):
            self._settle_scheduled_frame()
        if has_new_areas:
            self._settings = self._camera.settings
            self._gate = MotionGate(self._settings, self._settings.rate)
        has_enough = self._next_number == self._frame_limit
        if has_enough:
            self._camera.stopping.set()
        if frame is None:
            self._gate.note_break()
            return
        if has_enough or self.under_way >= MAX_UNDER_WAY:
            frame.settled.set()
            return
        need = self._gate.need(frame)
        frame.turn = self._next_number
        self._next_number += 1
        if need == "none":
            self._predict(frame)
        else:
            self._scheduled = frame
            self._scheduler.replace(self._camera, frame, _MOTION_WEIGHT if need == "motion" else 1)

    def release(self) -> None:
        """Note that a frame has reached the caller."""
        self._released += 1

    def note_result(self, frame: LiveFrame) -> None:
        """Tell the motion gate that a frame has been analysed. Any thread may call this."""
        self._gate.note_result(frame)

    @property
    def changes(self) -> int:
        """Return the gate's count of the frames in which something has changed."""
        return self._gate.changes

    def is_quiet(self, seconds_ahead: float) -> bool:
        """Say whether the scene will still be quiet so many seconds after the latest frame, if nothing changes."""
        return self._gate.is_quiet(seconds_ahead)

    def check_keyframe(self, picture: YuvPicture) -> Difference:
        """Say how much a keyframe differs from the last examined frame."""
        return self._gate.check_keyframe(picture)

    def check_residual(self, changes: Pixels) -> bool:
        """Say whether an undecoded packet changes anything but a printed clock or a masked area."""
        return self._gate.check_residual(changes)

    def _may_wait_behind(self, frame: LiveFrame | None) -> bool:
        """Say whether the scheduled frame stays, because this newer one is undecoded and cannot replace it."""
        scheduled = self._scheduled
        return bool(scheduled and frame and frame.is_held and frame.time - scheduled.time < _PATIENCE_SECONDS)

    def _settle_scheduled_frame(self) -> None:
        """Finish with the frame that was scheduled last.

        If the network has not taken it, its boxes are predicted instead, and the gate asks again with the next frame.
        """
        frame = self._scheduled
        self._scheduled = None
        if frame is None:
            return
        if self._scheduler.replace(self._camera, None):
            self._camera.counts.postponed += 1
            self._predict(frame)
        else:
            self._gate.examined(frame.time)

    def _predict(self, frame: LiveFrame) -> None:
        frame.measured = False
        self._camera.counts.predicted += 1
        if frame.is_held:
            self._camera.counts.held += 1
        self._bypass(frame)
