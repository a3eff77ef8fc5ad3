"""Checks the names that users give to cameras, zones and lines, and escapes them for paths and MQTT topics."""

import re
import sys
import unicodedata
from typing import Annotated

from pydantic import AfterValidator

MAX_NAME = 50  # characters
# Categories of Unicode.
_NOT_TEXT = ("Cc", "Cs", "Zl", "Zp")  # controls, broken code points and line breaks
_UNASSIGNED = "Cn"
# Windows takes these for devices in any folder, whatever their case and extension.
_WINDOWS_DEVICE = re.compile(r"(?i)(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)")


def _checked(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    is_text = all(unicodedata.category(character) not in _NOT_TEXT for character in name)
    if not (is_text and 0 < len(name) <= MAX_NAME):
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
    """Return the name with whatever has a meaning in an MQTT topic escaped."""
    return _escaped(name, r"[%/+#$]")


def _escaped(name: str, unsafe: str) -> str:
    """Escape what the pattern `unsafe` matches, and what is not text, as in a URL. So two names never become one."""
    unsafe_places = {match.start() for match in re.finditer(unsafe, name)}
    pieces = []
    for place, character in enumerate(name):
        if place in unsafe_places or unicodedata.category(character) in (*_NOT_TEXT, _UNASSIGNED):
            pieces += [f"%{byte:02X}" for byte in character.encode(errors="surrogatepass")]
        else:
            pieces.append(character)
    return "".join(pieces)
