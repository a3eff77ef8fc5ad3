"""Compares a GPU's engines with fp32 on the CPU whenever they are loaded. The comparison also warms the engines up."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack

from typing_extensions import override

from lookonce_engines.backends.backend import Backend, Preferences
from lookonce_engines.backends.checks.agreement import Disagreement
from lookonce_engines.backends.checks.reference import reference_for
from lookonce_engines.backends.engine import Engine, Plan
from lookonce_engines.core.errors import InputError, RunError
from lookonce_engines.core.geometry import Size
from lookonce_engines.core.text.keywords import logger_with_keywords
from lookonce_engines.models.contract import Precision
from lookonce_engines.models.model import Model

log = logger_with_keywords(__name__)


class CheckedBackend(Backend):
    """Is the base of the back ends that return an engine only if its answers agree with fp32 on the CPU.

    With the precision `auto`, it tries the float precisions in the order in which they are `offered`.
    """

    def __init__(self, model: Model, preferences: Preferences, offered: Sequence[Precision]) -> None:
        super().__init__(model, preferences, offered)
        floats = [precision for precision in offered if precision != "int8"]
        self._precisions = floats if self.precision == "auto" else [self.precision]  # the current one comes first

    @property
    @override
    def plan(self) -> Plan:
        return Plan(self._precisions[0])

    @override
    def load(self, size: Size, capacity: int) -> Engine:
        reference = reference_for(self.model, size)
        while True:
            with ExitStack() as unless_accepted:
                engine = unless_accepted.enter_context(self.load_unchecked(size, capacity))
                if self._accept(reference.compare(engine)):
                    unless_accepted.pop_all()
                    return engine

    @abstractmethod
    def load_unchecked(self, size: Size, capacity: int) -> Engine:
        """Return a new engine in the current precision, without comparing its answers with the CPU's."""

    def _accept(self, difference: Disagreement) -> bool:
        """Say whether an engine whose answers differ this much from the CPU's may be used.

        If not, move on to the next precision, or raise an error if none is left to try.
        """
        precision = self._precisions[0]
        if difference.suits(precision):
            return True
        problem = f"The {precision} engine of {self.name} on {self.device} disagrees with the CPU: {difference}."
        if precision == "int8" and difference.is_tolerable:
            log.warning(f"{problem} Measure the loss with `lookonce eval`.")
            return True
        if precision == "fp32":
            raise RunError(f"{problem} It is not used. Try another version of the runtime, or --device cpu.")
        if len(self._precisions) == 1:
            raise InputError(f"{problem} It is not used. Try a higher --precision.")
        del self._precisions[0]
        log.warning(f"{problem} Taking {self._precisions[0]} instead.")
        return False
