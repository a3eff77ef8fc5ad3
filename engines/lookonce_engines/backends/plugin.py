"""Defines how a back end describes itself to the registry and to `lookonce doctor`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from lookonce_engines.core.errors import InputError

if TYPE_CHECKING:
    from lookonce_engines.backends.backend import Backend, Preferences
    from lookonce_engines.models.model import Model


class Unavailable(InputError):
    """Reports that a back end is not installed, or is known not to suit this machine or model.

    Unlike other errors, it does not mean that something is broken, so `auto` moves on without a warning.
    """


class BackendPlugin(ABC):
    """Says where a back end can run and what it lacks, and opens it.

    Every command imports every plugin, so a plugin imports its runtime only inside its methods.
    """

    name: str  # as --backend takes it
    title: str  # as messages spell it
    automatic_devices: tuple[str, ...]  # the kinds of device on which `auto` may take it: cuda, mps or cpu
    runs_engine_files = False

    @abstractmethod
    def open(self, model: Model, preferences: Preferences) -> Backend:
        """Return the back end for this model, or raise `InputError` with the reason and the remedy."""

    def suits(self, model: Model, preferences: Preferences) -> bool:
        """Say whether `--backend auto` should try this back end. One that does not suit is skipped with no message."""
        return True

    @abstractmethod
    def device_to_check(self, model: Model, preferences: Preferences) -> str | None:
        """Return the device on which `lookonce doctor` tries this back end, or None to skip the back end.

        This is asked only when the user has not named a back end.
        """

    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Return the installed version, or "none", of each package that this back end needs.

        The keys are the names that `lookonce doctor` prints.
        """

    def advice(self) -> list[str]:
        """Return what `doctor` advises the user to install or mend for this back end."""
        return []


def installed_version(package: str) -> str:
    """Return the version of a package without importing it, or "none" if it is not installed."""
    import importlib.metadata  # slow to import, and a run does without it

    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "none"
