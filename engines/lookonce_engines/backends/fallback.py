"""Carries out `--backend auto` on a machine with a GPU, by trying each back end in turn until one works."""

import logging
import threading
import traceback
from collections.abc import Callable, Mapping
from typing import TypeVar

from typing_extensions import override

from lookonce_engines.backends.backend import Backend
from lookonce_engines.backends.engine import Engine, Plan
from lookonce_engines.backends.plugin import Unavailable
from lookonce_engines.core.concurrency.isolation import Cancelled
from lookonce_engines.core.errors import summary_of
from lookonce_engines.core.geometry import Pixels, Size
from lookonce_engines.core.text.keywords import logger_with_keywords

log = logger_with_keywords(__name__)

T = TypeVar("T")


class FallbackBackend(Backend):
    """Passes its work to the first back end that works, and moves on to the next for good when that one fails.

    `openers` maps each back end's title, as the log shows it, to a function that opens it, in order of preference. If
    all of them fail, the last one's error is raised. `gpu_name` is for the message that says the GPU goes unused.
    """

    def __init__(self, openers: Mapping[str, Callable[[], Backend]], gpu_name: str) -> None:
        self._openers = list(openers.items())  # the opener of the current back end comes first
        self._gpu_name = gpu_name
        self._current: Backend | None = None
        self._lock = threading.RLock()
        self._with_fallback(_do_nothing)

    @property
    @override
    def plan(self) -> Plan:
        assert self._current
        return self._current.plan

    @override
    def load(self, size: Size, capacity: int) -> Engine:
        return self._with_fallback(lambda backend: backend.load(size, capacity))

    @override
    def fall_back(self, failed_backend: str, error: Exception) -> bool:
        with self._lock:
            if failed_backend != self.name:  # another thread has moved on already
                return True
            if len(self._openers) == 1:
                return False
            self._with_fallback(_do_nothing, current_failure=error)
            return True

    @override
    def new_input(self, size: Size) -> Pixels:
        assert self._current
        try:
            return self._current.new_input(size)
        except Exception:  # every engine also reads ordinary memory, and `load` reports a GPU that fails
            return super().new_input(size)

    def _with_fallback(self, work: Callable[[Backend], T], current_failure: Exception | None = None) -> T:
        """Return what `work` gives with the first back end on which it succeeds, and make that one the current one.

        `current_failure` is an error that the current back end has raised already, so that it is not tried again. If
        `work` fails on every back end, the current one stays: the fault then lies with the model or the settings.
        """
        with self._lock:
            failures: dict[str, Exception] = {}
            for position, (title, open_backend) in enumerate(self._openers):
                if current_failure and position == 0:
                    failures[title] = current_failure
                    continue
                try:
                    backend = self._current if self._current and position == 0 else open_backend()
                    outcome = work(backend)
                except Cancelled:
                    raise
                except Exception as error:
                    traceback.clear_frames(error.__traceback__)  # their variables would keep the GPU's memory
                    failures[title] = error
                else:
                    del self._openers[:position]
                    self._adopt(backend)
                    self._explain(failures)
                    return outcome
            _, last_error = failures.popitem()
            other_failures = {title: error for title, error in failures.items() if str(error) != str(last_error)}
            if other_failures:
                log.warning(_reasons(other_failures))
            raise last_error

    def _adopt(self, backend: Backend) -> None:
        self._current = backend
        self.name = backend.name
        self.device = backend.device
        self.capacities = backend.capacities
        self.model = backend.model
        self.preferences = backend.preferences
        self.precision = backend.precision

    def _explain(self, failures: Mapping[str, Exception]) -> None:
        """Log one line on why faster back ends were passed over. It is a warning only if one really failed."""
        has_failed = not all(isinstance(error, Unavailable) for error in failures.values())
        if failures and self.device == "cpu":
            advice = f"Running on the CPU, though there is a GPU ({self._gpu_name}). {_reasons(failures)}"
            log.log(logging.WARNING if has_failed else logging.INFO, advice)
        elif has_failed:
            log.warning(f"Running with {self.name} on {self.device}. {_reasons(failures)}")


def _do_nothing(backend: Backend) -> None:
    """Do nothing. It is the `work` given to `_with_fallback` when a back end only has to be opened."""


def _reasons(failures: Mapping[str, Exception]) -> str:
    return " ".join(f"{title}: {summary_of(error).rstrip('.')}." for title, error in failures.items())
