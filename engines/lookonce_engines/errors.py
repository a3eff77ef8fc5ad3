"""Errors whose message is written for the user."""

import difflib
from collections.abc import Iterable


class LookonceError(Exception):
    """Base of every error that lookonce raises on purpose."""


class InputError(LookonceError, ValueError):
    """A file or setting cannot be used. The message names the cause and the remedy."""


class RunError(LookonceError, RuntimeError):
    """Something failed after the work had begun."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no known word is close."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1, cutoff=0.75)
    return f" Did you mean '{close[0]}'?" if close else ""
