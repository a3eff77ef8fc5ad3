"""Keeps a model's loaded engines, one for each input size.

An engine's capacity is the most candidates that it returns for a picture. When a picture has more, the engine is
replaced by one of a larger capacity.
"""

import math
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from lookonce_engines.backends.backend import Backend
from lookonce_engines.backends.engine import Candidates, Engine, EngineClosed
from lookonce_engines.cache.locking import build_once
from lookonce_engines.core.concurrency import forking
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.core.text.keywords import logger_with_keywords
from lookonce_engines.inference.background import BackgroundBuilder
from lookonce_engines.inference.resized_engine import ResizedEngine, scale_to_fit

log = logger_with_keywords(__name__)

_LOW_THRESHOLD = 0.05  # below this, or with a class tree, ordinary pictures overflow the smallest capacity
_MAX_LOADED = 6  # `fit` needs an engine for each aspect ratio, and a folder of photos has many
_TIMING_WEIGHT = 0.1  # of the newest call, in the moving average of the time that a picture takes
_IDLE_SECONDS = 60  # an engine that was used more recently may belong to a camera


@dataclass
class _LoadedEngine:
    engine: Engine
    capacity: int
    backend_name: str
    used_at: float


class EnginePool:
    """Runs pictures of any size that suits the network, and returns every candidate that scores above `threshold`.

    A new input size, or a picture with more candidates than an engine returns, needs a new engine. By default the
    picture waits for that engine. With `waits_for_builds=False` the engine is built in the background, while one that
    is already loaded answers with its best candidates; only the very first engine is waited for.
    """

    def __init__(self, backend: Backend, threshold: float, waits_for_builds: bool = True) -> None:
        self.backend = backend
        self.model = backend.model
        self.size = backend.model.info.size
        if self.model.is_untrained:
            log.warning(f"{self.model.path} comes without weights, so the network is untrained and finds nothing real.")
        self.threshold = threshold
        self.truncated = 0  # how many pictures had their weakest candidates left out
        self.concurrency = 1  # of the engine that was loaded last
        self.seconds_a_picture = 0.0  # the moving average of the time that a call takes for each picture
        self._waits_for_builds = waits_for_builds
        self._background = BackgroundBuilder(self._build)
        self._loaded: dict[Size, _LoadedEngine] = {}
        self._lock = threading.RLock()  # over `_loaded`, `_capacity` and `truncated`
        self._building = threading.Lock()  # separate from `_lock`, so that loaded engines run during a build
        self._capacity = backend.capacities[0]
        if threshold < _LOW_THRESHOLD or self.model.info.tree:
            self._grow_past(self._capacity)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def problem(self) -> str | None:
        """Return the reason why an engine cannot be built in the background, or None.

        The build is tried again for as long as pictures need that engine.
        """
        return self._background.problem

    def load(self, size: Size) -> Engine:
        """Load the engine for this size ahead of the first picture, and return it. The pool will close it."""
        return self._engine_for(size).engine

    def run(self, inputs: Sequence[Pixels]) -> list[Candidates]:
        """Return the candidates of each input. The inputs share one size."""
        size = Size(inputs[0].shape[1], inputs[0].shape[0])
        while True:
            answers, capacity = self._run_once(size, inputs)
            crowded = sum(answer.cutoff > self.threshold for answer in answers)
            if not crowded:
                return answers
            can_grow = self._grow_past(capacity)
            if can_grow and self._waits_for_builds:
                continue
            if can_grow:
                self._background.request(size)
            self._count_truncated(crowded, capacity)
            return answers

    def close(self) -> None:
        """Abandon any background build and free the engines. Calls that are under way still finish."""
        if forking.is_forked_child():  # the engines and the thread are the parent's
            return
        self._background.close()
        with self._lock:
            self._unload(self._loaded)

    def _run_once(self, size: Size, inputs: Sequence[Pixels]) -> tuple[list[Candidates], int]:
        """Run the inputs on the engine for `size`, and return its answers and the most candidates that it can return.

        If the engine fails and there is another back end to fall back on, that back end's engine is tried.
        """
        while True:
            loaded = self._engine_for(size)
            try:
                return self._run_in_batches(loaded.engine, inputs), loaded.capacity
            except EngineClosed:  # another thread has just unloaded it
                continue
            except Exception as error:
                if not self.backend.fall_back(loaded.backend_name, error):
                    raise
                self._unload_backend(loaded.backend_name)

    def _run_in_batches(self, engine: Engine, inputs: Sequence[Pixels]) -> list[Candidates]:
        """Run the inputs, which may have been grouped for another model's engine, and note the time that they take."""
        start = time.perf_counter()
        answers = []
        for first in range(0, len(inputs), engine.max_batch):
            answers += engine.run(inputs[first : first + engine.max_batch])
        seconds = (time.perf_counter() - start) / len(inputs)
        average = self.seconds_a_picture or seconds
        self.seconds_a_picture = average + _TIMING_WEIGHT * (seconds - average)
        return answers

    def _grow_past(self, capacity: int) -> bool:
        """Have engines that are loaded from now on return more than `capacity` candidates for a picture.

        Say whether that is possible, which it is not if `capacity` is the back end's largest.
        """
        larger = [each for each in self.backend.capacities if each > capacity]
        if larger:
            with self._lock:
                self._capacity = max(self._capacity, larger[0])
        return bool(larger)

    def _count_truncated(self, pictures: int, capacity: int) -> None:
        with self._lock:
            before = self.truncated
            self.truncated += pictures
        total = before + pictures
        passed_a_power_of_ten = not before or int(math.log10(total)) > int(math.log10(before))
        if passed_a_power_of_ten and capacity >= self.backend.capacities[-1]:
            log.warning(
                f"A picture has over {capacity} candidates above --conf, so the weakest are left out ({total} so far)."
            )

    def _engine_for(self, size: Size) -> _LoadedEngine:
        """Return the right engine for this size, or a substitute while that one is built in the background."""
        forking.claim_runtimes()
        with self._lock:
            loaded = self._loaded.get(size)
            if loaded:
                loaded.used_at = time.monotonic()
                if loaded.capacity == self._capacity:
                    return loaded
            substitute = None if self._waits_for_builds else (loaded or self._adapt_another_size(size))
        if substitute is None:
            return self._build(size)
        self._background.request(size)
        return substitute

    def _adapt_another_size(self, size: Size) -> _LoadedEngine | None:
        """Return a substitute for the engine of this input size, or None if no engine is loaded.

        The substitute resizes pictures for an engine of another size, the one for which they must shrink least.
        """
        if not self._loaded:
            return None
        nearest = max(self._loaded, key=lambda other: scale_to_fit(size, other))
        loaded = self._loaded[nearest]
        return replace(loaded, engine=ResizedEngine(loaded.engine, nearest, self.model.info.padding))

    def _build(self, size: Size) -> _LoadedEngine:
        return build_once(self._building, partial(self._find_large_enough, size), partial(self._load_new, size))

    def _find_large_enough(self, size: Size) -> _LoadedEngine | None:
        with self._lock:
            loaded = self._loaded.get(size)
            return loaded if loaded and loaded.capacity == self._capacity else None

    def _load_new(self, size: Size) -> _LoadedEngine:
        with self._lock:
            capacity = self._capacity
            self._make_room_for(size)
        engine = self.backend.load(size, capacity)
        self.concurrency = engine.concurrency
        loaded = _LoadedEngine(engine, capacity, self.backend.name, time.monotonic())
        with self._lock:
            smaller = self._loaded.get(size)
            self._loaded[size] = loaded
        if smaller:
            smaller.engine.close()
        return loaded

    def _make_room_for(self, size: Size) -> None:
        """Unload the least recently used engines, so that a new one for this size stays within `_MAX_LOADED`.

        When engines are built in the background, as for cameras, recently used ones stay even past that limit.
        Otherwise the cameras would keep unloading each other's engines.
        """
        if self._waits_for_builds and size in self._loaded:
            self._unload([size])
        others = sorted(self._loaded.keys() - {size}, key=lambda other: self._loaded[other].used_at, reverse=True)
        for other in others[_MAX_LOADED - 1 :]:
            if self._waits_for_builds or time.monotonic() - self._loaded[other].used_at > _IDLE_SECONDS:
                self._unload([other])

    def _unload_backend(self, name: str) -> None:
        with self._lock:
            self._unload(size for size, loaded in self._loaded.items() if loaded.backend_name == name)

    def _unload(self, sizes: Iterable[Size]) -> None:
        """Close the engines of these sizes. The caller holds the lock."""
        for size in list(sizes):
            self._loaded.pop(size).engine.close()
