"""Gives events their snapshots and clips, and passes them on to be logged and delivered."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Protocol

from typing_extensions import override

from lookonce.events.event import Event, alerts_among, is_internal, new_event
from lookonce.media.drawing import annotated, as_jpeg
from lookonce.media.frames import Frame, LiveFrame, Notice, OutputItem
from lookonce.media.source import Source
from lookonce.media.yuv import sharpest
from lookonce.runtime.base.health import Component
from lookonce.settings.names import for_a_file
from lookonce.sinks.base import Sink
from lookonce.sinks.recording.clips import ClipRecorder, ClipSettings
from lookonce_engines.core.geometry import Size

_LONGEST_FOLDER_NAME = 50
_ALERT_PICTURE = Size(1280, 1280)  # at most; it is for a phone's notification


class EventTarget(Protocol):
    """Takes a run's events. Only one thread calls it."""

    def publish(self, events: Sequence[Event]) -> None:
        """Accept events for logging and delivery, without waiting for the network."""

    def maintain(self) -> None:
        """Do upkeep, such as retrying failed writes. It is called at the start and about once a second."""


class EventSink(Sink[OutputItem]):
    """Publishes each item's events. With clips it takes every frame, and otherwise only the items with events."""

    def __init__(self, target: EventTarget, clips: ClipSettings | None) -> None:
        super().__init__("The stream of events")
        self.clips_health = Component("output", "--clips") if clips else None
        self._target = target
        self._clip_settings = clips
        self._recorders: dict[Source, ClipRecorder] = {}

    @override
    def wants(self, item: OutputItem) -> bool:
        return bool(self._clip_settings or item.events)

    @override
    def write(self, item: OutputItem) -> None:
        if self._clip_settings and isinstance(item, Frame) and item.origin.is_video:
            events = self._recorder_for(item).add(item)
        elif item.source in self._recorders and any(event["type"] == "camera_down" for event in item.events):
            events = self._recorders[item.source].add_outage(item.events)
        else:
            events = item.events
        if isinstance(item, LiveFrame) and alerts_among(events):
            events = [_picture_event(item), *events]
        if events:
            self._target.publish(events)
        if isinstance(item, Notice):
            self._follow_notice(item)
        self.health.recover()

    @override
    def count_lost(self, item: OutputItem) -> None:
        self.health.lose("events", sum(not is_internal(event) for event in item.events))
        if self.clips_health and isinstance(item, Frame):
            self.health.lose("frames for clips")

    @override
    def maintain(self) -> None:
        self._target.maintain()

    @override
    def close(self) -> None:
        with ExitStack() as stack:  # one failure must not leave the other clips unfinished
            while self._recorders:
                stack.callback(self._recorders.popitem()[1].close)

    def _recorder_for(self, frame: Frame) -> ClipRecorder:
        assert self._clip_settings and self.clips_health
        if frame.source not in self._recorders:
            path = frame.origin.short_path
            name = path.name if isinstance(frame, LiveFrame) else for_a_file(path.stem[:_LONGEST_FOLDER_NAME])
            self._recorders[frame.source] = ClipRecorder(name, self._clip_settings, self.clips_health)
        return self._recorders[frame.source]

    def _follow_notice(self, notice: Notice) -> None:
        if notice.is_a_break and notice.source in self._recorders:
            self._recorders.pop(notice.source).close()
        if notice.has_lost_its_frame and self.clips_health:
            self.clips_health.fall_behind("some events get no snapshot and no clip")
            self.clips_health.lose("snapshots")


def _picture_event(frame: LiveFrame) -> Event:
    within = _ALERT_PICTURE if max(frame.picture.size) > max(_ALERT_PICTURE) else None
    picture = annotated(sharpest(frame.picture), frame.overlay, within)
    return new_event("picture", frame.origin.name, jpeg=as_jpeg(picture))
