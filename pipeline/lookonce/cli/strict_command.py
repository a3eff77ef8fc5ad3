"""Checks the arguments of every command for mistakes that Typer lets through."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperOption

from lookonce_engines.core.errors import InputError

_CLASS_LISTS = ("--classes", "--blur")
_PLAIN_WORDS = re.compile(r"\w[\w ,-]*")  # unlike an address, or a file's name with its suffix


class StrictCommand(TyperCommand):
    """Refuses a repeated flag, a list with spaces in place of commas, and a URL in place of a path."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse the arguments as Typer does, and raise `InputError` for those mistakes."""
        parsed, _, in_order = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(in_order).items():
            if count > 1 and isinstance(parameter, TyperOption):
                _check_repeated(parameter, args)
        repeatable = [each.opts[0] for each in self.params if each.multiple and each.name in ("model", "size")]
        if isinstance(sources := parsed.get("sources"), tuple):
            _check_lists([*_CLASS_LISTS, *repeatable], args, sources)
        rest = super().parse_args(ctx, args)
        for parameter in self.params:
            given = ctx.params.get(parameter.name or "")
            values = given if isinstance(given, list | tuple) else [given]
            if any(_is_a_url(value) for value in values):
                name = parameter.opts[0] if isinstance(parameter, TyperOption) else parameter.metavar
                raise InputError(f"{name} should be a file or folder, not a URL.")
        return rest


def _check_repeated(option: TyperOption, words: list[str]) -> None:
    """Refuse a repeated flag, of which Typer would keep only the last."""
    flag = option.opts[0]
    if not (option.is_flag or option.multiple):
        advice = "Give it once, with commas between the names." if flag in _CLASS_LISTS else "Keep one."
        raise InputError(f"{flag} is given more than once. {advice}")
    for opposite in option.secondary_opts:
        if flag in words and opposite in words:
            raise InputError(f"{flag} and {opposite} are both given. Keep one.")


def _check_lists(flags: Collection[str], words: list[str], sources: Sequence[str]) -> None:
    """Refuse a list's second value that has become a source, as in `--classes person car` and `--size 320 512`.

    Such a number would be taken for a webcam, and the run would wait for that for ever.
    """
    for flag, value, following in zip(words, words[1:], words[2:], strict=False):
        is_plain = _PLAIN_WORDS.fullmatch(value) and _PLAIN_WORDS.fullmatch(following)
        if not (flag in flags and is_plain and following in sources):
            continue
        is_a_webcam = following.isdecimal() and (following == sources[0] or not value[0].isdecimal())
        if not (is_a_webcam or following == "demo" or os.path.lexists(following)):
            listed = f"{value.rstrip(',')},{following.rstrip(',')}"
            raise InputError(f"There is no source '{following}'. A list takes commas, as in {flag} {listed}.")


def _is_a_url(value: object) -> bool:
    """Say whether a path was typed as a URL. `Path` has merged its two slashes, and one letter would be a drive."""
    return isinstance(value, Path) and bool(re.match(r"\w{2,}:[/\\]", str(value)))
