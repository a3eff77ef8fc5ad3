"""Runs the analysis stage, which tracks each source's objects in the order of its frames and raises their events."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field

from lookonce.analytics.analyzer import SourceAnalyzer
from lookonce.analytics.memory_store import MemoryStore
from lookonce.events.event import new_event
from lookonce.events.periods import PeriodRecorder
from lookonce.events.receivers import RECEIVERS
from lookonce.media.frames import CameraChange, Frame, Item, LiveFrame, Notice, OutputItem, SourceEnd
from lookonce.media.source import Source
from lookonce.runtime.base.channel import Channel
from lookonce.runtime.base.health import Component
from lookonce.runtime.base.threads import Stage, ThreadGroup
from lookonce.runtime.stages.detect import fail_frames
from lookonce.runtime.stages.dispatch import Dispatcher
from lookonce.runtime.stages.own_step import OwnStep
from lookonce.settings.camera import CameraOptions
from lookonce.settings.output_paths import history_path, state_folder
from lookonce.settings.schema import RunSettings
from lookonce.sources.cameras.camera import Camera
from lookonce_engines.core.errors import RunError
from lookonce_engines.inference.nms import Selection

_GROUP = 128  # items for each wake-up
# Waking this thread and the caller's costs more than a camera's frame that skips the network. So those frames gather.
_GATHERING_SECONDS = 0.015


def memory_store_for(settings: RunSettings) -> MemoryStore | None:
    """Return the store for the cameras' still objects, or None if no output of events outlasts the run."""
    addresses = [getattr(settings, kind.setting) for kind in RECEIVERS]
    outputs = [address.shown for address in addresses if address]
    if settings.events:
        outputs.append(os.path.realpath(settings.events))
    if not outputs and (history := history_path(settings)):
        outputs.append(os.path.realpath(history))
    return MemoryStore(state_folder(settings), audience=repr(outputs)) if outputs else None


@dataclass
class _SourceState:
    analyzer: SourceAnalyzer
    periods: PeriodRecorder
    early_frames: dict[int, LiveFrame] = field(default_factory=dict)  # by their turn
    next_turn: int = 0

    def frames_in_order(self, frame: Frame) -> Sequence[Frame]:
        """Add a frame, and return those that can now be analysed in order.

        Under --adaptive, a camera's frames that skip the network arrive ahead of earlier ones that go through it.
        """
        if not isinstance(frame, LiveFrame) or frame.turn is None:
            followers = frame.followers
            frame.followers = ()
            return [frame, *followers]
        self.early_frames[frame.turn] = frame
        ready = []
        while self.next_turn in self.early_frames:
            ready.append(self.early_frames.pop(self.next_turn))
            self.next_turn += 1
        return ready


class Analysis:
    """Gives frames their tracks and events, and turns a camera's changes into events."""

    def __init__(
        self,
        options_of: Callable[[Source], CameraOptions],
        selection_for: Callable[[Source], Selection],
        health: Component | None,
        store: MemoryStore | None,
        step: OwnStep | None = None,
    ) -> None:
        self._options_of = options_of
        self._selection_for = selection_for
        self._health = health
        self._store = store
        self._step = step
        self._stage = Stage("analyze")
        self._sources: dict[Source, _SourceState] = {}

    def start(self, threads: ThreadGroup, inbox: Channel[Item | CameraChange], dispatcher: Dispatcher) -> None:
        """Start the thread. At the run's end, each object in a zone gets a `leave`, unless the store remembers it."""
        if self._store:
            self._store.start()

        def run() -> None:
            try:
                for group in inbox.groups(_GROUP):
                    dispatcher.send([ready for item in group for ready in self._take(item)])
                    if len(group) < _GROUP:
                        inbox.gather(_GATHERING_SECONDS)
                last_events = {source: state.analyzer.suspend() for source, state in self._sources.items()}
            finally:
                if self._store:
                    self._store.close()
            for source, state in self._sources.items():
                events = last_events[source] + state.analyzer.close()
                dispatcher.send([Notice(source, state.periods.end_period(events))])
            dispatcher.finish()

        threads.start_stage(self._stage, run)

    def _take(self, item: Item | CameraChange) -> Iterator[OutputItem]:
        if isinstance(item, Frame):
            state = self._state_of(item.source)
            for frame in state.frames_in_order(item):
                with self._step.around_tracking(frame) if self._step else nullcontext():
                    ready = list(self._follow(frame, state))
                yield from ready
        elif isinstance(item, SourceEnd):
            yield from self._end(item.source, "the source has ended")
            yield item
        elif item.is_removed:
            yield from self._end(item.source, "the camera was removed")
        else:
            yield self._announce(item)

    def _state_of(self, source: Source) -> _SourceState:
        if source not in self._sources:
            options = self._options_of(source)
            analyzer = SourceAnalyzer(source.name, options, self._selection_for(source), source.started_at)
            if options.ground:
                analyzer.measure_speeds_on(options.ground)
            if self._store and isinstance(source, Camera):
                path = self._store.path_for(source.name, source.settings.address.shown)
                analyzer.remember_in(self._store, path, saves_picture=not source.settings.blur)
            periods = PeriodRecorder(source.name, source.started_at)
            self._sources[source] = _SourceState(analyzer, periods)
        return self._sources[source]

    def _follow(self, frame: Frame, state: _SourceState) -> Iterator[OutputItem]:
        analyzer = state.analyzer
        events = []
        try:
            # The stage is timed in CPU time, since its wall time is mostly spent waiting for a core.
            with self._stage.working(on=frame, clock=time.thread_time):
                if not frame.has_failed:
                    options = self._options_of(frame.source)
                    events = analyzer.change_areas(options)
                    analyzer.follow(frame)
                    frame.events = [*events, *frame.events]
                    state.periods.follow(frame, options)
        except RunError as error:
            fail_frames([frame], error, self._stage, self._health)
            # All tracks are ended, since they may be the cause.
            yield Notice(frame.source, events + analyzer.end("the analysis failed"))
        if frame.analysed:
            frame.analysed.set()
        yield frame

    def _end(self, source: Source, reason: str) -> Iterator[Notice]:
        if state := self._sources.pop(source, None):
            yield Notice(source, state.periods.end_period(state.analyzer.end(reason)))

    def _announce(self, change: CameraChange) -> Notice:
        source = change.source
        state = self._state_of(source)
        if change.reason is None:
            events = [*state.analyzer.resume(), new_event("camera_up", source.name)]
        else:
            events = [*state.analyzer.pause(), new_event("camera_down", source.name, reason=change.reason)]
        return Notice(source, state.periods.end_period(events), is_a_break=change.reason is not None)
