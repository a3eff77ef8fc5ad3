"""Attaches events that have no frame of their own to a nearby result, so that the caller's loop sees every event."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from lookonce.events.event import Event, is_internal
from lookonce.media.frames import Frame, LiveFrame, Notice, OutputItem, SourceEnd
from lookonce.media.source import Source
from lookonce.result import Result
from lookonce.sources.own.frames import OwnFrames


class ResultStream:
    """Turns the frames and frameless events that leave the last stage into the `Result`s of the caller's loop.

    A frame that may be its source's last is held back until the next item, so that it can carry the events of the
    source's end.

    Two kinds of frame cannot wait like that: a running camera's, and those of a program that may need this result
    before it gives the next frame. For them, the last picture is repeated to carry those events.
    """

    def __init__(self, may_be_last: Callable[[Frame], bool]) -> None:
        self._may_be_last = may_be_last
        self._held: dict[Source, Result] = {}
        self._repeatable: dict[Source, Frame] = {}  # of each source whose frames cannot be held back
        self._waiting: list[Event] = []  # for the next result of any source

    def results(self, items: Iterable[OutputItem]) -> Iterator[Result]:
        """Yield the results of these items. A later call goes on where an unfinished one stopped."""
        for item in items:
            if isinstance(item, Notice):
                yield from self._take_notice(item)
            elif isinstance(item, SourceEnd):
                yield from self._release(item.source)
            elif not item.has_failed:
                yield from self._take_frame(item)
        for source in list(self._held):
            yield from self._release(source)
        if self._waiting and self._repeatable:
            yield self._with_waiting(Result.repeating(next(iter(self._repeatable.values()))))

    def _take_frame(self, frame: Frame) -> Iterator[Result]:
        if isinstance(frame, LiveFrame):
            self._repeatable[frame.source] = frame
        earlier = self._held.pop(frame.source, None)
        if earlier or self._may_be_last(frame):
            self._held[frame.source] = Result(frame)
            if earlier:
                yield self._with_waiting(earlier)
            if isinstance(frame.source, OwnFrames) and frame.source.stalls_after(frame):
                self._repeatable[frame.source] = frame
                yield from self._release(frame.source)
        else:
            yield self._with_waiting(Result(frame))

    def _take_notice(self, notice: Notice) -> Iterator[Result]:
        events: Sequence[Event] = [event for event in notice.events if not is_internal(event)]
        if not events:
            return
        if held := self._held.get(notice.source):
            held.add_events(events)
        elif notice.is_a_break and notice.source in self._repeatable:
            self._waiting += events
            yield self._with_waiting(Result.repeating(self._repeatable[notice.source]))
        else:
            self._waiting += events

    def _release(self, source: Source) -> Iterator[Result]:
        if source in self._held:
            yield self._with_waiting(self._held.pop(source))

    def _with_waiting(self, result: Result) -> Result:
        if self._waiting:
            result.add_events(self._waiting, first=True)
            self._waiting = []
        return result
