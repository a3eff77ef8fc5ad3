"""Publishes events to everything that the settings name."""

import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence

import platformdirs

from lookonce.area_settings import Areas
from lookonce.config import RunSettings
from lookonce.events.board import Board
from lookonce.events.log import EventLog
from lookonce.events.outbox import Outbox, Receiver
from lookonce.events.webhook import Webhook
from lookonce.video.frames import Event

_LAST_SECONDS_OF_CAMERAS, _LAST_SECONDS_OF_FILES = 1.5, 30  # for sending, at the end of a run


class EventOutputs:
    def __init__(self, settings: RunSettings, cameras: Mapping[str, Areas], report: Callable[[str], None]) -> None:
        self._log, self._report = EventLog(settings.events) if settings.events else None, report
        self.board = Board(cameras, self._log.earlier() if self._log else ())
        self._last_seconds = _LAST_SECONDS_OF_CAMERAS if cameras else _LAST_SECONDS_OF_FILES
        self._failing: set[str] = set()
        receivers: list[Receiver] = [Webhook(settings.webhook)] if settings.webhook else []
        if settings.mqtt:
            from lookonce.events.mqtt import Mqtt

            receivers.append(Mqtt(settings.mqtt, self.board))
        self._outboxes: list[Outbox] = []
        try:
            for receiver in receivers:
                self._outboxes.append(Outbox(settings.queue or platformdirs.user_state_path("lookonce"), receiver))
        except BaseException:
            self.close()
            raise

    @property
    def waiting(self) -> dict[str, int]:
        return {outbox.name: len(outbox) for outbox in self._outboxes}

    def publish(self, events: Sequence[Event]) -> None:
        """The log comes last, so whatever is in it will be delivered."""
        self.board.note(events)
        for outbox in self._outboxes:
            self._write(outbox.name, outbox.add, events)
        if self._log:
            self._write("events", self._log.add, events)

    def close(self) -> None:
        outboxes, self._outboxes = self._outboxes, []
        for outbox in outboxes:
            outbox.finish_by(time.monotonic() + self._last_seconds)
        for outbox in outboxes:
            outbox.close()

    def _write(self, name: str, add: Callable[[Sequence[Event]], None], events: Sequence[Event]) -> None:
        try:
            add(events)
            self._failing.discard(name)
        except (OSError, sqlite3.Error) as error:
            if name not in self._failing:
                self._failing.add(name)
                self._report(f"--{name} is losing events: {getattr(error, 'strerror', error)}. It keeps trying.")
