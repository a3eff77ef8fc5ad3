"""Finds events in a file that may be a history or a log, for the commands that take either."""

import bisect
import contextlib
import functools
import json
import logging
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

from lookonce.events.event import Event
from lookonce.events.periods import WatchedPeriod, periods_beside
from lookonce.history.database import is_sqlite
from lookonce.history.filters import EVENT_TYPES, EventFilter
from lookonce.history.logs import fault_of, parse_event, parse_period, text_lines
from lookonce.history.reader import HistoryReader, Hit, drop_clip
from lookonce.history.videos.description import ON_A_NODE, Role, StoredFile
from lookonce.history.videos.store import LocalVideos
from lookonce.runtime.base.health import reason_for
from lookonce.settings.times import time_in_name
from lookonce.sinks.recording.ledger import VideoLedger
from lookonce_engines.core.errors import InputError

log = logging.getLogger(__name__)

_LINES_WITHOUT_AN_EVENT = 1000  # at a file's start, after which it is taken for another kind of file


def find_events(path: Path, wanted: EventFilter, recordings: Path | None = None) -> Iterator[Hit]:
    """Yield the events of a history or a log that match, oldest first. Raise `InputError` for any other file.

    A history's alerts come only if their type is asked for, since each repeats an event. A log does not know the
    continuous recording, so its events get their place in that from the folder `recordings`, if one is given.
    """
    with _explaining_errors(path):
        if is_history(path):
            hits = _in_history(path, wanted)
        elif recordings:
            hits = map(_SegmentFinder(recordings).located, _in_log(path, wanted))
        else:
            hits = _in_log(path, wanted)
        is_a_file = functools.lru_cache(os.path.isfile)
        for hit in hits:
            if "recording" not in hit and "time" in hit and is_a_file(hit["source"]):  # a video is its own recording
                hit["recording"] = hit["source"]
                hit["recording_position"] = hit["time"]
            yield hit


def scan_events(path: Path, wanted: EventFilter) -> Iterator[Event]:
    """Yield all kinds of events of the wanted sources in the order of storing, for summing up in little memory.

    The events of each visit that reaches into the wanted time are included, and others outside that time may be. An
    event that a log repeats comes twice.
    """
    with _explaining_errors(path):
        if is_history(path):
            with HistoryReader(path) as reader:
                yield from filter(None, map(parse_event, reader.bodies_around(wanted)))
        else:
            is_wanted = functools.cache(wanted.allows_source)
            yield from (event for event, _ in _logged_events(path, warns=True) if is_wanted(event["source"]))


def scan_periods(path: Path, wanted: EventFilter) -> Iterator[WatchedPeriod]:
    """Yield the watched periods of the wanted sources, from a history or from the file beside a log."""
    with _explaining_errors(path), contextlib.ExitStack() as stack:
        lines: Iterable[str] = ()
        if is_history(path):
            lines = stack.enter_context(HistoryReader(path)).period_bodies(wanted)
        elif periods_beside(path).is_file():
            lines = text_lines(periods_beside(path))
        yield from (period for period in map(parse_period, lines) if period and wanted.allows_source(period.source))


def is_history(path: Path) -> bool:
    """Say whether the file is to be read as a history, and not as a log."""
    return path.is_file() and is_sqlite(path)


@contextlib.contextmanager
def _explaining_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except (OSError, EOFError, zlib.error, sqlite3.Error) as error:
        raise InputError(f"{path} cannot be read: {reason_for(error)}.") from None


def _in_history(path: Path, wanted: EventFilter) -> Iterator[Hit]:
    wanted = replace(wanted, types=wanted.types or [kind for kind in EVENT_TYPES if kind != "alert"])
    with HistoryReader(path) as reader:
        has_gone = functools.lru_cache(functools.partial(_has_gone, reader))
        for hit in reader.events(wanted):
            if "clip" in hit and has_gone("clips", hit["clip"]):
                drop_clip(hit)
            if "recording" in hit and has_gone("record", hit["recording"]):
                del hit["recording"], hit["recording_position"]
            yield hit


def _has_gone(reader: HistoryReader, role: Role, path: str) -> bool:
    """Say whether a video on this machine was deleted since a run last looked."""
    video = reader.videos.named(StoredFile.parse(role, path))
    if video is None or video.root.startswith(ON_A_NODE):
        return False
    return Path(video.root).is_dir() and not Path(video.root, path).exists()


def _in_log(path: Path, wanted: EventFilter) -> Iterator[Hit]:
    """Yield a log's events that match, each once. They are held as text until sorted, which takes far less memory."""
    found: dict[str, tuple[float, str]] = {}
    for event, line in _logged_events(path):
        if wanted.matches(event):
            found.setdefault(event["id"], (event["at"], line.strip("\0")))
    for _, line in sorted(found.values(), key=lambda entry: entry[0]):
        yield cast(Hit, json.loads(line))


def _logged_events(path: Path, warns: bool = False) -> Iterator[tuple[Event, str]]:
    """Yield each event of a log with its line. Raise `InputError` if the file has only other lines.

    With `warns`, damaged lines among the events get a warning, since a total would not show that they are missing.
    """
    has_events = False
    other_lines = 0
    first_other = ""
    for line in text_lines(path):
        if event := parse_event(line):
            has_events = True
            yield event, line
        elif line.strip("\0\n "):
            other_lines += 1
            first_other = first_other or line
            if not has_events and other_lines > _LINES_WITHOUT_AN_EVENT:
                break
    if other_lines and not has_events:
        advice = fault_of(first_other) or " Give the file of --history or --events."
        raise InputError(f"{path} is neither a history nor a log of events.{advice}")
    if other_lines and warns:
        log.warning(f"Lines of {path} that are cut off or hold no event are left out: {other_lines:,}.")


class _SegmentFinder:
    """Finds the segment that shows an event by the times in the files' names, without a history."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root} is not a folder. Give the folder of --record.")
        store = LocalVideos({"record": root}, VideoLedger(None))
        self._describe = functools.lru_cache(lambda file: store.describe([file]))
        self._segments: dict[str, list[tuple[float, StoredFile]]] = {}  # by source, with their times, oldest first
        for folder in store.folders("record"):
            files = [StoredFile("record", folder, name) for name in store.names("record", folder)]
            dated = sorted((time_in_name(file.name) or 0, file) for file in files)
            sources = (video.source for _, file in dated for video in self._describe(file) if video.source)
            self._segments[next(sources, folder)] = dated

    def located(self, hit: Hit) -> Hit:
        """Add the hit's place in the recording, if a segment shows it."""
        segments = self._segments.get(hit["source"], [])
        after = bisect.bisect(segments, hit["at"] + 1, key=lambda segment: segment[0])  # names have whole seconds
        for index in reversed(range(after)):
            for video in self._describe(segments[index][1]):  # none for a clip in the same folder
                if video.shows(hit):
                    hit["recording"] = str(video.file)
                    hit["recording_position"] = video.position_of(hit)
                if video.position_of(hit) >= 0:
                    return hit
        return hit
