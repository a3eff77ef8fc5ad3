"""Follows each source's objects, in the order of its frames."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence

from lookonce.analytics.watch import Watch, new_event
from lookonce.flow.channel import Channel
from lookonce.flow.crew import Crew, Stage
from lookonce.stages.outlets import Outlets
from lookonce.video.frames import CameraChange, Frame, Item, LiveFrame, Notice

_GROUP = 8


class Analysis:
    def __init__(
        self, cameras: Mapping[object, Watch], watch_for_file: Callable[[str], Watch], outlets: Outlets
    ) -> None:
        self._watches, self._watch_for_file, self._outlets = dict(cameras), watch_for_file, outlets
        self._early: dict[object, dict[int, LiveFrame]] = {camera: {} for camera in cameras}
        self._turns = dict.fromkeys(cameras, 0)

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
        if isinstance(item, CameraChange):
            watch, is_up = self._watches[item.source], item.reason is None
            watch.is_paused = not is_up
            if is_up:
                yield Notice(item.source, [new_event("camera_up", str(item.source))])
            else:
                yield Notice(
                    item.source, [*watch.end(), new_event("camera_down", str(item.source), reason=item.reason)]
                )
        elif isinstance(item, Frame):
            if item.source not in self._watches:
                self._watches[item.source] = self._watch_for_file(item.origin.name)
            for frame in self._in_turn(item):
                self._watches[frame.source].follow(frame)
                yield frame
        else:
            if ended := self._watches.pop(item.source, None):
                yield Notice(item.source, ended.end())
            yield item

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
