"""Reads a program's iterable on a thread of its own, so that a run can end while the iterable is blocked."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lookonce.runtime.base.channel import Aborted, Channel

_CLOSING_SECONDS = 1.0  # how long closing waits for a read that is under way


class IterableEnd(NamedTuple):
    """Marks the end of an iterable, and comes after its last item."""

    error: BaseException | None = None  # the error that the iterable raised, if any


class IterableReader:
    """Takes the items of an iterable, always on the same thread and at most three ahead of its caller.

    Arrays are copied at once, since the iterable may fill the same one again, as `capture.read(frame)` does.
    """

    def __init__(self, items: Iterable[Any], interrupt: Callable[[], None] | None = None) -> None:
        """Start reading. `interrupt` is called on closing, to end a wait inside the iterable."""
        self._interrupt = interrupt
        self._is_closed = False
        self._channel: Channel[Any] = Channel(1)
        self._taken: list[Any] = []  # the item that `has_next` has found, if any
        self._thread = threading.Thread(target=self._read, args=(items,), name="lookonce-frames", daemon=True)
        self._thread.start()

    def has_next(self, seconds: float | None) -> bool:
        """Wait up to so many seconds, or without limit, for the next item or the end. Say whether it has come."""
        if not self._taken:
            try:
                self._taken += self._channel.take(timeout=seconds)
            except Aborted:
                self._taken.append(IterableEnd())
        return bool(self._taken)

    def peek(self) -> Any:
        """Return the item that `has_next` has found, or an `IterableEnd`, and leave it in place."""
        return self._taken[0]

    def take(self) -> Any:
        """Return the item that `has_next` has found, or an `IterableEnd`."""
        return self._taken.pop()

    def remaining(self) -> Iterator[Any]:
        """Yield every item that is left, and raise the iterable's error if it ends with one."""
        while self.has_next(None) and not isinstance(item := self.take(), IterableEnd):
            yield item
        if item.error:
            raise item.error

    def close(self) -> None:
        """Stop reading, and close the iterable if it is a generator. A blocked generator is closed once it returns."""
        if self._is_closed:
            return
        self._is_closed = True
        self._channel.abort()
        if self._interrupt:
            self._interrupt()
        if self._thread is not threading.current_thread():  # the garbage collector may call this on any thread
            self._thread.join(_CLOSING_SECONDS)

    def _read(self, items: Iterable[Any]) -> None:
        with suppress(Aborted):
            try:
                self._pass_on(iter(items))
            except Aborted:
                raise
            except BaseException as error:  # also `SystemExit`, which would end only this thread, in silence
                self._channel.put(IterableEnd(error))
            else:
                self._channel.put(IterableEnd())

    def _pass_on(self, items: Iterator[Any]) -> None:
        try:
            for item in items:
                self._channel.put(_with_arrays_copied(item))
        finally:
            if isinstance(items, Generator):
                items.close()  # so that it can release its camera


def _with_arrays_copied(item: Any) -> Any:
    if isinstance(item, tuple | list):
        return tuple(part.copy() if isinstance(part, np.ndarray) else part for part in item)
    return item.copy() if isinstance(item, np.ndarray) else item
