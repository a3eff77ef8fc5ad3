"""Hands finished results to whoever wants them."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lookonce.events.sink import CLIPS, EVENTS
from lookonce.flow.channel import Channel
from lookonce.video.frames import Frame, Item, LiveFrame, Notice

log = logging.getLogger(__name__)

_QUEUED_EVENTS = 10_000


class Outlets:
    """Every reader gets every result. So does every sink, but cameras do not wait for one that has stalled."""

    def __init__(
        self,
        observers: Sequence[Callable[[Item], None]],
        readers: Sequence[Channel[Item]],
        sinks: Mapping[str, Channel[Any]],
    ) -> None:
        self._observers, self._readers, self._sinks = observers, readers, sinks
        self.channels = [*readers, *sinks.values()]
        self._warned: set[str] = set()

    def send(self, items: Sequence[Item | Notice]) -> None:
        results = [item for item in items if not isinstance(item, Notice)]
        for result in results:
            for observe in self._observers:
                observe(result)
        for name, outbox in self._sinks.items():
            wanted = items if name == CLIPS else [i for i in items if i.events] if name == EVENTS else results
            if from_files := [item for item in wanted if not isinstance(item, LiveFrame | Notice)]:
                outbox.put(*from_files)
            for item in wanted:
                if isinstance(item, LiveFrame | Notice):
                    self._offer(name, item)
        for outbox in self._readers if results else ():
            outbox.put(*results)

    def _offer(self, name: str, item: Frame | Notice) -> None:
        outbox = self._sinks[name]
        if name in (CLIPS, EVENTS) and (item.events or isinstance(item, Notice)):
            # Without its frame, an event takes so little memory that there is room for hours of them.
            bare = item if isinstance(item, Notice) else Notice(item.source, item.events, is_a_break=False)
            fits = outbox.offer(item) or outbox.offer(bare, _QUEUED_EVENTS)
        else:
            fits = outbox.offer(item)
        if not fits and name not in self._warned:
            self._warned.add(name)
            log.warning(f"--{name} cannot keep up with the cameras, and misses results.")
