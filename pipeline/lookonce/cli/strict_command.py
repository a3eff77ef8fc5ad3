"""Checks the arguments of every command for mistakes that Typer lets through."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

from typer.core import TyperCommand, TyperOption

from lookonce_engines.core.errors import InputError


class StrictCommand(TyperCommand):
    """Refuses a repeated flag, of which Typer would keep only the last, and a URL in place of a path."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse the arguments as Typer does, and raise `InputError` for those two mistakes."""
        _, _, in_order = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(in_order).items():
            if count > 1 and isinstance(parameter, TyperOption):
                _check_repeated(parameter, args)
        rest = super().parse_args(ctx, args)
        for parameter in self.params:
            given = ctx.params.get(parameter.name or "")
            values = given if isinstance(given, list | tuple) else [given]
            if any(_is_a_url(value) for value in values):
                name = parameter.opts[0] if isinstance(parameter, TyperOption) else parameter.metavar
                raise InputError(f"{name} should be a file or folder, not a URL.")
        return rest


def _check_repeated(option: TyperOption, words: list[str]) -> None:
    flag = option.opts[0]
    if not (option.is_flag or option.multiple):
        advice = "Give it once, with commas between the names." if flag == "--classes" else "Keep one."
        raise InputError(f"{flag} is given more than once. {advice}")
    for opposite in option.secondary_opts:
        if flag in words and opposite in words:
            raise InputError(f"{flag} and {opposite} are both given. Keep one.")


def _is_a_url(value: object) -> bool:
    """Say whether a path was typed as a URL. `Path` has merged its two slashes, and one letter would be a drive."""
    return isinstance(value, Path) and bool(re.match(r"\w{2,}:[/\\]", str(value)))
