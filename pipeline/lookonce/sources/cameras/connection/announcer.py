"""Turns a camera's changes of state into `camera_up` and `camera_down` events, with fewer of them while it flaps."""

import math
import time
from collections import deque
from collections.abc import Callable

_OUTAGES_ANNOUNCED_AT_ONCE = 2  # in a window
_WINDOW_SECONDS = 60.0
_HOLD_SECONDS = 20.0  # how long a further outage must last to be announced


class Announcer:
    """Delays the `camera_down` of a camera that keeps going down, and drops it if the camera is soon back.

    A `camera_up` is never delayed, since zones are not watched while the camera counts as down.
    """

    def __init__(self, announce: Callable[[str | None], object], clock: Callable[[], float] = time.monotonic) -> None:
        """Take `announce`, which gets the reason when the camera goes down, and None when it comes up."""
        self._announce = announce
        self._clock = clock
        self._is_up = False
        self._announced_state: str | None = None
        self._outages_began = deque([-math.inf] * _OUTAGES_ANNOUNCED_AT_ONCE, _OUTAGES_ANNOUNCED_AT_ONCE)
        self._held_until = -math.inf
        self._outage: tuple[str, str] | None = None  # the state and the reason

    def up(self) -> None:
        """Note that the camera gives pictures."""
        self._is_up = True
        self._outage = None
        self._tell("up", None)

    def down(self, state: str, reason: str) -> None:
        """Note a failed connection. `state` is `down` or `refused`."""
        if self._is_up:
            self._is_up = False
            now = self._clock()
            is_flapping = now - self._outages_began[0] < _WINDOW_SECONDS
            self._held_until = now + _HOLD_SECONDS if is_flapping else now
            self._outages_began.append(now)
        self._outage = (state, reason)
        self.poll()

    def poll(self) -> None:
        """Announce an outage that has lasted long enough. Call it often while the camera is down."""
        if self._outage and self._clock() >= self._held_until:
            self.flush()

    def flush(self) -> None:
        """Announce a delayed outage now, so that the camera's last event matches its state."""
        outage = self._outage
        self._outage = None
        if outage:
            self._tell(*outage)

    def _tell(self, state: str, reason: str | None) -> None:
        if state != self._announced_state:
            self._announced_state = state
            self._announce(reason)
