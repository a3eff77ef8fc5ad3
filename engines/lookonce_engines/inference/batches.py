"""Runs a network on many pictures at once, in as many batches and threads as keep its engine busy."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from lookonce_engines.backends.engine import Candidates
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.inference.pool import EnginePool

Item = TypeVar("Item")
Answer = TypeVar("Answer")
# An item's input for the network, and a function that turns the network's candidates into the item's answer.
Prepared = tuple[Pixels, Callable[[Candidates], Answer]]


def run_on_all(engines: EnginePool, items: Sequence[Item], prepare: Callable[[Item], Prepared[Answer]]) -> list[Answer]:
    """Return the answer for each item, in order. Only the items that are under way have their pixels in memory."""
    if not items:
        return []
    first = prepare(items[0])  # its size says which engine the batches are for
    height, width, _ = first[0].shape
    engine = engines.load(Size(width, height))

    def run_from(start: int) -> list[Answer]:
        indices = range(len(items))[start : start + engine.max_batch]
        return _run_batch(engines, [prepare(items[index]) if index else first for index in indices])

    if len(items) <= engine.max_batch:
        return run_from(0)
    with ThreadPoolExecutor(engine.concurrency + 1) as pool:  # one prepares a batch while the engine is full
        batches = pool.map(run_from, range(0, len(items), engine.max_batch))
        return [answer for answers in batches for answer in answers]


def _run_batch(engines: EnginePool, prepared: Sequence[Prepared[Answer]]) -> list[Answer]:
    indices_by_shape = defaultdict[tuple[int, ...], list[int]](list)  # an engine takes inputs of one size
    for index, (pixels, _) in enumerate(prepared):
        indices_by_shape[pixels.shape].append(index)
    candidates: dict[int, Candidates] = {}
    for indices in indices_by_shape.values():
        candidates.update(zip(indices, engines.run([prepared[index][0] for index in indices]), strict=True))
    return [finish(candidates[index]) for index, (_, finish) in enumerate(prepared)]
