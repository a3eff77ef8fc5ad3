"""Gathers the state of a run for the page, the metrics and the health check."""

import asyncio
import json
import math
import time
from typing import Any, NamedTuple

from lookonce.events.publisher import EventPublisher
from lookonce.events.summary import CameraSummary
from lookonce.history.writer import HistoryWriter
from lookonce.web.view import CameraConfig, View

_REUSE_SECONDS = 0.5


class Status(NamedTuple):
    """Holds the state of a run at one moment, as data and as the JSON text that `/status` answers."""

    data: dict[str, Any]
    text: str


class StatusCache:
    """Gives all viewers the same status for half a second, so that many cost no more than one."""

    def __init__(self, view: View, events: EventPublisher, history: HistoryWriter, config: CameraConfig) -> None:
        self._view = view
        self._events = events
        self._history = history
        self._config = config
        self._began_at = time.time()
        self._status = Status({}, "")
        self._gathered_at = -math.inf

    async def current(self) -> Status:
        """Return the status, and gather it anew on another thread if it is too old."""
        if time.monotonic() - self._gathered_at > _REUSE_SECONDS:
            self._status = await asyncio.to_thread(self._gather)
            self._gathered_at = time.monotonic()
        return self._status

    def _gather(self) -> Status:
        summaries = self._events.summary.cameras()
        sources = []
        for name, counts in self._view.sources().items():
            summary = summaries.get(name, CameraSummary())
            tallies = {"zones": summary.zones, "lines": summary.lines, "events": summary.events}
            sources.append({"name": name, **counts, **tallies, "rate": self._config.options_of(name).rate})
        data = {
            "at": time.time(),
            "sources": sources,
            "health": self._view.health(),
            "counts": self._events.summary.counts.rows(),
            "events": self._events.summary.recent(),
            "waiting": self._events.waiting,
            "since": self._began_at,  # when the counts began
            "videos": list(self._history.store.roots),
            "is_catching_up": self._history.is_catching_up,
            "config_problem": self._config.problem,
        }
        return Status(data, json.dumps(data))
