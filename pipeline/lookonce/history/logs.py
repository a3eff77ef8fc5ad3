"""Reads events from logs, which a kill may have damaged and other tools may have rewritten."""

import codecs
import gzip
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeGuard, cast

from lookonce.events.event import Event, is_internal

LONGEST_LINE = 1_000_000
_GZIP_MARK = b"\x1f\x8b"
_LATEST_TIME = 2**37  # Unix seconds; some 4000 years from now, which `datetime` can still show
_NUMBER = (int, float)
# The types of the keys that the history relies on.
_REQUIRED = {"id": str, "type": str, "source": str, "at": _NUMBER}
_OPTIONAL = {
    **dict.fromkeys(("zone", "line", "label", "clip", "snapshot", "cause"), str),
    **dict.fromkeys(("time", "seconds", "position", "score", "size"), _NUMBER),
    "track": int,
    "box": list,
}


def parse_line(line: bytes | str) -> dict[str, Any] | None:
    """Return the JSON object on a log's line, or None if the line is damaged."""
    try:
        value = json.loads(line.strip(b"\0") if isinstance(line, bytes) else line.strip("\0"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def is_event(value: Any) -> TypeGuard[Event]:
    """Say whether a value from a log is an event or an alert, with keys of the right types."""
    if not isinstance(value, dict):
        return False
    if not all(isinstance(value.get(key), kind) for key, kind in _REQUIRED.items()):  # type: ignore[arg-type]
        return False
    if not all(isinstance(value[key], kind) for key, kind in _OPTIONAL.items() if key in value):  # type: ignore[arg-type]
        return False
    are_in_range = all(abs(value.get(key, 0)) < _LATEST_TIME for key in ("at", "time", "seconds", "track"))
    return are_in_range and value["at"] >= 0 and value["id"].isascii() and not is_internal(cast(Event, value))


def text_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a log that is plain or gzipped, in UTF-8 or in the UTF-16 that PowerShell writes."""
    with path.open("rb") as file:
        start = file.peek(len(_GZIP_MARK))
        content = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if start.startswith(_GZIP_MARK) else file
        is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        with io.TextIOWrapper(content, "utf-16" if is_utf16 else "utf-8-sig", "replace") as text:
            while line := text.readline(LONGEST_LINE):
                yield line
