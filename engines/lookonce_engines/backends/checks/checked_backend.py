"""GPU engines, each compared with fp32 on the CPU whenever it is loaded. That also warms it up."""

import logging
from abc import abstractmethod
from collections.abc import Sequence

from lookonce_engines.backends.backend import Backend, Preferences
from lookonce_engines.backends.checks.reference import reference_for
from lookonce_engines.backends.engine import Engine, Plan
from lookonce_engines.core.errors import InputError, RunError
from lookonce_engines.core.geometry import Size
from lookonce_engines.models.contract import Precision
from lookonce_engines.models.model import Model

log = logging.getLogger(__name__)


class CheckedBackend(Backend):
    def __init__(self, model: Model, preferences: Preferences, offered: Sequence[Precision]) -> None:
        super().__init__(model, preferences, offered)
        floats = [precision for precision in offered if precision != "int8"]
        self._precisions = floats if self.precision == "auto" else [self.precision]

    @property
    def plan(self) -> Plan:
        return Plan(self._precisions[0])

    def load(self, size: Size, capacity: int) -> Engine:
        reference = reference_for(self.model, size)
        while True:
            precision = self._precisions[0]
            engine = self.unchecked(size, capacity)
            difference = reference.compare(engine)
            if difference.suits(precision):
                return engine
            problem = f"The {precision} engine of {self.name} on {self.device} disagrees with the CPU: {difference}."
            if precision == "int8" and difference.is_tolerable:
                log.warning(f"{problem} Measure the loss with `lookonce eval`.")
                return engine
            if precision == "fp32":
                raise RunError(f"{problem} It is not used. Try another version of the runtime, or --device cpu.")
            if len(self._precisions) == 1:
                raise InputError(f"{problem} It is not used. Try a higher --precision.")
            del self._precisions[0], engine
            log.warning(f"{problem} Taking {self._precisions[0]} instead.")

    @abstractmethod
    def unchecked(self, size: Size, capacity: int) -> Engine: ...
