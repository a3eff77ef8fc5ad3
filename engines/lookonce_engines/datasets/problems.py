"""Collects what is wrong with a data set. Readers go on past a bad file or line, so one pass finds everything."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lookonce_engines.core.errors import InputError

log = logging.getLogger(__name__)

_SHOWN_WARNINGS = 3


@dataclass
class Problems:
    """Holds the errors and warnings about a data set, as sentences for the user."""

    errors: list[str] = field(default_factory=list)  # the labels cannot be trusted
    warnings: list[str] = field(
        default_factory=list
    )  # about faults that were mended, or whose box or picture was left out

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Catch an InputError in the block, and add it to the errors."""
        try:
            yield
        except InputError as error:
            self.errors.append(str(error))

    def log_warnings(self) -> None:
        """Log the first few warnings, and how many more there are."""
        warnings = list(dict.fromkeys(self.warnings))
        for warning in warnings[:_SHOWN_WARNINGS]:
            log.warning(warning)
        if len(warnings) > _SHOWN_WARNINGS:
            log.warning(f"There are {len(warnings) - _SHOWN_WARNINGS} more warnings: `lookonce check-data` lists all.")

    def refuse_errors(self) -> None:
        """Raise the first error as an InputError, if there is one."""
        if not self.errors:
            return
        message, *others = self.errors
        if others:
            message += f" `lookonce check-data` lists this and {len(others)} more."
        raise InputError(message)
