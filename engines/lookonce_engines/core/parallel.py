"""Work on several threads, with its results in order and only a few of them waiting."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def submit_ahead(work: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[Future[R]]:
    """Futures, so that the caller can go on past an item that fails. `Executor.map` would also take all at once."""
    under_way: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            under_way.append(pool.submit(work, item))
            if len(under_way) > threads:
                yield under_way.popleft()
        yield from under_way
