"""What the rest of lookonce needs from an engine, whichever runtime it is in."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Protocol

from lookonce_engines.core.geometry import Floats, Pixels
from lookonce_engines.models.contract import Precision

Shape = tuple[int, int, int]  # of one input: height, width, channels


class Plan(NamedTuple):
    """One way to run a network. `method` tells a back end's ways apart within one precision."""

    precision: Precision
    method: str = "direct"


class Candidates(NamedTuple):
    """The network's answer for one picture, as `contract` defines it."""

    rows: Floats
    cutoff: float


class Engine(Protocol):
    """A network compiled for one input size. Any thread may use it, and any thread may drop the last reference."""

    @property
    def concurrency(self) -> int:
        """How many calls to `run` at once keep the device busy."""

    @property
    def max_batch(self) -> int: ...

    def run(self, pictures: Sequence[Pixels]) -> list[Candidates]:
        """The caller owns the arrays on both sides, before and after."""


def feeding_threads(engine: Engine) -> int:
    """For callers that each read a picture and then run it. One more than it takes, or on a GPU a batch more."""
    return engine.concurrency + engine.max_batch


def unbatched(rows: Floats, cutoffs: Floats) -> list[Candidates]:
    """Copies, since an engine uses its buffers again."""
    return list(map(Candidates, rows.copy(), cutoffs.tolist()))


def pictures_a_second(engine: Engine, example: Pixels, seconds: float) -> float:
    def keep_busy(_: int) -> float:
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            count += len(engine.run([example] * engine.max_batch))
        return count / elapsed

    with ThreadPoolExecutor(engine.concurrency) as pool:
        return sum(pool.map(keep_busy, range(engine.concurrency)))
