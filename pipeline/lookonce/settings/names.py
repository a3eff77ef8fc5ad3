"""The names that users give to cameras, zones and lines, and how they stay one word in a path or a topic."""

import re
import sys
import unicodedata
from typing import Annotated

from pydantic import AfterValidator

MAX_NAME = 50
_NOT_TEXT = ("Cc", "Cs", "Zl", "Zp")  # controls, broken code points and line breaks
# Windows takes these for devices in any folder, whatever their case and extension.
_WINDOWS_DEVICE = re.compile(r"(?i)(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)")


def _checked(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    if not (0 < len(name) <= MAX_NAME and not any(unicodedata.category(sign) in _NOT_TEXT for sign in name)):
        raise ValueError(f"should be 1 to {MAX_NAME} characters on one line")
    return name


Name = Annotated[str, AfterValidator(_checked)]


def for_a_file(name: str) -> str:
    """Return the name with whatever a file's name cannot hold escaped."""
    return not_a_device(_escaped(name, r'[%/\\:*?"<>|]|^\.|\.$'))


def not_a_device(file_name: str) -> str:
    """Escape the first letter of a name such as `aux` on Windows. Elsewhere it is an ordinary name, and stays."""
    return _escaped(file_name, "^.") if sys.platform == "win32" and _WINDOWS_DEVICE.match(file_name) else file_name


def for_a_topic(name: str) -> str:
    return _escaped(name, r"[%/+#$]")


def _escaped(name: str, unsafe: str) -> str:
    """As in a URL, so two names never become one."""
    marked = {match.start() for match in re.finditer(unsafe, name)}
    return "".join(
        "".join(f"%{byte:02X}" for byte in sign.encode(errors="surrogatepass"))
        if place in marked or unicodedata.category(sign) in (*_NOT_TEXT, "Cn")
        else sign
        for place, sign in enumerate(name)
    )
