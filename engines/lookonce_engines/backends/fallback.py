"""What `auto` means on a machine with a GPU: each back end in turn, until one works."""

import logging
import threading
import traceback
from collections.abc import Callable, Mapping
from typing import TypeVar

from lookonce_engines.backends.backend import Backend
from lookonce_engines.backends.engine import Engine, Plan
from lookonce_engines.core.errors import InputError, summary_of
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.core.isolation import Cancelled

log = logging.getLogger(__name__)

T = TypeVar("T")


class Unavailable(InputError):
    """A back end is not installed, or is known not to suit this machine or model. Nothing has failed."""


class FallbackBackend(Backend):
    """Stands for the first back end that works, and moves on for good when that fails.

    `options` makes each one's backend, by the name that the log gives it. The last one's errors are raised.
    """

    def __init__(self, options: Mapping[str, Callable[[], Backend]], gpu_name: str) -> None:
        self._options = list(options.items())
        self._gpu_name = gpu_name
        self._current: Backend | None = None  # of the first option
        self._lock = threading.RLock()
        self._with_fallback(lambda backend: None)

    @property
    def plan(self) -> Plan:
        assert self._current
        return self._current.plan

    def load(self, size: Size, capacity: int) -> Engine:
        return self._with_fallback(lambda backend: backend.load(size, capacity))

    def abandon(self, backend: str, error: Exception) -> bool:
        with self._lock:
            if backend != self.name:  # it has been left already
                return True
            if len(self._options) == 1:
                return False
            self._with_fallback(lambda backend: None, current_failure=error)
            return True

    def new_input(self, size: Size) -> Pixels:
        assert self._current
        try:
            return self._current.new_input(size)
        except Exception:  # every engine also reads ordinary memory, and `load` reports a GPU that fails
            return super().new_input(size)

    def _with_fallback(self, work: Callable[[Backend], T], current_failure: Exception | None = None) -> T:
        """Move on only to a back end that succeeds: if all fail, the fault lies with the model or the settings."""
        with self._lock:
            failures: dict[str, Exception] = {}
            for position, (name, make) in enumerate(self._options):
                if current_failure and position == 0:
                    failures[name] = current_failure
                    continue
                try:
                    backend = self._current if self._current and position == 0 else make()
                    outcome = work(backend)
                except Cancelled:
                    raise
                except Exception as error:
                    traceback.clear_frames(error.__traceback__)  # their variables would keep the GPU's memory
                    failures[name] = error
                else:
                    del self._options[:position]
                    self._adopt(backend)
                    self._explain(failures)
                    return outcome
            _, last = failures.popitem()
            if others := {name: error for name, error in failures.items() if str(error) != str(last)}:
                log.warning(_reasons(others))
            raise last

    def _adopt(self, backend: Backend) -> None:
        self._current = backend
        self.name = backend.name
        self.device = backend.device
        self.capacities = backend.capacities
        self.model = backend.model
        self.preferences = backend.preferences
        self.precision = backend.precision

    def _explain(self, failures: Mapping[str, Exception]) -> None:
        has_failed = not all(isinstance(error, Unavailable) for error in failures.values())
        if failures and self.device == "cpu":
            advice = f"Running on the CPU, though there is a GPU ({self._gpu_name}). {_reasons(failures)}"
            log.log(logging.WARNING if has_failed else logging.INFO, advice)
        elif has_failed:
            log.warning(f"Running with {self.name} on {self.device}. {_reasons(failures)}")


def _reasons(failures: Mapping[str, Exception]) -> str:
    return " ".join(f"{name}: {summary_of(error).rstrip('.')}." for name, error in failures.items())
