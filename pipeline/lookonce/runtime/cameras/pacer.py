"""Under --adaptive, sends each of a camera's frames either through the network or round it."""

from collections.abc import Callable

from lookonce.analytics.motion_gate import MotionGate
from lookonce.media.frames import Item, LiveFrame
from lookonce.runtime.cameras.scheduler import FrameScheduler
from lookonce.sources.cameras.camera import Camera

MAX_UNDER_WAY = 30  # frames of one camera; past that they are dropped, as when the caller's loop is slow
_MOTION_WEIGHT = 4  # turns for a camera with motion, against one for a still camera


class Pacer:
    """Asks the motion gate about each frame, and numbers the frames so that their results can be put in order."""

    def __init__(
        self,
        camera: Camera,
        scheduler: FrameScheduler[Item],
        bypass: Callable[[LiveFrame], object],
        frame_limit: int | None,
    ) -> None:
        self.gate = MotionGate(camera.settings, camera.settings.rate)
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
        """Send a frame on its way. None marks the end of a connection. Only the camera's thread may call this."""
        self._settle_scheduled_frame()
        has_enough = self._next_number == self._frame_limit
        if has_enough:
            self._camera.stopping.set()
        if frame is None:
            return
        if has_enough or self.under_way >= MAX_UNDER_WAY:
            frame.settled.set()
            return
        need = self.gate.need(frame)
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

    def _settle_scheduled_frame(self) -> None:
        """If the network had no time for the frame before, predict it. The gate then asks again with the next."""
        frame = self._scheduled
        self._scheduled = None
        if frame is None:
            return
        if self._scheduler.replace(self._camera, None):
            self._camera.counts.postponed += 1
            self._predict(frame)
        else:
            self.gate.examined(frame.time)

    def _predict(self, frame: LiveFrame) -> None:
        frame.measured = False
        self._camera.counts.predicted += 1
        self._bypass(frame)
