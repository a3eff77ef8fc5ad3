"""Keeps a camera's clock running through reconnections and jumps, and measures how far its reader is behind."""

from lookonce.sources.files.clock import LEAST_GAP, USUAL_GAP

_JUMP = 1.0  # seconds by which timestamps may outrun the arrivals
_DRIFT = 0.02  # the most by which a camera's clock is taken to run slow
_MAX_BACKLOG = 1.0  # seconds
_MAX_BACKLOG_WHILE_GAINING = 3.0
_WAITED = 0.003  # seconds; a read that took this long found nothing waiting
_SMOOTHING = 8  # packets over which an average is taken


class LiveClock:
    """Gives a camera's packets their times: by their timestamps while those make sense, and else by their arrival."""

    def __init__(self, zero_at: float | None = None) -> None:
        """Make a clock that reads 0 at the first packet, or at the moment `zero_at` on the clock of the arrivals."""
        self.time = 0.0
        self.gap = USUAL_GAP  # between frames, smoothed
        self.offset: float | None = None  # add it to a timestamp of any stream of this connection
        self.lag = zero_at or 0.0  # add it to a time to get when such a packet arrives, if nothing delays it
        self._arrival = zero_at

    def reconnect(self) -> None:
        """Note a new connection, whose timestamps have nothing to do with the last one's."""
        self.offset = None

    def time_of(self, stamp: float | None, arrival: float) -> float:
        """Return the time of the next packet in decoding order. Both arguments are in seconds."""
        passed = 0.0 if self._arrival is None else max(arrival - self._arrival, LEAST_GAP)
        step = passed
        if stamp is not None and self.offset is not None:
            stated = stamp + self.offset - self.time
            if 0 < stated < passed + _JUMP:
                step = stated
        lag = arrival - self.time - step
        self.lag = lag if self.offset is None else min(lag, self.lag + _DRIFT * step)
        if stamp is not None:
            self.offset = self.time + step - stamp
        if 0 < step < _JUMP:
            self.gap += (step - self.gap) / _SMOOTHING
        self.time += step
        self._arrival = arrival
        return self.time


class Backlog:
    """Estimates how many seconds of video wait unread: the time spent on packets, less the video's time in them.

    No clocks are compared, so a camera whose clock drifts, or that overstates its rate, never seems late.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self._gaining = 1.0  # the share of recent packets that took well under their time

    @property
    def is_hopeless(self) -> bool:
        """Say whether frames must be skipped. After a mere hiccup, decoding catches up by itself and loses none."""
        return self.seconds > (_MAX_BACKLOG_WHILE_GAINING if self._gaining > 0.5 else _MAX_BACKLOG)

    @property
    def is_cleared(self) -> bool:
        """Say whether decoding may start again."""
        return self.seconds < _MAX_BACKLOG / 2

    def update(self, worked: float, waited: float, lasted: float | None) -> None:
        """Account for one packet, by the seconds spent on it, those spent waiting for it, and those of video in it.

        `lasted` is None without timestamps. Then only a read that had to wait shows that nothing is left.
        """
        if lasted is None:
            lasted = self.seconds + worked if waited > _WAITED else 0
        self.seconds = max(0.0, self.seconds + worked - lasted)
        gain = 1.0 if worked < lasted / 2 else 0.0
        self._gaining += (gain - self._gaining) / _SMOOTHING
