"""CPU engines: the plan is chosen once by timing, and each size is built on demand and cached."""

import json
import logging
from collections.abc import Callable
from functools import cached_property, partial
from typing import NamedTuple

from lookonce_engines.backends import cache
from lookonce_engines.backends.base import Engine, Plan
from lookonce_engines.backends.openvino.backend import OpenVinoBackend
from lookonce_engines.backends.supplier import Preferences, Supplier
from lookonce_engines.core.files import sha256
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.isolation import step
from lookonce_engines.models.contract import Ranges
from lookonce_engines.models.model import Model

log = logging.getLogger(__name__)


class Tuning(NamedTuple):
    plan: Plan
    ranges: Ranges | None


class OpenVinoSupplier(Supplier):
    name, device = "openvino", "cpu"

    def __init__(self, model: Model, preferences: Preferences) -> None:
        self._backend = OpenVinoBackend()
        super().__init__(model, preferences, list(dict.fromkeys(plan.precision for plan in self._backend.plans())))

    @property
    def plan(self) -> Plan:
        return self.tuning.plan

    @cached_property
    def tuning(self) -> Tuning:
        model, precision = self.model, self.precision
        pictures = self._calibration_pictures() if precision in ("auto", "int8") else []
        name = cache.digest(
            model.digest, self._backend.identity(), model.info.size, precision, [*map(sha256, pictures)]
        )

        def recipe() -> Callable[[], bytes]:
            name_for = partial(_engine_name, model.digest, self._backend, model.info.size, self.capacities[0])
            plans = [plan for plan in self._backend.plans() if precision in ("auto", plan.precision)]
            return step(
                "backends.openvino.tuning:tune", model.onnx(), model.info, plans, pictures, self.capacities[0], name_for
            )

        outcome = cache.cached(f"{name}.json", recipe, "Finding the fastest accurate way to run it on this machine")
        fields = json.loads(outcome.read_bytes())
        for warning in fields["warnings"]:
            log.warning(warning)
        return Tuning(Plan(*fields["plan"]), fields["ranges"])

    def load(self, size: Size, capacity: int) -> Engine:
        plan, ranges = self.tuning
        name = _engine_name(self.model.digest, self._backend, size, capacity, plan, ranges)

        def recipe() -> Callable[[], bytes]:
            return step("export.building:engine_bytes", self.model.onnx(), plan, ranges, size, capacity)

        notice = f"Building the {size} {plan.precision} engine for up to {capacity} candidates"
        return self._backend.load(cache.cached(name, recipe, notice), plan, self.preferences.low_latency)


def _engine_name(
    digest: str, backend: OpenVinoBackend, size: Size, capacity: int, plan: Plan, ranges: Ranges | None
) -> str:
    return f"{cache.digest(digest, backend.identity(), plan, json.dumps(ranges), size, capacity)}.openvino"
