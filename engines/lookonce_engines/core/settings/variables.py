"""Fills environment variables into the text of a setting."""

import os
import re
from urllib.parse import quote

VARIABLE = re.compile(r"\$(\$?)\{(\w+)\}")


def expand_variables(text: str, escape: bool = False) -> str:
    """Replace each ${NAME} in the text with that environment variable, percent-encoded for a URL if `escape` is set.

    $${NAME} gives a literal ${NAME}. A variable that is unset or empty raises `ValueError`.
    """

    def value(match: re.Match[str]) -> str:
        if match[1]:
            return match[0][1:]
        found = os.environ.get(match[2], "").rstrip("\r\n")
        if not found:
            raise ValueError(f"needs the environment variable {match[2]}, which is not set")
        return quote(found, safe="") if escape else found

    return VARIABLE.sub(value, text)
