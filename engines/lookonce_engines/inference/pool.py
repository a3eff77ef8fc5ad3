"""A model's engines on this machine, by input size and number of candidates."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from lookonce_engines.backends.backend import Backend
from lookonce_engines.backends.engine import Candidates, Engine
from lookonce_engines.core import forking
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.inference.background import BackgroundBuilder
from lookonce_engines.inference.resized_engine import ResizedEngine, scale_to_fit

log = logging.getLogger(__name__)

_LOW_THRESHOLD = 0.05  # below this, ordinary pictures overflow the first capacity, as they do with a tree
_MAX_LOADED = 6  # `fit` needs an engine for each aspect ratio, and a folder of photos has many
_IDLE_SECONDS = 60  # an engine that was used more recently may belong to a camera


@dataclass
class _Loaded:
    engine: Engine
    capacity: int
    backend: str
    used_at: float


class EnginePool:
    """Runs pictures of any size that suits the network, and returns every candidate above `threshold`.

    With `waits_for_builds=False`, a build is waited for only while no engine is loaded. Others go on in the background,
    while a loaded engine answers with its best candidates. Call `close` when such a run ends.
    """

    def __init__(self, backend: Backend, threshold: float, waits_for_builds: bool = True) -> None:
        self.backend = backend
        self.model = backend.model
        self.size = backend.model.info.size
        if self.model.is_untrained:
            log.warning(f"{self.model.path} comes without weights, so the network is untrained and finds nothing real.")
        self.threshold = threshold
        self.truncated = 0  # how many pictures had their weakest candidates left out
        expects_crowds = threshold < _LOW_THRESHOLD or self.model.info.tree
        self._capacity = backend.capacities[: 2 if expects_crowds else 1][-1]
        self._waits_for_builds = waits_for_builds
        self._background = BackgroundBuilder(self._build)
        self._loaded: dict[Size, _Loaded] = {}
        self._lock = threading.Lock()
        self._building = threading.Lock()

    @property
    def problem(self) -> str | None:
        """Why a background build is failing, or None. It is tried again for as long as pictures need it."""
        return self._background.problem

    def load(self, size: Size) -> Engine:
        """Return the engine for this size, so that the first picture does not wait for it."""
        return self._engine_for(size).engine

    def run(self, inputs: Sequence[Pixels]) -> list[Candidates]:
        """Return the candidates of each input. The inputs share one size."""
        size = Size(inputs[0].shape[1], inputs[0].shape[0])
        while True:
            loaded = self._engine_for(size)
            try:
                answers = loaded.engine.run(inputs)
            except Exception as error:
                if not self.backend.abandon(loaded.backend, error):
                    raise
                self._unload(loaded.backend)
                continue
            crowded = sum(answer.cutoff > self.threshold for answer in answers)
            if not crowded:
                return answers
            can_grow = self._grow_past(loaded.capacity)
            if can_grow and self._waits_for_builds:
                continue
            if can_grow:
                self._background.request(size)
            self._count_truncated(crowded, loaded.capacity)
            return answers

    def close(self) -> None:
        """Abandon the background builds. The end of the program does that too."""
        self._background.close()

    def _grow_past(self, capacity: int) -> bool:
        """Make later engines larger than `capacity`, and say whether the back end has such a size."""
        larger = [each for each in self.backend.capacities if each > capacity]
        if larger:
            with self._lock:
                self._capacity = max(self._capacity, larger[0])
        return bool(larger)

    def _count_truncated(self, pictures: int, capacity: int) -> None:
        with self._lock:
            before = self.truncated
            self.truncated = total = before + pictures
        passed_a_power_of_ten = not before or int(math.log10(total)) > int(math.log10(before))
        if passed_a_power_of_ten and capacity >= self.backend.capacities[-1]:
            log.warning(
                f"A picture has over {capacity} candidates above --conf, so the weakest are left out ({total} so far)."
            )

    def _engine_for(self, size: Size) -> _Loaded:
        forking.claim_runtimes()
        with self._lock:
            if loaded := self._loaded.get(size):
                loaded.used_at = time.monotonic()
                if loaded.capacity == self._capacity:
                    return loaded
            substitute = None if self._waits_for_builds else loaded or self._of_another_size(size)
        if substitute is None:
            return self._build(size)
        self._background.request(size)
        return substitute

    def _of_another_size(self, size: Size) -> _Loaded | None:
        """Adapt the loaded engine that shrinks such pictures least."""
        if not self._loaded:
            return None
        nearest = max(self._loaded, key=lambda other: scale_to_fit(size, other))
        loaded = self._loaded[nearest]
        return replace(loaded, engine=ResizedEngine(loaded.engine, nearest, self.model.info.padding))

    def _build(self, size: Size) -> _Loaded:
        with self._building:  # sizes that are loaded go on meanwhile
            with self._lock:
                capacity = self._capacity
                if size in self._loaded and self._loaded[size].capacity == capacity:
                    return self._loaded[size]  # another thread built it while this one waited
                self._make_room_for(size)
            engine = self.backend.load(size, capacity)
            loaded = _Loaded(engine, capacity, self.backend.name, time.monotonic())
            with self._lock:
                self._loaded[size] = loaded
            return loaded

    def _unload(self, backend: str) -> None:
        with self._lock:
            self._loaded = {size: loaded for size, loaded in self._loaded.items() if loaded.backend != backend}

    def _make_room_for(self, size: Size) -> None:
        """Unload the least recently used engines. Cameras keep theirs, or they would take turns to load them."""
        if self._waits_for_builds:
            self._loaded.pop(size, None)
        others = sorted(self._loaded.keys() - {size}, key=lambda other: self._loaded[other].used_at, reverse=True)
        for other in others[_MAX_LOADED - 1 :]:
            if self._waits_for_builds or time.monotonic() - self._loaded[other].used_at > _IDLE_SECONDS:
                del self._loaded[other]
