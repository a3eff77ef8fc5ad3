"""Publishes events to everything that the settings name."""

import hashlib
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

from lookonce.events.delivery import Delivery, receiver_digest
from lookonce.events.event import Event, alerts_among, is_internal, public_events
from lookonce.events.log import EventLog
from lookonce.events.periods import PeriodLog
from lookonce.events.receivers import RECEIVERS
from lookonce.events.receivers.base import Receiver
from lookonce.events.summary import EventSummary
from lookonce.events.visits import JOURNALLED_TYPES, OPENING_TYPES, OpenVisits, VisitJournal
from lookonce.runtime.base.health import Health
from lookonce.runtime.base.line_file import STANDARD_OUTPUT
from lookonce.settings.areas import Areas
from lookonce.settings.output_paths import state_folder
from lookonce.settings.schema import RunSettings

# How long the end of a run goes on sending. Whoever stops cameras expects a quick end, and the next run sends the rest.
_LAST_SECONDS_OF_CAMERAS = 1.5
_LAST_SECONDS_OF_FILES = 30


class EventKeeper(Protocol):
    """Keeps events for later searches, as the history does."""

    path: Path

    def add(self, events: Sequence[Event]) -> None:
        """Accept events of any type, without waiting."""


class EventPublisher:
    """Gives events to the running counts, the receivers' queues and the logs. A failure of one spares the others."""

    def __init__(
        self, settings: RunSettings, cameras: Mapping[str, Areas], health: Health, history: EventKeeper | None = None
    ) -> None:
        self._history = history
        self._log = EventLog(settings.events) if settings.events else None
        self._periods = PeriodLog(settings.events) if settings.events and settings.events != STANDARD_OUTPUT else None
        self.summary = EventSummary(self._log.earlier() if self._log else ())
        self.summary.set_cameras(cameras)
        self._last_seconds = _LAST_SECONDS_OF_CAMERAS if cameras else _LAST_SECONDS_OF_FILES
        self._alert_log = EventLog(settings.alert_log, "--alert-log") if settings.alert_log else None
        receivers = [kind(settings, self.summary) for kind in RECEIVERS if getattr(settings, kind.setting)]
        self._deliveries = [Delivery(state_folder(settings), receiver) for receiver in receivers]
        self._visits = OpenVisits()
        self._journal: VisitJournal | None = None
        if cameras and (settings.events or receivers or history):
            self._journal = VisitJournal(_journal_path(settings, receivers, history), self._visits)
        for part in (*self._logs, self._journal, *self._deliveries, *(each.queue for each in self._deliveries)):
            if part is not None:
                health.add(part.health)

    @property
    def waiting(self) -> dict[str, int]:
        """Return how many events wait for each receiver."""
        return {delivery.name: len(delivery.queue) for delivery in self._deliveries}

    @property
    def _logs(self) -> list[EventLog]:
        return [log for log in (self._log, self._alert_log) if log]

    def publish(self, events: Sequence[Event]) -> None:
        """Give events to the running counts, the receivers and the logs.

        The journal of who is in which zone gets an `enter` before it is sent, and a `leave` after. So a kill can cause
        a `leave` to be repeated, but never to be lost.
        """
        self._visits.add(events)
        changes = [event for event in events if event["type"] in JOURNALLED_TYPES]
        entries = [event for event in changes if event["type"] in OPENING_TYPES]
        if self._journal:
            self._journal.write(entries)
        self._send(events)
        if self._journal and changes != entries:
            self._journal.write(changes)  # with the entries again, since one may follow a leave of the same object

    def end_visits(self, source: str, reason: str) -> None:
        """Publish a `leave`, with this reason, for every object in a camera's zones, when the camera's run cannot."""
        self.publish(self._visits.leave_events(time.time(), reason, source))

    def maintain(self) -> None:
        """Retry failed writes to the logs, and publish a `leave` for each object that a killed run left in a zone."""
        for log in self._logs:
            log.flush()
        if self._journal and (owed := self._journal.maintain()):
            self._send(owed)
            self._journal.maintain()

    def close(self) -> None:
        """Try for a short time to deliver the events that still wait, and then close the queues and the logs."""
        for delivery in self._deliveries:
            delivery.finish_by(time.monotonic() + self._last_seconds)
        for delivery in self._deliveries:
            delivery.close()
        if self._journal:
            self._journal.close()
        for log in self._logs:
            log.close()

    def _send(self, events: Sequence[Event]) -> None:
        """Give events to each output. The logs and the history come last, so what they have will be delivered."""
        self.summary.add(events)
        for delivery in self._deliveries:
            delivery.add([event for event in events if not is_internal(event)])
        if self._log:
            self._log.add(public_events(events))
        if self._periods:
            self._periods.add(events)
        if self._alert_log:
            self._alert_log.add(alerts_among(events))
        if self._history:
            self._history.add(events)


def _journal_path(settings: RunSettings, receivers: Sequence[Receiver], history: EventKeeper | None) -> Path:
    """Return the path of the file that records who is in which zone, for the next run to read after a kill.

    Its name is a hash of the event log and the receivers, since those who got an `enter` are owed its `leave`.
    """
    outputs = [receiver_digest(receiver) for receiver in receivers]
    if settings.events == STANDARD_OUTPUT:
        outputs.append(f"standard output in {Path.cwd()}")
    elif settings.events:
        outputs.append(os.path.realpath(settings.events))
    if history and not outputs:
        outputs.append(os.path.realpath(history.path))
    return state_folder(settings) / f"visits-{hashlib.sha256(repr(outputs).encode()).hexdigest()[:16]}.jsonl"
