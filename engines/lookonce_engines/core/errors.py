"""Errors whose message is written for the user."""

import difflib
from collections.abc import Iterable

from lookonce_engines.core.text.safe_text import without_secrets


class LookonceError(Exception):
    """Base of every error that lookonce raises on purpose. An address in its message loses its password."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(without_secrets(arg) if isinstance(arg, str) else arg for arg in args))


class InputError(LookonceError, ValueError):
    """A file or setting cannot be used. The message names the cause and the remedy."""


class RunError(LookonceError, RuntimeError):
    """Something failed after the work had begun."""


def summary_of(error: BaseException) -> str:
    """Return an error as one line. Of a message with a traceback in it, that is the first line and the last."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    return lines[0] if len(lines) == 1 else f"{lines[0]} {lines[-1]}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no known word is close."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=0.75)
    return f" Did you mean '{close[0]}'?" if close else ""
