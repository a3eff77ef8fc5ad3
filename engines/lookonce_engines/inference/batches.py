"""Runs a network on many pictures at once, in as many batches and threads as keep its engine busy."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from lookonce_engines.backends.engine import Candidates
from lookonce_engines.core.geometry import Floats, Pixels, Size
from lookonce_engines.inference.pool import EnginePool

_LEAST_THREADS = 2  # one prepares a batch while the other waits for the engine

Item = TypeVar("Item")
Answer = TypeVar("Answer")
# Returns an item's input for the network, and a function that turns the network's candidates into the item's answer.
Prepare = Callable[[Item], tuple[Pixels, Callable[[Floats], Answer]]]


def run_on_all(engines: EnginePool, items: Sequence[Item], prepare: Prepare[Item, Answer]) -> list[Answer]:
    """Return the answer for each item, in order. Only the items that are under way have their pixels in memory."""
    run = partial(_run_batch, engines, prepare)
    if len(items) <= 1:
        return run(items)
    first_input, _ = prepare(items[0])
    engine = engines.load(Size(first_input.shape[1], first_input.shape[0]))
    batches = (items[start : start + engine.max_batch] for start in range(0, len(items), engine.max_batch))
    with ThreadPoolExecutor(max(_LEAST_THREADS, engine.concurrency)) as pool:
        return [answer for answers in pool.map(run, batches) for answer in answers]


def _run_batch(engines: EnginePool, prepare: Prepare[Item, Answer], items: Sequence[Item]) -> list[Answer]:
    prepared = [prepare(item) for item in items]
    indices_by_shape = defaultdict[tuple[int, ...], list[int]](list)  # an engine takes inputs of one size
    for index, (pixels, _) in enumerate(prepared):
        indices_by_shape[pixels.shape].append(index)
    candidates: dict[int, Candidates] = {}
    for indices in indices_by_shape.values():
        candidates.update(zip(indices, engines.run([prepared[index][0] for index in indices]), strict=True))
    return [finish(candidates[index].rows) for index, (_, finish) in enumerate(prepared)]
