"""Says what the web server needs from the run or the cluster that it shows."""

from collections.abc import Collection
from typing import Any, Protocol

from lookonce.runtime.base.health import HealthReport
from lookonce.settings.areas import Areas


class View(Protocol):
    """Answers the web server, which calls these methods on threads of its own."""

    def sources(self) -> dict[str, dict[str, Any]]:
        """Return each source's `state`, its counts `results` and `inferred`, and its `idle` seconds since a result."""

    def health(self) -> list[HealthReport]:
        """Return the health of every camera, output, receiver and disk."""

    def areas(self, name: str) -> Areas:
        """Return the zones, lines and masks of a source."""

    def previews(self, names: Collection[str]) -> dict[str, bytes]:
        """Return a JPEG of the newest result of each of these sources that has one."""
