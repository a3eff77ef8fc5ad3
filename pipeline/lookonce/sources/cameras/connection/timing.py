"""A camera's time, which goes on through reconnections and jumps, and how far its reader has fallen behind."""

_USUAL_GAP = 1 / 25
_LEAST_GAP = 0.001
_JUMP = 1.0  # seconds by which timestamps may outrun the arrivals
_MAX_BACKLOG, _MAX_BACKLOG_WHILE_GAINING = 1.0, 3.0  # seconds
_WAITED = 0.003  # a read that took this long found nothing waiting


class LiveClock:
    """Follows the timestamps while they make sense, and the arrivals when they do not."""

    def __init__(self) -> None:
        self.time = 0.0
        self.gap = _USUAL_GAP  # between frames, smoothed
        self.offset: float | None = None  # add it to a timestamp of any stream of this connection
        self._arrival: float | None = None

    def reconnect(self) -> None:
        self.offset = None

    def time_of(self, stamp: float | None, arrival: float) -> float:
        """For packets in decoding order. Both arguments are in seconds."""
        passed = 0.0 if self._arrival is None else max(arrival - self._arrival, _LEAST_GAP)
        step = passed
        if stamp is not None and self.offset is not None:
            stated = stamp + self.offset - self.time
            if 0 < stated < passed + _JUMP:
                step = stated
        if stamp is not None:
            self.offset = self.time + step - stamp
        if 0 < step < _JUMP:
            self.gap += (step - self.gap) / 8
        self.time, self._arrival = self.time + step, arrival
        return self.time


class Backlog:
    """The seconds of video that wait to be read: the work on packets, less the time that they stand for.

    No clocks are compared, so a camera whose clock drifts, or that overstates its rate, never seems late.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self._gaining = 1.0  # the share of recent packets that took well under their time

    @property
    def is_hopeless(self) -> bool:
        """After a mere hiccup, decoding catches up by itself and no frame is lost."""
        return self.seconds > (_MAX_BACKLOG_WHILE_GAINING if self._gaining > 0.5 else _MAX_BACKLOG)

    @property
    def is_cleared(self) -> bool:
        return self.seconds < _MAX_BACKLOG / 2

    def update(self, worked: float, waited: float, lasted: float | None) -> None:
        """Without timestamps, only a read that had to wait shows that nothing is left."""
        if lasted is None:
            lasted = self.seconds + worked if waited > _WAITED else 0
        self.seconds = max(0.0, self.seconds + worked - lasted)
        self._gaining += ((worked < lasted / 2) - self._gaining) / 8
