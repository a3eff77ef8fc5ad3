"""Records a run's health: how each camera, output, receiver and disk is doing, and what it has lost.

The log, the metrics, the closing summary and the web page all read from here.
"""

import math
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from typing import Literal, TypedDict

from lookonce_engines.core.text.keywords import logger_with_keywords

log = logger_with_keywords(__name__)

ComponentKind = Literal["camera", "stream", "output", "receiver", "disk", "engine"]

OK = "ok"
FAILING = "failing"
BEHIND = "behind"  # it works, but too slowly to take everything
UP = "up"  # a camera's word for OK

# Past this many changes in a minute, a component gets one line a minute that sums them up.
_CHANGES_LOGGED = 6
_LOG_WINDOW_SECONDS = 60.0
# The most different reasons in a minute that each get a line of their own, even past that many changes.
_REASONS_LOGGED = 10
# A component that was behind counts as working again after this long without a missed item.
_CATCH_UP_SECONDS = 5.0


class HealthReport(TypedDict):
    """Holds one component's health at one moment, as plain data for JSON and for other processes."""

    kind: ComponentKind
    name: str
    state: str
    reason: str | None
    failures: int
    lost: dict[str, int]


class Component:
    """Holds the health of one camera, output, receiver, disk or engine, and logs each change.

    Its health is its state, the reason for that state, and counts of what it has lost. Any thread may use it.
    """

    def __init__(
        self, kind: ComponentKind, name: str, state: str = OK, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.kind = kind
        self.name = name
        self.state = state
        self.reason: str | None = None
        self.changed_at = clock()
        self.failures = 0  # times that it stopped working
        self.last_failure: str | None = None  # the reason that it last had for FAILING
        self._lost: Counter[str] = Counter()
        self._clock = clock
        self._lock = threading.Lock()
        self._logged_at = deque([-math.inf] * _CHANGES_LOGGED, _CHANGES_LOGGED)
        self._unlogged_changes = 0
        self._recent_reasons: dict[str, float] = {}  # with when each was last given
        self._detail = ""
        self._fell_behind_at = -math.inf

    @property
    def is_working(self) -> bool:
        """Say whether the component has no problem now."""
        return self.state in (OK, UP)

    @property
    def lost(self) -> Counter[str]:
        """Return how many of each kind of thing were lost, such as `frames`, `results` or `events`."""
        with self._lock:
            return self._lost.copy()

    def fail(self, reason: str, state: str = FAILING) -> None:
        """Record a problem. Call it at every failure: only a new state or a new reason is logged."""
        reason = reason.rstrip(".")
        with self._lock:
            if (state, reason) == (self.state, self.reason):
                return
            if self.is_working:
                self.failures += 1
            if state == FAILING:
                self.last_failure = reason
            message = self._change(state, reason)
        self._log(message)

    def fall_behind(self, reason: str) -> None:
        """Record that the component was too slow to take an item. If it is failing already, that stays its state."""
        self._fell_behind_at = self._clock()
        if self.state != FAILING:
            self.fail(reason, BEHIND)

    def recover(self, state: str = OK, detail: str = "") -> None:
        """Record that the component works. Call it at every success. `detail` is added to the message in the log."""
        if self.state == state:  # the usual case takes no lock
            return
        if self.state == BEHIND and self._clock() - self._fell_behind_at < _CATCH_UP_SECONDS:
            return
        with self._lock:
            self._detail = detail
            message = self._change(state, None)
        self._log(message)

    def lose(self, what: str, count: int = 1) -> None:
        """Add `count` to the number of things of one kind, such as `frames`, that the component has lost for good."""
        if count:
            with self._lock:
                self._lost[what] += count

    def log_held_changes(self) -> None:
        """Log one line for the changes of state that came too fast to be logged, a minute after the previous line."""
        with self._lock:
            now = self._clock()
            if not self._unlogged_changes or now - self._logged_at[-1] < _LOG_WINDOW_SECONDS:
                return
            message = f"{self._describe()} It changed {self._unlogged_changes} times since the last message."
            self._unlogged_changes = 0
            self._logged_at.extend([now] * _CHANGES_LOGGED)
        self._log(message)

    def report(self) -> HealthReport:
        """Return the component's health as plain data."""
        with self._lock:
            return HealthReport(
                kind=self.kind,
                name=self.name,
                state=self.state,
                reason=self.reason,
                failures=self.failures,
                lost=dict(self._lost),
            )

    def _change(self, state: str, reason: str | None) -> str | None:
        """Set the state and its reason. Return the line to log, or None if too many have been logged lately."""
        self.state = state
        self.reason = reason
        self.changed_at = self._clock()
        is_a_new_reason = reason is not None and self._note_reason(reason)
        if self._unlogged_changes or self.changed_at - self._logged_at[0] < _LOG_WINDOW_SECONDS:
            self._unlogged_changes += 1
            return self._describe() if is_a_new_reason else None
        self._logged_at.append(self.changed_at)
        if self.changed_at - self._logged_at[0] < _LOG_WINDOW_SECONDS:
            return f"{self._describe()} It keeps changing, so further changes are summed up once a minute."
        return self._describe()

    def _note_reason(self, reason: str) -> bool:
        """Remember a failure's reason for a minute, and say whether it deserves a line in the log.

        It does if it was not given in the last minute, and only a few different reasons were.
        """
        oldest = self.changed_at - _LOG_WINDOW_SECONDS
        self._recent_reasons = {known: at for known, at in self._recent_reasons.items() if at > oldest}
        is_new = reason not in self._recent_reasons
        if is_new and len(self._recent_reasons) >= _REASONS_LOGGED:
            return False
        self._recent_reasons[reason] = self.changed_at
        return is_new

    def _describe(self) -> str:
        if self.state == OK:
            return f"{self.name} works again."
        explanation = self.reason or self._detail
        return f"{self.name} is {self.state}: {explanation}." if explanation else f"{self.name} is {self.state}."

    def _log(self, message: str | None) -> None:
        if message is None:
            return
        if self.is_working:
            log.info(message)
        elif self.state == FAILING and self.kind != "receiver":  # a receiver's events wait, so nothing is lost yet
            log.error(message)
        else:
            log.warning(message)


class Health:
    """Holds every component of a run, and says whether the run has delivered all that it was asked for."""

    def __init__(self) -> None:
        self._components: list[Component] = []
        self._lock = threading.Lock()
        self._first_problem: str | None = None
        self._problem_count = 0

    def add(self, component: Component) -> None:
        """Include a component in the run's reports."""
        with self._lock:
            self._components.append(component)

    def remove(self, component: Component) -> None:
        """Forget a component that has left the run."""
        with self._lock:
            self._components.remove(component)

    def note_problem(self, message: str) -> None:
        """Log and count a problem that happens once and belongs to no component, such as a damaged video file."""
        with self._lock:
            self._first_problem = self._first_problem or message
            self._problem_count += 1
        log.error(message)

    def reports(self) -> list[HealthReport]:
        """Return the health of every component."""
        return [component.report() for component in self._snapshot()]

    def log_held_changes(self) -> None:
        """Log, for each component, the changes that came too fast to be logged. Call it every few seconds."""
        for component in self._snapshot():
            component.log_held_changes()

    def shortfall(self) -> str | None:
        """Say in a sentence what the run failed to deliver, or return None if it is complete."""
        losses = [_describe_loss(component) for component in self._snapshot() if _has_lost_output(component)]
        count = self._problem_count + len(losses)
        if not count:
            return None
        first = self._first_problem or losses[0]
        return first if count == 1 else f"{first} {count - 1} more problems were logged."

    def _snapshot(self) -> list[Component]:
        with self._lock:
            return list(self._components)


def describe_counts(counts: Mapping[str, int]) -> str:
    """Put counts of lost things into words, as in `12 frames, 1 event`."""
    return ", ".join(f"{count} {what.removesuffix('s') if count == 1 else what}" for what, count in counts.items())


def reason_for(error: BaseException) -> str:
    """Return the system's own short words for an error, or else the error's type and text."""
    return getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"


def _has_lost_output(component: Component) -> bool:
    """Say whether the component has lost output that the user asked for, which makes the run incomplete.

    A camera's outage, a lost line of the log, and video that is thinned out under load do not count.
    """
    if component.kind == "camera":
        return False
    lost = component.lost
    if lost["results"] or lost["events"]:
        return True
    return bool(component.last_failure and any(lost[what] for what in ("frames", "snapshots", "reports")))


def _describe_loss(component: Component) -> str:
    cause = f": {component.last_failure}" if component.last_failure else ""
    return f"{component.name} lost {describe_counts(+component.lost)}{cause}."
