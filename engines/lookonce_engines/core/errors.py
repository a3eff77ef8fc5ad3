"""Defines the errors whose messages are written for the user."""

import difflib
from collections.abc import Iterable

from lookonce_engines.core.text.safe_text import without_secrets


class LookonceError(Exception):
    """Is the base of every error that lookonce raises on purpose. It hides the passwords in its message."""

    def __init__(self, *args: object) -> None:
        super().__init__(*(without_secrets(arg) if isinstance(arg, str) else arg for arg in args))


class InputError(LookonceError, ValueError):
    """Reports a file or setting that cannot be used. The message names the cause and the remedy."""


class RunError(LookonceError, RuntimeError):
    """Reports a failure after the work had begun."""


def summary_of(error: BaseException) -> str:
    """Return an error's message as one line. Of several lines, as in a traceback, the first and last are kept."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    return lines[0] if len(lines) == 1 else f"{lines[0]} {lines[-1]}"


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known word, to append to a message, or "" if none is close."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=0.75)
    return f" Did you mean '{close[0]}'?" if close else ""
