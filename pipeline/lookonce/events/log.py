"""One line of JSON for each event, added to what earlier runs wrote."""

import contextlib
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from lookonce.sinks.jsonl import STANDARD_OUTPUT
from lookonce.video.frames import Event
from lookonce_engines.errors import InputError

_TAIL_BYTES = 100_000
_OPENING = b'{"id": "'


class EventLog:
    def __init__(self, path: Path) -> None:
        self._path, self._tail = path, b""
        if path != STANDARD_OUTPUT and path.is_file():
            with path.open("rb") as file:
                if not _OPENING.startswith(file.read(len(_OPENING))):
                    raise InputError(f"{path} is not a log of events, so none are added to it. Choose another name.")
                file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
                self._tail = file.read()
        self._is_torn = bool(self._tail) and not self._tail.endswith(b"\n")

    def earlier(self) -> list[Event]:
        events = []
        for line in self._tail.splitlines():
            with contextlib.suppress(ValueError):  # the first is cut, and a kill may have cut others
                events += [json.loads(line)] if line.startswith(_OPENING) else []
        return events

    def add(self, events: Sequence[Event]) -> None:
        """The file is opened each time, so it can be rotated."""
        lines = "\n" * self._is_torn + "".join(f"{json.dumps(event)}\n" for event in events)
        if self._path == STANDARD_OUTPUT:
            sys.stdout.write(lines)
            sys.stdout.flush()
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a", encoding="ascii", newline="\n") as file:
            self._is_torn = True
            file.write(lines)
        self._is_torn = False
