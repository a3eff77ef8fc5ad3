"""Runs a function over many items on several threads, keeping their order and bounding the memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def submit_ahead(work: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[Future[R]]:
    """Yield a future of `work(item)` for each item in order, at most `threads` items ahead of the caller.

    The caller gets futures so that it can go on past an item that fails. `Executor.map` would stop there, and would
    also submit every item at once.
    """
    under_way: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            under_way.append(pool.submit(work, item))
            if len(under_way) > threads:
                yield under_way.popleft()
        yield from under_way
