"""Passes events on to be logged and delivered, with their snapshots and clips if those are written in time."""

from collections.abc import Sequence
from typing import Protocol

from typing_extensions import override

from lookonce.events.event import Event, alerts_among, is_internal, new_event
from lookonce.media.drawing import annotated, as_jpeg
from lookonce.media.frames import LiveFrame, OutputItem
from lookonce.media.yuv import sharpest
from lookonce.sinks.base import Sink
from lookonce.sinks.clips import ClipSink
from lookonce_engines.core.geometry import Size

_ALERT_PICTURE = Size(1280, 1280)  # at most; it is for a phone's notification


class EventTarget(Protocol):
    """Takes a run's events. Only one thread calls it."""

    def publish(self, events: Sequence[Event]) -> None:
        """Accept events for logging and delivery, without waiting for the network."""

    def maintain(self) -> None:
        """Do upkeep, such as retrying failed writes. It is called at the start and about once a second."""


class EventSink(Sink[OutputItem]):
    """Publishes each item's events. Clips are written on another thread, so their delays and errors lose none."""

    def __init__(self, target: EventTarget, clips: ClipSink | None) -> None:
        super().__init__("The stream of events")
        self._target = target
        self._clips = clips

    @override
    def wants(self, item: OutputItem) -> bool:
        return bool(item.events)

    @override
    def wait_before(self, item: OutputItem) -> None:
        if self._clips:
            self._clips.wait_for_files(item)

    @override
    def write(self, item: OutputItem) -> None:
        events = self._clips.take_events(item) if self._clips else item.events
        if isinstance(item, LiveFrame) and alerts_among(events):
            events = [_picture_event(item), *events]
        self._target.publish(events)
        self.health.recover()

    @override
    def count_lost(self, item: OutputItem) -> None:
        self.health.lose("events", sum(not is_internal(event) for event in item.events))

    @override
    def maintain(self) -> None:
        self._target.maintain()

    @override
    def close(self) -> None:
        """Do nothing, since the target is closed by whoever opened it."""


def _picture_event(frame: LiveFrame) -> Event:
    within = _ALERT_PICTURE if max(frame.picture.size) > max(_ALERT_PICTURE) else None
    picture = annotated(sharpest(frame.picture), frame.overlay, within)
    return new_event("picture", frame.origin.name, jpeg=as_jpeg(picture))
