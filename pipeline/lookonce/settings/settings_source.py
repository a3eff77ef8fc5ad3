"""Remembers where a run's settings came from."""

from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from lookonce.settings.schema import Settings

S = TypeVar("S", bound=Settings)


class SettingsSource(NamedTuple):
    """Holds the flags or keywords and the config file's path, from which the settings can be read again."""

    given: dict[str, Any]
    config: Path | str | None = None
    are_flags: bool = True

    def read(self, schema: type[S]) -> S:
        """Return the settings of the config file as it is now, overridden by those that were given."""
        return schema.combine(self.given, self.config, self.are_flags)
