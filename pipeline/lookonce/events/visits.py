"""Remembers who is in which zone, so that every `enter` gets its `leave` even if the run is killed."""

import contextlib
import json
import os
import time
import uuid
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from lookonce.events.claims import Claim, claim_abandoned, claim_free
from lookonce.events.event import Event, new_event
from lookonce.events.log import parse_events
from lookonce.runtime.base.health import Component, reason_for
from lookonce.runtime.base.line_file import LineFile
from lookonce_engines.core.files import write_atomically

OPENING_TYPES = ("enter", "move")
CLOSING_TYPES = ("leave", "settle")
JOURNALLED_TYPES = (*OPENING_TYPES, *CLOSING_TYPES, "count")
_INTERRUPTED = "the run was interrupted"  # the `reason` of each `leave` that a killed run owes
_SPARE_LINES = 1000  # of ended visits, before the journal is written afresh


class OpenVisits:
    """Holds each zone's count, and the `enter` event of each object in it that has not yet had its `leave`."""

    def __init__(self) -> None:
        self._by_source: dict[str, dict[tuple[str, int], Event]] = {}
        self._inside: dict[tuple[str, str], int] = {}  # by source and zone, with the still objects; none is 0

    def __len__(self) -> int:
        return sum(map(len, self._by_source.values()))

    @property
    def entries(self) -> list[Event]:
        """Return the `enter` or `move` event that opened each visit that has not ended."""
        return [event for visits in self._by_source.values() for event in visits.values()]

    @property
    def counts(self) -> list[Event]:
        """Return a `count` event for each zone that is not empty."""
        return [new_event("count", source, zone=zone, inside=inside) for (source, zone), inside in self._inside.items()]

    def add(self, events: Iterable[Event]) -> None:
        """Open a visit for each `enter` or `move` event, and close one for each `leave` or `settle`.

        `settle` means that the object has come to rest and is saved with the camera's scene, which outlasts a kill. So
        its visit need not be held here until it moves again.
        """
        for event in events:
            if event["type"] in JOURNALLED_TYPES:
                self._note_count(event)
            if event["type"] in OPENING_TYPES:
                self._by_source.setdefault(event["source"], {}).setdefault((event["zone"], event["track"]), event)
            elif event["type"] in CLOSING_TYPES and (visits := self._by_source.get(event["source"])):
                visits.pop((event["zone"], event["track"]), None)
                if not visits:
                    del self._by_source[event["source"]]

    def leave_events(self, at: float, reason: str, source: str | None = None) -> list[Event]:
        """Make a `leave` event at Unix time `at` for each object in a zone of `source`, or of all sources if None."""
        entries = self.entries if source is None else list(self._by_source.get(source, {}).values())
        visitors = Counter((entry["source"], entry["zone"]) for entry in entries)
        inside = visitors | Counter(self._inside)  # the greater of the two
        leaves = []
        for entry in entries:
            inside[entry["source"], entry["zone"]] -= 1
            leaves.append(_leave_for(entry, at, inside[entry["source"], entry["zone"]], reason))
        return leaves

    def _note_count(self, event: Event) -> None:
        area = (event["source"], event["zone"])
        if event["inside"]:
            self._inside[area] = event["inside"]
        else:
            self._inside.pop(area, None)


def _leave_for(entry: Event, at: float, inside: int, reason: str) -> Event:
    """Make the `leave` event that matches an `enter`. `inside` is the number of objects that remain in the zone.

    Its id is derived from the entry's, so a receiver that gets it twice can tell.
    """
    seconds = round(max(0, at - entry["at"]), 3)
    return {
        "id": uuid.uuid5(uuid.NAMESPACE_OID, entry["id"]).hex,
        "type": "leave",
        "source": entry["source"],
        "at": round(entry["at"] + seconds, 3),
        "time": round(entry["time"] + seconds, 6),
        "zone": entry["zone"],
        "inside": inside,
        "seconds": seconds,
        "track": entry["track"],
        "label": entry["label"],
        "score": entry["score"],
        "box": entry["box"],
        "size": entry.get("size", 0),
        "moved": entry.get("moved", False),
        "reason": reason,
    }


class VisitJournal:
    """Records who is in which zone, in a file of `enter` and `leave` events that a clean end of the run removes.

    The file's modification time says when the run was last alive.
    """

    def __init__(self, path: Path, visits: OpenVisits) -> None:
        """Prepare to record `visits` at `path`, or in a numbered file beside it if another run is using that one."""
        self.health = Component("disk", "The journal of open visits")
        self._visits = visits
        self._first_path = path
        self._claim: Claim | None = None
        self._file: LineFile | None = None  # None while the file is not in step with the memory
        self._lines = 0

    def write(self, events: Sequence[Event]) -> None:
        """Append events of the `JOURNALLED_TYPES` to the file. They must have been added to `OpenVisits` already."""
        if not (events and self._file):
            return
        try:
            self._file.write("".join(f"{json.dumps(event)}\n" for event in events))
            self._lines += len(events)
        except OSError as error:
            self._fail(error)

    def maintain(self) -> list[Event]:
        """Update the file and its time. Return a `leave` for each object that a killed run has left in a zone.

        The caller must publish them. Until the next call they stay on disk, in case this run is killed too.
        """
        try:
            if self._claim and not self._claim.is_intact:
                self._release()
            if self._claim is None:
                self._claim = claim_free(self._first_path)
                owed = _owed_by(self._claim.path)
                for abandoned in claim_abandoned(self._first_path, [self._claim.path]):
                    owed += _owed_by(abandoned.path)
                    abandoned.path.unlink()
                if owed:
                    return owed
            path = self._claim.path
            if self._file is None or self._lines > 2 * len(self._visits) + _SPARE_LINES or not path.exists():
                self._rewrite(path)
            os.utime(path)
        except OSError as error:
            self._fail(error)
        return []

    def close(self) -> None:
        """Close the journal, and remove its file unless objects are still in zones, as after an aborted run."""
        if self._claim and not self._visits:
            with contextlib.suppress(OSError):
                self._claim.path.unlink()
        self._release()

    def _rewrite(self, path: Path) -> None:
        self._close_file()
        events = [*self._visits.entries, *self._visits.counts]  # the entries' own counts are outdated
        write_atomically(path, "".join(f"{json.dumps(event)}\n" for event in events).encode())
        self._file = LineFile(path)
        self._lines = len(events)
        self.health.recover()

    def _fail(self, error: OSError) -> None:
        self.health.fail(reason_for(error))
        self._close_file()

    def _close_file(self) -> None:
        if self._file:
            with contextlib.suppress(OSError):
                self._file.close()
        self._file = None

    def _release(self) -> None:
        self._close_file()
        if self._claim:
            self._claim.release()
        self._claim = None


def _owed_by(path: Path) -> list[Event]:
    if not path.exists():
        return []
    visits = OpenVisits()
    for event in parse_events(path.read_bytes().splitlines()):
        with contextlib.suppress(KeyError):
            visits.add([event])
    return visits.leave_events(min(path.stat().st_mtime, time.time()), _INTERRUPTED)
