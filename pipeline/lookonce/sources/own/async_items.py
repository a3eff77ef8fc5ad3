"""Lets a thread read an async iterable that runs on an event loop."""

import queue
from collections.abc import AsyncGenerator, AsyncIterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from lookonce.sources.own.reader import IterableEnd

if TYPE_CHECKING:
    import asyncio


class AsyncItems:
    """Presents an async iterable as a plain one, for any thread but that of the event loop on which it is made.

    One task reads the iterable from start to end, as timeouts and task groups inside it require.
    """

    def __init__(self, items: AsyncIterable[Any]) -> None:
        import asyncio  # a program that does not use it starts sooner

        self._loop = asyncio.get_running_loop()
        self._items: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._may_go_on = asyncio.Semaphore(0)
        self.task = asyncio.create_task(self._pass_on(items))
        self.task.add_done_callback(self._pass_on_the_end)

    def __iter__(self) -> Iterator[Any]:
        while not isinstance(item := self._items.get(), IterableEnd):
            yield item
            self._loop.call_soon_threadsafe(self._may_go_on.release)  # only now, since it may fill the same array again
        if item.error:
            raise item.error

    def cancel(self) -> None:
        """End the iteration, from any thread."""
        with suppress(RuntimeError):  # the loop has been closed, and the task with it
            self._loop.call_soon_threadsafe(self.task.cancel)

    async def _pass_on(self, items: AsyncIterable[Any]) -> None:
        iterator = aiter(items)
        try:
            async for item in iterator:
                self._items.put(item)
                await self._may_go_on.acquire()
        finally:
            if isinstance(iterator, AsyncGenerator):
                await iterator.aclose()

    def _pass_on_the_end(self, task: "asyncio.Task[None]") -> None:
        self._items.put(IterableEnd(None if task.cancelled() else task.exception()))
