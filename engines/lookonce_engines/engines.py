"""A model's engines on this machine, by input size and number of candidates."""

import logging
import threading
from collections.abc import Sequence

from lookonce_engines.backends.base import Candidates, Engine
from lookonce_engines.geometry import Pixels, Size
from lookonce_engines.suppliers.base import Supplier

log = logging.getLogger(__name__)

_LOW_THRESHOLD = 0.05  # below this, ordinary pictures overflow the first capacity, as they do with a tree
_MAX_LOADED = 6  # `fit` needs an engine for each aspect ratio, and a folder of photos has many


class Engines:
    """Runs pictures of any size that suits the network, and returns every candidate above `threshold`."""

    def __init__(self, supplier: Supplier, threshold: float) -> None:
        self.supplier, self.model, self.size = supplier, supplier.model, supplier.model.info.size
        if self.model.is_untrained:
            log.warning(f"{self.model.path} comes without weights, so the network is untrained and finds nothing real.")
        self.threshold = threshold
        self._capacity = supplier.capacities[: 2 if threshold < _LOW_THRESHOLD or self.model.info.tree else 1][-1]
        self._loaded: dict[Size, tuple[Engine, int]] = {}  # with its capacity; the least recently used comes first
        self._lock, self._loading = threading.Lock(), threading.Lock()
        self._warned_of_crowd = False

    def load(self, size: Size) -> Engine:
        """Have the engine for this size ready, so that the first picture does not wait for it."""
        return self._engine_and_capacity(size)[0]

    def run(self, inputs: Sequence[Pixels]) -> list[Candidates]:
        """The inputs share one size."""
        size = Size(inputs[0].shape[1], inputs[0].shape[0])
        while True:
            engine, capacity = self._engine_and_capacity(size)
            answers = engine.run(inputs)
            if not any(answer.cutoff > self.threshold for answer in answers) or not self._grow_past(capacity):
                return answers

    def _grow_past(self, capacity: int) -> bool:
        with self._lock:
            if larger := [each for each in self.supplier.capacities if each > capacity]:
                self._capacity = max(self._capacity, larger[0])
                return True
            if not self._warned_of_crowd:
                self._warned_of_crowd = True
                log.warning(f"A picture has over {capacity} candidates above --conf. The weakest are left out.")
            return False

    def _engine_and_capacity(self, size: Size) -> tuple[Engine, int]:
        if entry := self._if_loaded(size):
            return entry
        with self._loading:  # sizes that are loaded go on meanwhile
            if entry := self._if_loaded(size):
                return entry
            with self._lock:
                capacity = self._capacity
                if len(self._loaded) == _MAX_LOADED:
                    del self._loaded[next(iter(self._loaded))]
            entry = self.supplier.load(size, capacity), capacity
            with self._lock:
                self._loaded[size] = entry
            return entry

    def _if_loaded(self, size: Size) -> tuple[Engine, int] | None:
        with self._lock:
            entry = self._loaded.pop(size, None)
            if entry is None or entry[1] != self._capacity:
                return None
            self._loaded[size] = entry
            return entry
