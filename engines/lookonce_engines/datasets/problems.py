"""What is wrong with a data set. Readers go on past a bad file or line, so that one pass finds them all."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from lookonce_engines.core.errors import InputError

log = logging.getLogger(__name__)

_SHOWN_WARNINGS = 3


@dataclass
class Problems:
    errors: list[str] = field(default_factory=list)  # the labels cannot be trusted
    warnings: list[str] = field(default_factory=list)  # mended or left out

    @contextmanager
    def noting(self) -> Iterator[None]:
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
        if self.errors:
            more = len(self.errors) - 1
            raise InputError(self.errors[0] + f" `lookonce check-data` lists this and {more} more." * bool(more))
