"""Writes the `--events` log: one line of JSON for each event, added to what earlier runs wrote."""

import contextlib
import json
from collections import deque
from collections.abc import Iterable, Sequence
from pathlib import Path

from lookonce.events.event import Event
from lookonce.runtime.base.health import Component, reason_for
from lookonce.runtime.base.line_file import STANDARD_OUTPUT, LineFile, last_lines

EVENT_OPENING = b'{"id": "'
MAX_UNWRITTEN = 100_000


def parse_events(lines: Iterable[bytes]) -> list[Event]:
    """Return the events in these lines, passing over any line that a kill or a power cut has damaged."""
    events = []
    for line in lines:
        if line.startswith(EVENT_OPENING):
            with contextlib.suppress(ValueError):
                events.append(json.loads(line))
    return events


class EventLog:
    """Appends events to a file. While that fails they wait in memory, and are written when it works again."""

    def __init__(self, path: Path, name: str = "--events") -> None:
        self.health = Component("output", name)
        self._file = LineFile(path)
        self._unwritten: deque[str] = deque()

    def earlier(self) -> list[Event]:
        """Return the last few hundred events that the log file already holds, such as those of earlier runs."""
        return [] if self._file.path == STANDARD_OUTPUT else parse_events(last_lines(self._file.path))

    def add(self, events: Sequence[Event]) -> None:
        """Write the events, after any that are waiting."""
        self._unwritten.extend(f"{json.dumps(event)}\n" for event in events)
        self.flush()
        while len(self._unwritten) > MAX_UNWRITTEN:
            self._unwritten.popleft()
            self.health.lose("events")

    def flush(self) -> None:
        """Make the file if it is missing, and write the events that are waiting."""
        try:
            self._file.follow_path()
            while self._unwritten:
                self._file.write(self._unwritten[0])
                self._unwritten.popleft()
        except OSError as error:
            self.health.fail(reason_for(error))
        else:
            self.health.recover()

    def close(self) -> None:
        """Try once more to write the waiting events, count those that remain as lost, and close the file."""
        self.flush()
        self.health.lose("events", len(self._unwritten))
        self._unwritten.clear()
        with contextlib.suppress(OSError):
            self._file.close()
