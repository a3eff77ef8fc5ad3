"""A bounded queue that can be closed, to drain it, or aborted, to wake everyone."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


class Aborted(Exception):
    """Raised in every thread that uses an aborted channel."""


class Channel(Generic[T]):
    """Items leave in the order that they were put, even when several threads finish them out of order."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._items: deque[T] = deque()
        self._unfinished: set[int] = set()
        lock = threading.Lock()
        self._readable, self._writable = threading.Condition(lock), threading.Condition(lock)
        self._closed = self._aborted = False

    def put(self, *items: T, finished: bool = True) -> None:
        """Items that come together need room for one only, and cost one wake-up.

        Unfinished ones hold their place, and those behind them, until `finish`.
        """
        with self._writable:
            self._writable.wait_for(lambda: len(self._items) < self._capacity or self._aborted)
            if self._aborted:
                raise Aborted
            self._items.extend(items)
            if finished:
                self._readable.notify(len(items))
            else:
                self._unfinished.update(map(id, items))

    def offer(self, item: T, capacity: int | None = None) -> bool:
        """Never waits. False if the item was left out for lack of room; one that comes too late is just dropped."""
        with self._writable:
            if len(self._items) >= (capacity or self._capacity):
                return False
            if not (self._closed or self._aborted):
                self._items.append(item)
                self._readable.notify()
            return True

    def finish(self, items: Iterable[T]) -> None:
        with self._readable:
            self._unfinished.difference_update(map(id, items))
            self._readable.notify_all()

    def take(self, most: int = 1) -> Sequence[T]:
        """Waits for one item and adds whatever else is ready. Empty once the channel is closed and drained."""
        with self._readable:
            self._readable.wait_for(lambda: self._has_ready() or self._aborted or (self._closed and not self._items))
            if self._aborted:
                raise Aborted
            taken: list[T] = []
            while len(taken) < most and self._has_ready():
                taken.append(self._items.popleft())
            self._writable.notify(len(taken))
            return taken

    def __iter__(self) -> Iterator[T]:
        for taken in self.groups(1):
            yield taken[0]

    def groups(self, most: int) -> Iterator[Sequence[T]]:
        while taken := self.take(most):
            yield taken

    def close(self) -> None:
        """Call it when every item has been put and finished."""
        with self._readable:
            self._closed = True
            self._readable.notify_all()

    def abort(self) -> None:
        with self._readable:
            self._aborted = True
            self._items.clear()
            self._readable.notify_all()
            self._writable.notify_all()

    def _has_ready(self) -> bool:
        return bool(self._items) and id(self._items[0]) not in self._unfinished
