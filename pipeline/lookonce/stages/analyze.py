"""Follows each source's objects, in the order of its frames."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from lookonce.analytics.watch import Watch, new_event
from lookonce.flow.channel import Channel
from lookonce.flow.crew import Crew, Stage
from lookonce.stages.outlets import Outlets
from lookonce.video.frames import CameraChange, Frame, Item, LiveFrame, Notice, SourceEnd

_GROUP = 8


class Analysis:
    def __init__(self, new_watch: Callable[[object], Watch], outlets: Outlets) -> None:
        self._new_watch, self._outlets = new_watch, outlets
        self._watches: dict[object, Watch] = {}
        self._early: defaultdict[object, dict[int, LiveFrame]] = defaultdict(dict)
        self._turns: Counter[object] = Counter()

    def add_to(self, crew: Crew, inbox: Channel[Item | CameraChange]) -> None:
        stage = Stage("analyze")

        def run() -> None:
            for group in inbox.groups(_GROUP):
                with stage.working(on=group[0], clock=time.thread_time):  # it is short, and mostly waits for a core
                    ready = [each for item in group for each in self._take(item)]
                self._outlets.send(ready)
            self._outlets.send([Notice(source, watch.end()) for source, watch in self._watches.items()])

        crew.add(stage, run, self._outlets.channels)

    def _take(self, item: Item | CameraChange) -> Iterator[Item | Notice]:
        source = item.source
        if isinstance(item, SourceEnd) or (isinstance(item, CameraChange) and item.is_removed):
            self._early.pop(source, None)
            del self._turns[source]
            if ended := self._watches.pop(source, None):
                yield Notice(source, ended.end())
            yield from [item] if isinstance(item, SourceEnd) else ()
            return
        if (watch := self._watches.get(source)) is None:
            watch = self._watches[source] = self._new_watch(source)
        if isinstance(item, Frame):
            for frame in self._in_turn(item):
                watch.follow(frame)
                yield frame
        elif item.reason is None:
            watch.is_paused = False
            yield Notice(source, [new_event("camera_up", str(source))])
        else:
            watch.is_paused = True
            yield Notice(source, [*watch.end(), new_event("camera_down", str(source), reason=item.reason)])

    def _in_turn(self, frame: Frame) -> Sequence[Frame]:
        """A camera's frames that go round the network overtake those that go through it."""
        if not isinstance(frame, LiveFrame) or frame.turn is None:
            return [frame]
        early, ready = self._early[frame.source], []
        early[frame.turn] = frame
        while self._turns[frame.source] in early:
            ready.append(early.pop(self._turns[frame.source]))
            self._turns[frame.source] += 1
        return ready
