"""Runs a pipeline's blocking calls on a thread, for a program that has an event loop."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

from lookonce.result import Result
from lookonce_engines.core.concurrency.isolation import cancelled_by


class AsyncResults:
    """Starts a pipeline, takes its results and closes it, all on one thread, so that the event loop never waits."""

    def __init__(self) -> None:
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="lookonce-async")
        self._results: Iterator[Result] = iter(())
        self._next: asyncio.Future[Result | None] | None = None  # it outlasts a cancelled wait, so no result is lost
        self._taking = asyncio.Lock()
        self._is_closing = threading.Event()

    async def start(self, open_results: Callable[[], Iterator[Result]]) -> None:
        """Call `open_results`, which may build an engine. Closing meanwhile ends that build."""

        def open_unless_closed() -> Iterator[Result]:
            with cancelled_by(self._is_closing):
                return open_results()

        self._results = await asyncio.shield(self._call(open_unless_closed))

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Result:
        async with self._taking:
            if self._is_closing.is_set():
                raise StopAsyncIteration
            pending = self._next = self._next or self._call(lambda: next(self._results, None))
            await asyncio.wait([pending])
            self._next = None
        if result := pending.result():
            return result
        raise StopAsyncIteration

    async def close(self, close_pipeline: Callable[[], None], also_awaited: asyncio.Task[Any] | None) -> None:
        """Call `close_pipeline` after any call that is under way, and end the thread.

        A cancellation is raised only afterwards, so that it leaves no thread running and no recording unfinished.
        """
        if self._is_closing.is_set():
            return
        self._is_closing.set()
        closing = self._call(close_pipeline)
        waits = asyncio.gather(closing, *filter(None, (self._next, also_awaited)), return_exceptions=True)
        cancellation = None
        while not waits.done():
            try:
                await asyncio.wait([waits])
            except asyncio.CancelledError as error:
                cancellation = error
        self._worker.shutdown()
        if cancellation:
            raise cancellation
        closing.result()

    def _call(self, function: Callable[[], Any]) -> asyncio.Future[Any]:
        return asyncio.get_running_loop().run_in_executor(self._worker, function)
