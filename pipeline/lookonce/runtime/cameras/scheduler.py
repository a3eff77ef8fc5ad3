"""Decides which source's frame the network gets next, in a run with cameras."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

_OVERDUE_SECONDS = 0.9  # a source that has waited so long goes first, whatever its weight
_LEAST_COST_SECONDS = 1e-6


@dataclass
class _Slot(Generic[T]):
    """Holds the one item that a source has waiting, and what decides when that source gets its next turn."""

    interval: float  # the least seconds between two of its items
    most_in_flight: int
    item: T | None = None
    due: float = -math.inf
    served: float = -math.inf
    weight: float = 1
    cost: float = _LEAST_COST_SECONDS  # the engine's seconds for its last item
    usage: float = 0  # the costs of its items, each divided by its weight, added up
    in_flight: int = 0  # items that were taken and not yet released

    def urgency(self, now: float, least_usage: float) -> tuple[float, float, float]:
        waited = now - self.served
        overdue = waited if waited >= _OVERDUE_SECONDS else 0
        return overdue, -max(self.usage, least_usage), waited * self.weight


class FrameScheduler(Generic[T]):
    """Keeps the newest item of each source, and lets the sources take turns.

    An item is handed out only when the engine can start on it, so no frame grows old in a queue. Under overload
    the sources get equal shares of the engine's time, so one with a slow model gets fewer turns. The method is
    start-time fair queuing.
    """

    def __init__(self, batches: int, batch_size: int, clock: Callable[[], float] = time.monotonic) -> None:
        self._slots: dict[Hashable, _Slot[T]] = {}
        self._free = batches * batch_size
        self._most_per_source = batches  # or a lone camera would fill every batch with ageing frames
        # The usage of the source that was served last. An idle source resumes from here, so it saves up no turns.
        self._least_usage = 0.0
        self._clock = clock
        self._changed = threading.Condition()

    def add(self, source: Hashable, rate: float | None, concurrency: int | None = None) -> None:
        """Register a source, from which at most `rate` items a second are handed out. None means no limit.

        `concurrency` is how many calls the source's own engine runs at once. More items would only wait for it.
        """
        with self._changed:
            self._slots[source] = _Slot[T](1 / rate if rate else 0, concurrency or self._most_per_source)

    def remove(self, source: Hashable) -> None:
        """Forget a source. It must have no item waiting or unreleased, as `is_idle` tells."""
        with self._changed:
            del self._slots[source]

    def is_idle(self, source: Hashable) -> bool:
        """Say whether the source has no item waiting, and none that was taken and is not yet released."""
        with self._changed:
            slot = self._slots[source]
            return slot.item is None and not slot.in_flight

    def replace(self, source: Hashable, item: T | None, weight: float = 1) -> T | None:
        """Make `item` the source's one waiting item, and return the item that it displaces. None leaves no item.

        Under overload, sources get the engine's time in proportion to their `weight`.
        """
        with self._changed:
            slot = self._slots[source]
            displaced = slot.item
            slot.item = item
            slot.weight = weight
            if displaced is None:
                self._changed.notify_all()
            return displaced

    def wait_until_taken(self, source: Hashable, timeout: float) -> bool:
        """Wait up to `timeout` seconds until the source has no item waiting, and say whether that happened."""
        with self._changed:
            return self._changed.wait_for(lambda: self._slots[source].item is None, timeout)

    def take(self, timeout: float) -> T | None:
        """Return the waiting item of the source whose turn is next, or None after `timeout` seconds.

        The item uses up a share of the engine's capacity until `release` is called for its source.
        """
        deadline = self._clock() + timeout
        with self._changed:
            while True:
                now = self._clock()
                waiting = [slot for slot in self._slots.values() if self._has_room_for(slot)]
                due = [slot for slot in waiting if slot.due <= now]
                if due:
                    return self._serve(max(due, key=lambda slot: slot.urgency(now, self._least_usage)), now)
                if now >= deadline:
                    return None
                self._changed.wait(min([deadline, *(slot.due for slot in waiting)]) - now)

    def release(self, source: Hashable) -> None:
        """Free the engine capacity that one of the source's taken items held, now that its result has been used."""
        with self._changed:
            self._free += 1
            self._slots[source].in_flight -= 1
            self._changed.notify_all()

    def note_cost(self, source: Hashable, seconds: float) -> None:
        """Record how long the engine was busy with the source's last item."""
        with self._changed:
            self._slots[source].cost = max(seconds, _LEAST_COST_SECONDS)

    def _serve(self, slot: _Slot[T], now: float) -> T | None:
        self._free -= 1
        slot.in_flight += 1
        slot.served = now
        self._least_usage = max(self._least_usage, slot.usage)
        slot.usage = self._least_usage + slot.cost / slot.weight
        # A little lateness is made up for, or the frames' own rhythm would lower the rate.
        slot.due = max(slot.due, now - slot.interval / 2) + slot.interval
        item = slot.item
        slot.item = None
        self._changed.notify_all()
        return item

    def _has_room_for(self, slot: _Slot[T]) -> bool:
        return slot.item is not None and self._free > 0 and slot.in_flight < slot.most_in_flight
