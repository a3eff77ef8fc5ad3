"""CPU engines: the plan is chosen once by timing, and each size is built on demand and cached."""

import json
import logging
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.backends import cache
from lookonce_engines.backends.backend import Backend, Preferences
from lookonce_engines.backends.engine import Engine, Plan
from lookonce_engines.backends.openvino.cpu import cpu_identity, cpu_plans, cpu_precisions
from lookonce_engines.backends.openvino.engine import load_engine
from lookonce_engines.core.files import sha256
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.contract import ModelInfo, Ranges
from lookonce_engines.models.model import Model

log = logging.getLogger(__name__)


class Tuning(NamedTuple):
    plan: Plan
    ranges: Ranges | None


class OpenVinoBackend(Backend):
    name, device = "openvino", "cpu"

    def __init__(self, model: Model, preferences: Preferences) -> None:
        super().__init__(model, preferences, cpu_precisions())

    @property
    def plan(self) -> Plan:
        return self.tuning.plan

    @cached_property
    def tuning(self) -> Tuning:
        model, precision = self.model, self.precision
        pictures = self._calibration_pictures() if precision in ("auto", "int8") else []
        name = cache.digest(model.digest, cpu_identity(), model.info.size, precision, [*map(sha256, pictures)])

        def recipe() -> Callable[[], bytes]:
            name_for = partial(_engine_name, model.digest, model.info.size, self.capacities[0])
            plans = [plan for plan in cpu_plans() if precision in ("auto", plan.precision)]
            return partial(_tune, model.onnx(), model.info, plans, pictures, self.capacities[0], name_for)

        outcome = cache.cached(f"{name}.json", recipe, "Finding the fastest accurate way to run it on this machine")
        fields = json.loads(outcome.read_bytes())
        for warning in fields["warnings"]:
            log.warning(warning)
        return Tuning(Plan(*fields["plan"]), fields["ranges"])

    def load(self, size: Size, capacity: int) -> Engine:
        plan, ranges = self.tuning
        name = _engine_name(self.model.digest, size, capacity, plan, ranges)

        def recipe() -> Callable[[], bytes]:
            return partial(_engine_bytes, self.model.onnx(), plan, ranges, size, capacity)

        notice = f"Building the {size} {plan.precision} engine for up to {capacity} candidates"
        return load_engine(cache.cached(name, recipe, notice), plan, self.preferences.low_latency)


def _engine_name(digest: str, size: Size, capacity: int, plan: Plan, ranges: Ranges | None) -> str:
    return f"{cache.digest(digest, cpu_identity(), plan, json.dumps(ranges), size, capacity)}.openvino"


# These run in the building process, which alone imports onnx and torch.


def _tune(
    source: Path,
    info: ModelInfo,
    plans: list[Plan],
    pictures: list[Path],
    capacity: int,
    name_for: Callable[[Plan, Ranges | None], str],
) -> bytes:
    from lookonce_engines.backends.openvino.tuning import tune

    return tune(source, info, plans, pictures, capacity, name_for)


def _engine_bytes(source: Path, plan: Plan, ranges: Ranges | None, size: Size, capacity: int) -> bytes:
    from lookonce_engines.backends.openvino.building import engine_bytes

    return engine_bytes(source, plan, ranges, size, capacity)
