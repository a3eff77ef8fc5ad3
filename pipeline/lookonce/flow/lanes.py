"""Where live frames wait for the network: the newest of each source, and no more."""

import math
import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")

_OVERDUE_SECONDS = 0.9


@dataclass
class _Lane(Generic[T]):
    interval: float
    item: T | None = None
    due: float = -math.inf
    served: float = -math.inf
    weight: float = 1
    places: int = 0  # that its items hold

    def urgency(self, now: float) -> tuple[bool, float]:
        return now - self.served >= _OVERDUE_SECONDS, (now - self.served) * self.weight


class Lanes(Generic[T]):
    """An item leaves only when there is a place for it, so it never grows old in a queue. Lanes take turns."""

    def __init__(self, batches: int, batch_size: int) -> None:
        """A lane has one place in each batch at most, or a lone camera would fill them all with ageing frames."""
        self._lanes: dict[Hashable, _Lane[T]] = {}
        self._places, self._places_a_lane = batches * batch_size, batches
        self._changed = threading.Condition()

    def add(self, key: Hashable, rate: float | None) -> None:
        with self._changed:
            self._lanes[key] = _Lane[T](1 / rate if rate else 0)

    def remove_if_idle(self, key: Hashable) -> bool:
        with self._changed:
            return not self._lanes[key].places and bool(self._lanes.pop(key))

    def replace(self, key: Hashable, item: T | None, weight: float = 1) -> T | None:
        """Returns the item that was still waiting. Under overload, turns are in proportion to `weight`."""
        with self._changed:
            lane = self._lanes[key]
            displaced, lane.item, lane.weight = lane.item, item, weight
            if displaced is None:
                self._changed.notify_all()
            return displaced

    def wait_until_empty(self, key: Hashable, timeout: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._lanes[key].item is None, timeout)

    def take(self, timeout: float) -> T | None:
        """The item has a place until `release`."""
        deadline = time.monotonic() + timeout
        with self._changed:
            while (now := time.monotonic()) < deadline:
                waiting = [lane for lane in self._lanes.values() if self._may_leave(lane)]
                if due := [lane for lane in waiting if lane.due <= now]:
                    lane = max(due, key=lambda lane: lane.urgency(now))
                    self._places -= 1
                    lane.places += 1
                    # A little lateness is made up for, or the frames' own rhythm would lower the rate.
                    lane.due, lane.served = max(lane.due, now - lane.interval / 2) + lane.interval, now
                    item, lane.item = lane.item, None
                    self._changed.notify_all()
                    return item
                self._changed.wait(min([deadline, *(lane.due for lane in waiting)]) - now)
        return None

    def release(self, key: Hashable) -> None:
        with self._changed:
            self._places += 1
            self._lanes[key].places -= 1
            self._changed.notify_all()

    def _may_leave(self, lane: _Lane[T]) -> bool:
        return lane.item is not None and self._places > 0 and lane.places < self._places_a_lane
