"""Gives each source's frames to a recorder of clips, and hands their events back with the paths of their files."""

import math
import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing

from typing_extensions import override

from lookonce.events.event import Event, is_internal
from lookonce.media.frames import Frame, LiveFrame, Notice, OutputItem
from lookonce.media.source import Source
from lookonce.runtime.base.health import BEHIND
from lookonce.settings.names import for_a_file
from lookonce.sinks.base import Sink
from lookonce.sinks.recording.clips import ClipRecorder, ClipSettings, next_frame_due

_LONGEST_FOLDER_NAME = 50
_MAX_WAIT_SECONDS = 10.0  # for which a camera's events wait for their files


class ClipSink(Sink[OutputItem]):
    """Writes clips and snapshots. The thread that publishes events calls `wait_for_files` and then `take_events`."""

    def __init__(self, settings: ClipSettings) -> None:
        super().__init__("--clips")
        self._settings = settings
        self._recorders: dict[Source, ClipRecorder] = {}
        self._frames_due: dict[Source, float] = {}  # used only by `wants`, on the dispatcher's thread
        self._changed = threading.Condition()  # it guards the rest
        self._finished: dict[str, Sequence[Event]] = {}  # each item's events, by `_key_of`
        self._overdue: set[str] = set()  # the keys of events that were taken before they were finished
        self._has_ended = False

    @override
    def wants(self, item: OutputItem) -> bool:
        """Say whether the item ends a source's frames, or is a frame that a clip would show. Most frames are not."""
        if isinstance(item, Notice) and item.is_a_break:
            self._frames_due.pop(item.source, None)
            return True
        if not (isinstance(item, Frame) and item.origin.is_video):
            return False
        due = self._frames_due.get(item.source, -math.inf)
        if item.time < due and not _needs_files(item):
            return False
        self._frames_due[item.source] = next_frame_due(due, item.time)
        return True

    @override
    def write(self, item: OutputItem) -> None:
        events = item.events
        if isinstance(item, Frame):
            events = self._recorder_for(item).add(item)
        elif recorder := self._recorders.pop(item.source, None):
            with closing(recorder):
                if _needs_files(item):
                    events = recorder.add_outage(events)
        self._finish(item, events)
        if self.health.state == BEHIND:  # a failure ends only when a file has been written
            self.health.recover()

    @override
    def count_lost(self, item: OutputItem) -> None:
        if _needs_files(item):
            self.health.lose("snapshots")
        elif isinstance(item, Frame):
            self.health.lose("frames for clips")
        self._finish(item, item.events)

    @override
    def close(self) -> None:
        self.abandon()
        with ExitStack() as stack:  # one failure must not leave the other clips unfinished
            while self._recorders:
                stack.callback(self._recorders.popitem()[1].close)

    @override
    def abandon(self) -> None:
        with self._changed:
            self._has_ended = True
            self._changed.notify()

    def wait_for_files(self, item: OutputItem) -> None:
        """Wait until the snapshot and the clip of the item's events have been written, or have failed.

        A camera's events wait only so long, and not at all while the files of earlier ones are still overdue.
        """
        if not _needs_files(item):
            return
        with self._changed:
            timeout = None
            if isinstance(item, LiveFrame | Notice):
                timeout = 0 if self._overdue else _MAX_WAIT_SECONDS
            self._changed.wait_for(lambda: _key_of(item) in self._finished or self._has_ended, timeout)

    def take_events(self, item: OutputItem) -> Sequence[Event]:
        """Return the item's events, with the paths of their files if those are on disk by now."""
        if not _needs_files(item):
            return item.events
        with self._changed:
            if events := self._finished.pop(_key_of(item), None):
                return events
            self._overdue.add(_key_of(item))
        self.health.fall_behind("some events are sent without their snapshot and clip")
        return item.events

    def _finish(self, item: OutputItem, events: Sequence[Event]) -> None:
        """Keep the events for `take_events`, unless that has given up on them."""
        if not _needs_files(item):
            return
        with self._changed:
            if _key_of(item) in self._overdue:
                self._overdue.remove(_key_of(item))
            else:
                self._finished[_key_of(item)] = events
                self._changed.notify()

    def _recorder_for(self, frame: Frame) -> ClipRecorder:
        if frame.source not in self._recorders:
            path = frame.origin.short_path
            name = path.name if isinstance(frame, LiveFrame) else for_a_file(path.stem[:_LONGEST_FOLDER_NAME])
            self._recorders[frame.source] = ClipRecorder(name, self._settings, self.health)
        return self._recorders[frame.source]


def _needs_files(item: OutputItem) -> bool:
    """Say whether the item has events that get a snapshot and a clip: those of a video's frame, or of an outage."""
    if isinstance(item, Notice) and not item.has_lost_its_frame:
        return any(event["type"] == "camera_down" for event in item.events)
    if isinstance(item, Frame) and not item.origin.is_video:
        return False
    return not all(map(is_internal, item.events))


def _key_of(item: OutputItem) -> str:
    """Return the id of the item's first event, which stays the same if the events travel on without their frame."""
    return item.events[0]["id"]
