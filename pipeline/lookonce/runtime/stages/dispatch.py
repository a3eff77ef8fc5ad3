"""Hands finished results to the outputs and to the caller."""

from collections.abc import Callable, Sequence

from lookonce.events.alerts import Alerter
from lookonce.events.counts import EventCounts
from lookonce.media.frames import Frame, Item, LiveFrame, Notice, OutputItem
from lookonce.runtime.base.channel import Channel
from lookonce.runtime.blur.gate import BlurGate
from lookonce.runtime.outputs.thread import OutputThread

_QUEUED_EVENTS = 10_000  # without its frame, an event takes so little memory that there is room for hours of them
_FRAMES_WITH_EVENTS = 32  # so many more may wait, so that other frames do not cost an event its pictures


class Dispatcher:
    """Adds alerts to each result's events, and gives the result to the observers, the outputs and the caller's loop.

    Observers are quick functions that are called on this thread. A run of files waits for a slow output. Cameras do
    not: what the output misses is counted in its health. Everything passes the `blur` gate first.
    """

    def __init__(
        self,
        observers: Sequence[Callable[[Item], None]],
        outputs: Sequence[OutputThread[OutputItem]],
        results: Channel[OutputItem],
        alerter: Alerter,
        counts: EventCounts | None,
        blur: BlurGate,
    ) -> None:
        self._observers = observers
        self._outputs = outputs
        self._results = results
        self._alerter = alerter
        self._counts = counts
        self._blur = blur

    def send(self, items: Sequence[OutputItem]) -> None:
        """Give finished frames, and events that have no frame, to the observers, the outputs and the caller's loop."""
        self._hand_out(self._blur.pass_on(items))

    def finish(self) -> None:
        """Tell the outputs and the caller that no more will come."""
        self._hand_out(self._blur.flush())
        for output in self._outputs:
            output.close()
        self._results.close()

    def _hand_out(self, items: Sequence[OutputItem]) -> None:
        items = [self._with_alerts(item) if item.events else item for item in items]
        for item in items:
            if not isinstance(item, Notice):
                for observe in self._observers:
                    observe(item)
        usable = [item for item in items if not (isinstance(item, Frame) and item.has_failed)]
        for output in self._outputs:
            self._send_to(output, [item for item in usable if output.sink.wants(item)])
        if items:
            self._results.put(*items)

    def _with_alerts(self, item: OutputItem) -> OutputItem:
        events = [*item.events, *self._alerter.alerts_for(item.events)]
        if self._counts:
            self._counts.add(events)
        if isinstance(item, Notice):
            return item._replace(events=events)
        if isinstance(item, Frame):
            item.events = events
        return item

    def _send_to(self, output: OutputThread[OutputItem], items: Sequence[OutputItem]) -> None:
        from_files = [item for item in items if not isinstance(item, LiveFrame | Notice)]
        if from_files:
            output.put(*from_files)
        for item in items:
            if isinstance(item, Notice) and not output.offer(item, _QUEUED_EVENTS):
                output.count_missed(item)
            elif isinstance(item, LiveFrame):
                self._offer_frame(output, item)

    @staticmethod
    def _offer_frame(output: OutputThread[OutputItem], frame: LiveFrame) -> None:
        """Queue a camera's frame, or only its events if the output has no room for the frame."""
        capacity = output.capacity + _FRAMES_WITH_EVENTS if frame.events else output.capacity
        if output.offer(frame, capacity, is_light=frame.is_held):
            return
        bare = Notice(frame.source, frame.events, is_a_break=False, has_lost_its_frame=True)
        if not (frame.events and output.sink.wants(bare) and output.offer(bare, _QUEUED_EVENTS)):
            output.count_missed(frame)
