"""Follows each source's objects, in the order of its frames."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from lookonce.analytics.analyzer import SourceAnalyzer
from lookonce.events.event import Event, new_event
from lookonce.media.frames import CameraChange, Frame, Item, LiveFrame, Notice, OutputItem, SourceEnd
from lookonce.media.source import Source
from lookonce.runtime.channel import Channel
from lookonce.runtime.health import Component
from lookonce.runtime.stages.detect import fail_frames
from lookonce.runtime.stages.dispatch import Dispatcher
from lookonce.runtime.threads import Stage, ThreadGroup
from lookonce.settings.areas import Areas
from lookonce_engines.core.errors import RunError
from lookonce_engines.inference.nms import Selection

_GROUP = 8  # items for each wake-up


@dataclass
class _SourceState:
    watch: SourceAnalyzer
    areas: Areas
    early_frames: dict[int, LiveFrame] = field(default_factory=dict)  # by their turn
    next_turn: int = 0

    def frames_in_order(self, frame: Frame) -> Sequence[Frame]:
        """Return the frames whose turn has come. Those that go round the network overtake those that go through it."""
        if not isinstance(frame, LiveFrame) or frame.turn is None:
            return [frame]
        self.early_frames[frame.turn] = frame
        ready = []
        while self.next_turn in self.early_frames:
            ready.append(self.early_frames.pop(self.next_turn))
            self.next_turn += 1
        return ready


class Analysis:
    """Gives frames their tracks and events, and turns a camera's changes into events."""

    def __init__(self, areas_of: Callable[[Source], Areas], selection: Selection, health: Component | None) -> None:
        self._areas_of = areas_of
        self._selection = selection
        self._health = health
        self._stage = Stage("analyze")
        self._sources: dict[Source, _SourceState] = {}

    def start(self, threads: ThreadGroup, inbox: Channel[Item | CameraChange], dispatcher: Dispatcher) -> None:
        """Start the thread. When the stream ends, whoever is still in a zone leaves it."""

        def run() -> None:
            for group in inbox.groups(_GROUP):
                dispatcher.send([ready for item in group for ready in self._take(item)])
            dispatcher.send([Notice(source, state.watch.end()) for source, state in self._sources.items()])
            dispatcher.finish()

        threads.start_stage(self._stage, run)

    def _take(self, item: Item | CameraChange) -> Iterator[OutputItem]:
        if isinstance(item, Frame):
            state = self._state_of(item.source)
            for frame in state.frames_in_order(item):
                yield from self._follow(frame, state)
        elif isinstance(item, SourceEnd):
            yield from self._end(item.source)
            yield item
        elif item.is_removed:
            yield from self._end(item.source)
        else:
            yield self._announce(item)

    def _state_of(self, source: Source) -> _SourceState:
        if source not in self._sources:
            areas = self._areas_of(source)
            self._sources[source] = _SourceState(SourceAnalyzer(source.name, areas, self._selection), areas)
        return self._sources[source]

    def _follow(self, frame: Frame, state: _SourceState) -> Iterator[OutputItem]:
        try:
            with self._stage.working(on=frame, clock=time.thread_time):  # it is short, and mostly waits for a core
                if not frame.has_failed:
                    events = self._follow_new_areas(frame.source, state)
                    state.watch.follow(frame)
                    frame.events = [*events, *frame.events]
        except RunError as error:
            fail_frames([frame], error, self._stage, self._health)
            yield Notice(frame.source, state.watch.end())  # the tracks may be what it failed on
        yield frame

    def _follow_new_areas(self, source: Source, state: _SourceState) -> Sequence[Event]:
        areas = self._areas_of(source)
        if areas is state.areas:
            return ()
        state.areas = areas
        events = state.watch.end()
        state.watch = SourceAnalyzer(source.name, areas, self._selection)
        return events

    def _end(self, source: Source) -> Iterator[Notice]:
        if state := self._sources.pop(source, None):
            yield Notice(source, state.watch.end())

    def _announce(self, change: CameraChange) -> Notice:
        source = change.source
        watch = self._state_of(source).watch
        watch.is_paused = change.reason is not None
        if change.reason is None:
            return Notice(source, [new_event("camera_up", source.name)], is_a_break=False)
        return Notice(source, [*watch.end(), new_event("camera_down", source.name, reason=change.reason)])
