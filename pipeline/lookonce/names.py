"""The names that users give to cameras, zones and lines, and how they stay one word in a path or a topic."""

import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator

MAX_NAME = 50


def _checked(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise ValueError(f"should be 1 to {MAX_NAME} visible characters")
    return name


Name = Annotated[str, AfterValidator(_checked)]


def for_a_file(name: str) -> str:
    return _escaped(name, r'[%/\\:*?"<>|]|^\.|\.$')


def for_a_topic(name: str) -> str:
    return _escaped(name, r"[%/+#$]")


def _escaped(name: str, unsafe: str) -> str:
    """As in a URL, so two names never become one."""
    marked = {match.start() for match in re.finditer(unsafe, name)}
    return "".join(
        "".join(f"%{byte:02X}" for byte in sign.encode(errors="surrogatepass"))
        if place in marked or not sign.isprintable()
        else sign
        for place, sign in enumerate(name)
    )
