"""A model's engines on this machine: chosen once, built on demand, and cached."""

import json
import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lookonce_engines import cache
from lookonce_engines.backends.base import Backend, Candidates, Engine, Plan
from lookonce_engines.contract import BackendChoice, PrecisionChoice, Ranges
from lookonce_engines.errors import InputError
from lookonce_engines.files import sha256
from lookonce_engines.geometry import Pixels, Size
from lookonce_engines.model import Model
from lookonce_engines.pictures import find_files

log = logging.getLogger(__name__)

_FIRST_CAPACITY = 256  # sorting more on every frame would cost more than rare crowds do
_CAPACITY_STEP = 8
_LOW_THRESHOLD = 0.05  # below this, ordinary pictures overflow the first capacity
_MAX_LOADED = 6  # `fit` needs an engine for each aspect ratio, and a folder of photos has many
_MAX_CALIBRATION_PICTURES = 100


def choose_backend(choice: BackendChoice) -> Backend:
    from lookonce_engines.backends.openvino.backend import OpenVinoBackend

    return OpenVinoBackend()


@dataclass(frozen=True)
class Tuning:
    """The outcome of `tuning.tune`."""

    plan: Plan
    ranges: Ranges | None


class Engines:
    """Runs pictures of any size that suits the network, and returns every candidate above `threshold`."""

    def __init__(
        self,
        model: Model,
        backend: Backend,
        precision: PrecisionChoice,
        calibrate: Path | None,
        threshold: float,
        low_latency: bool,
    ) -> None:
        if model.is_untrained:
            log.warning(f"{model.path} comes without weights, so the network is untrained and finds nothing real.")
        self.model, self.backend, self.size = model, backend, model.info.size
        self.tuning = tuned(model, backend, precision, calibrate)
        self._threshold = threshold
        self._low_latency = low_latency
        self._capacity = _FIRST_CAPACITY * (_CAPACITY_STEP if threshold < _LOW_THRESHOLD else 1)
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
            if not any(answer.cutoff > self._threshold for answer in answers) or not self._grow_past(capacity):
                return answers

    def _grow_past(self, capacity: int) -> bool:
        with self._lock:
            if capacity < self.backend.max_capacity:
                self._capacity = max(self._capacity, min(capacity * _CAPACITY_STEP, self.backend.max_capacity))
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
            entry = self._build_and_load(size, capacity), capacity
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

    def _build_and_load(self, size: Size, capacity: int) -> Engine:
        plan, ranges = self.tuning.plan, self.tuning.ranges
        name = cache.digest(self.model.digest, self.backend.identity(), plan, ranges, size, capacity)

        def recipe() -> Callable[[], bytes]:
            from lookonce_engines.export.building import build_engine  # a warm start does without onnx

            return partial(build_engine, self.model.onnx(), self.backend, plan, ranges, size, capacity)

        notice = f"Building the {size} {plan.precision} engine for up to {capacity} candidates"
        built = cache.cached(f"{name}.{self.backend.name}", recipe, notice)
        return self.backend.load(built, plan, self._low_latency)


def tuned(model: Model, backend: Backend, precision: PrecisionChoice, calibrate: Path | None) -> Tuning:
    precision = _checked_precision(model, backend, precision)
    pictures = calibration_pictures(model, calibrate) if precision in ("auto", "int8") else []
    name = cache.digest(
        model.digest, backend.identity(), model.info.size, precision, [sha256(path) for path in pictures]
    )

    def recipe() -> Callable[[], bytes]:
        from lookonce_engines.export.tuning import tune

        return partial(tune, model.onnx(), model.info, backend, precision, pictures)

    outcome = cache.cached(f"{name}.json", recipe, "Finding the fastest accurate way to run it on this machine")
    fields = json.loads(outcome.read_bytes())
    for warning in fields["warnings"]:
        log.warning(warning)
    return Tuning(Plan(*fields["plan"]), fields["ranges"])


def calibration_pictures(model: Model, calibrate: Path | None) -> list[Path]:
    if calibrate is None:
        return []
    if model.info.precision == "int8":
        raise InputError(f"{model.path} is already int8, so --calibrate cannot change it. Build it again.")
    pictures = find_files(calibrate) if calibrate.is_dir() else [calibrate]
    if not pictures or not calibrate.exists():
        raise InputError(f"--calibrate found no pictures at {calibrate}.")
    return pictures[:: -(-len(pictures) // _MAX_CALIBRATION_PICTURES)]


def _checked_precision(model: Model, backend: Backend, precision: PrecisionChoice) -> PrecisionChoice:
    precision = model.precision_for(precision)
    available = dict.fromkeys(plan.precision for plan in backend.plans())
    if precision != "auto" and precision not in available:
        raise InputError(f"{backend.name} cannot compute in {precision} on this device. Use {' or '.join(available)}.")
    return precision
