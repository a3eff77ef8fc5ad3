"""Under --adaptive, sends each of a camera's frames either through the network or round it."""

from collections.abc import Callable

from lookonce.analytics.gate import Gate
from lookonce.cameras.camera import Camera
from lookonce.flow.lanes import Lanes
from lookonce.video.frames import Item, LiveFrame

MAX_UNDER_WAY = 30  # frames of one camera; past that they are dropped, as when the caller's loop is slow
_ACTIVE_WEIGHT = 4


class Pacer:
    """Only the camera's thread calls `offer`."""

    def __init__(
        self, camera: Camera, gate: Gate, lanes: Lanes[Item], bypass: Callable[[LiveFrame], object], most: int | None
    ) -> None:
        self._camera, self._gate, self._lanes, self._bypass, self._most = camera, gate, lanes, bypass, most
        self._in_lane: LiveFrame | None = None
        self._turn = self.released = 0

    @property
    def under_way(self) -> int:
        return self._turn - self.released

    def offer(self, frame: LiveFrame | None) -> None:
        self._settle_the_last()
        if self._turn == self._most:
            self._camera.stopping.set()
        if frame is None:
            return
        if self._turn == self._most or self.under_way >= MAX_UNDER_WAY:
            frame.settled.set()
            return
        frame.turn, self._turn = self._turn, self._turn + 1
        if (need := self._gate.need(frame)) == "none":
            self._predict(frame)
        else:
            self._in_lane = frame
            self._lanes.replace(self._camera, frame, _ACTIVE_WEIGHT if need == "motion" else 1)

    def _settle_the_last(self) -> None:
        """If the network had no time for it, the gate will ask again with the next frame."""
        frame, self._in_lane = self._in_lane, None
        if frame and self._lanes.replace(self._camera, None):
            self._camera.counts["postponed"] += 1
            self._predict(frame)
        elif frame:
            self._gate.examined(frame.time)

    def _predict(self, frame: LiveFrame) -> None:
        frame.measured = False
        self._camera.counts["predicted"] += 1
        self._bypass(frame)
