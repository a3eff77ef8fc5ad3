"""Loads CPU engines, which are built on demand for each input size and cached.

Their plan, which is the precision and the convolution method, is chosen once for a model, by timing.
"""

import json
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from typing_extensions import override

from lookonce_engines import cache
from lookonce_engines.backends.backend import Backend, Preferences
from lookonce_engines.backends.engine import Engine, Plan
from lookonce_engines.backends.openvino.cpu import cpu_identity, cpu_precisions, plans_to_try
from lookonce_engines.backends.openvino.engine import load_engine
from lookonce_engines.core.concurrency import isolation
from lookonce_engines.core.files import sha256
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.text.keywords import logger_with_keywords
from lookonce_engines.export.conversion import onnx_path
from lookonce_engines.models.contract import ModelInfo, Ranges
from lookonce_engines.models.model import Model

log = logger_with_keywords(__name__)


class Tuning(NamedTuple):
    """Holds the precision and method chosen for a model (`plan`), and its int8 `ranges` if it was calibrated."""

    plan: Plan
    ranges: Ranges | None


class OpenVinoBackend(Backend):
    """Builds and loads a model's engines for this CPU."""

    name = "openvino"
    device = "cpu"

    def __init__(self, model: Model, preferences: Preferences) -> None:
        super().__init__(model, preferences, cpu_precisions())

    @property
    @override
    def plan(self) -> Plan:
        return self.tuning.plan

    @cached_property
    def tuning(self) -> Tuning:
        """Return the fastest precision and method that keep the model's accuracy, with any int8 calibration.

        They are found by timing and checking engines, once for each model and CPU, and then read from the cache. If the
        model has `proven_precisions`, the first that this CPU offers is taken without timing.
        """
        model = self.model
        pictures = self._calibration_pictures() if self.precision in ("auto", "int8") else []
        proven = [each for each in model.info.proven_precisions if self.precision in ("auto", each)]
        usable = [precision for precision in proven if precision in cpu_precisions()]
        if usable and not pictures:
            return Tuning(Plan(usable[0]), None)
        checksums = [sha256(picture) for picture in pictures]
        name = cache.digest(model.digest, cpu_identity(), model.info.size, self.precision, checksums)

        def recipe() -> Callable[[], bytes]:
            plans = plans_to_try(self.precision)
            return partial(_tune, onnx_path(model), model.digest, model.info, plans, pictures, self.capacities[0])

        entry = cache.cached(f"{name}.json", recipe, "Finding the fastest accurate way to run it on this machine")
        fields = json.loads(entry.read_bytes())
        for warning in fields["warnings"]:
            log.warning(warning)
        return Tuning(Plan(*fields["plan"]), fields["ranges"])

    @override
    def load(self, size: Size, capacity: int) -> Engine:
        with isolation.one_child():  # a first run converts, times and builds
            built = self._built_engine(size, capacity)
        return load_engine(built, self.plan, self.preferences.low_latency)

    def _built_engine(self, size: Size, capacity: int) -> Path:
        plan, ranges = self.tuning
        name = _engine_name(self.model.digest, plan, ranges, size, capacity)

        def recipe() -> Callable[[], bytes]:
            return partial(_build, onnx_path(self.model), plan, ranges, size, capacity)

        notice = f"Building the {size} {plan.precision} engine for up to {capacity} candidates"
        return cache.cached(name, recipe, notice)


def _engine_name(model_digest: str, plan: Plan, ranges: Ranges | None, size: Size, capacity: int) -> str:
    return f"{cache.digest(model_digest, cpu_identity(), plan, json.dumps(ranges), size, capacity)}.openvino"


# The functions below run in the child process that builds cache entries, so that the main one never imports onnx.


def _tune(
    source: Path, model_digest: str, info: ModelInfo, plans: list[Plan], pictures: list[Path], capacity: int
) -> bytes:
    """Choose the fastest accurate of the `plans`, and return it as JSON with any int8 ranges and warnings.

    The chosen plan's engine is cached too, so that it need not be built again.
    """
    from lookonce_engines.backends.openvino.tuning import tune

    plan, ranges, warnings, engine = tune(source, info, plans, pictures, capacity)
    if engine:
        cache.offer(_engine_name(model_digest, plan, ranges, info.size, capacity), engine)
    return json.dumps({"plan": plan, "ranges": ranges, "warnings": warnings}).encode()


def _build(source: Path, plan: Plan, ranges: Ranges | None, size: Size, capacity: int) -> bytes:
    from lookonce_engines.backends.openvino.building import build_engine
    from lookonce_engines.models import onnx_file

    with build_engine(onnx_file.load(source), plan, ranges, size, capacity) as engine:
        return engine.to_bytes()
