"""Defines `Channel`, a bounded queue between threads.

Closing a channel lets its readers take what is left. Aborting it wakes every thread that waits on it.
"""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


class Aborted(Exception):
    """Tells a thread that the channel which it uses has been aborted."""


class Channel(Generic[T]):
    """Passes items between threads in the order that they were put, even when they are finished out of order."""

    def __init__(self, capacity: int, lane_of: Callable[[T], Hashable] | None = None) -> None:
        """Make an empty channel. With `lane_of`, the order is kept only among items for which it gives one key."""
        self._capacity = capacity
        self._lane_of = lane_of
        self._items: deque[T] = deque()
        self._unfinished: set[int] = set()  # the ids of items
        lock = threading.Lock()
        self._readable = threading.Condition(lock)
        self._writable = threading.Condition(lock)
        self._urgent = threading.Condition(lock)
        self._has_urgent_items = False  # they were put, and not offered
        self._closed = False
        self._aborted = False

    def put(self, *items: T, finished: bool = True, capacity: int | None = None) -> None:
        """Wait until the channel has room for at least one item, and then add all the items.

        Adding several at once wakes the readers only once. With `finished=False` the items only reserve their places:
        neither they nor any later item can be taken until they are passed to `finish`. `capacity` is as for `offer`.
        """
        with self._writable:
            self._writable.wait_for(lambda: len(self._items) < (capacity or self._capacity) or self._aborted)
            if self._aborted:
                raise Aborted
            self._items.extend(items)
            self._has_urgent_items = True
            self._urgent.notify()
            if finished:
                self._readable.notify(len(items))
            else:
                self._unfinished.update(map(id, items))

    def offer(self, item: T, capacity: int | None = None) -> bool:
        """Add the item if there is room, without waiting, and say whether it was added.

        `capacity`, if given, is the limit for this call, instead of the channel's own.
        """
        with self._writable:
            if self._closed or self._aborted or len(self._items) >= (capacity or self._capacity):
                return False
            self._items.append(item)
            self._readable.notify()
            return True

    def finish(self, items: Iterable[T]) -> None:
        """Allow readers to take these items, which were put with `finished=False`."""
        with self._readable:
            self._unfinished.difference_update(map(id, items))
            self._readable.notify_all()

    def take(self, most: int = 1, timeout: float | None = None) -> Sequence[T]:
        """Wait until an item is ready, and remove and return up to `most` ready items.

        The list is empty if `timeout` seconds have passed, or if the channel is closed and has no items left.
        """
        with self._readable:
            self._readable.wait_for(lambda: self._has_ready() or self._aborted or self.is_drained, timeout)
            if self._aborted:
                raise Aborted
            taken: list[T] = []
            while len(taken) < most and (index := self._first_ready()) is not None:
                taken.append(self._items[index])
                del self._items[index]
            if not self._items:
                self._has_urgent_items = False
            self._writable.notify(len(taken))
            return taken

    def gather(self, seconds: float) -> None:
        """Wait so long while offered items gather, so that each does not wake the reader. A `put` ends the wait."""
        with self._urgent:
            self._urgent.wait_for(lambda: self._has_urgent_items or self._closed or self._aborted, seconds)

    @property
    def is_drained(self) -> bool:
        """Say whether the channel is closed and its last item has been taken."""
        return self._closed and not self._items

    def __iter__(self) -> Iterator[T]:
        for taken in self.groups(1):
            yield taken[0]

    def groups(self, most: int) -> Iterator[Sequence[T]]:
        """Yield lists of up to `most` items as they become ready, until the channel is closed and empty."""
        while taken := self.take(most):
            yield taken

    def close(self) -> None:
        """Mark the end of the items. Call it when every item has been put and finished."""
        with self._readable:
            self._closed = True
            self._urgent.notify_all()
            self._readable.notify_all()

    def abort(self) -> list[T]:
        """Raise `Aborted` in every thread that uses the channel, and return the items that were still in it."""
        with self._readable:
            self._aborted = True
            dropped = list(self._items)
            self._items.clear()
            self._urgent.notify_all()
            self._readable.notify_all()
            self._writable.notify_all()
            return dropped

    def _has_ready(self) -> bool:
        return self._first_ready() is not None

    def _first_ready(self) -> int | None:
        """Return the index of the first item that is finished and waits for no earlier one, or None."""
        blocked_lanes = set()
        for index, item in enumerate(self._items):
            if self._lane_of is None:
                return None if id(item) in self._unfinished else index
            if id(item) in self._unfinished:
                blocked_lanes.add(self._lane_of(item))
            elif self._lane_of(item) not in blocked_lanes:
                return index
        return None
