"""Reads events from logs, which a kill may have damaged and other tools may have rewritten."""

import codecs
import gzip
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated, Any, Literal, Required, TypeGuard, cast

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from lookonce.events.event import LATEST_TIME, Event, PublicType
from lookonce.events.periods import PERIOD_FORMAT, WatchedPeriod
from lookonce_engines.core.errors import InputError

LONGEST_LINE = 1_000_000
_GZIP_MARK = b"\x1f\x8b"
_IN_RANGE = Field(gt=-LATEST_TIME, lt=LATEST_TIME)


@with_config(ConfigDict(strict=True, allow_inf_nan=False))
class _CheckedKeys(TypedDict, total=False):
    """Gives the types of the keys that the history and reports rely on."""

    id: Required[Annotated[str, Field(pattern=r"^[\x00-\x7f]*$")]]
    type: Required[Literal[PublicType, "alert"]]
    source: Required[str]
    at: Required[Annotated[float, Field(ge=0, lt=LATEST_TIME)]]
    time: Annotated[float, _IN_RANGE]
    zone: str
    inside: Annotated[int, _IN_RANGE]
    seconds: Annotated[float, _IN_RANGE]
    line: str
    direction: str
    speed: Annotated[float, _IN_RANGE] | None
    track: Annotated[int, _IN_RANGE]
    label: str
    score: float
    box: list[Any]
    size: float
    reason: str
    cause: str
    snapshot: str
    clip: str
    position: float


_CHECKER = TypeAdapter(_CheckedKeys).validator


def parse_line(line: bytes | str) -> dict[str, Any] | None:
    """Return the JSON object on a log's line, or None if the line is damaged."""
    try:
        value = json.loads(line.strip(b"\0") if isinstance(line, bytes) else line.strip("\0"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def is_event(value: Any) -> TypeGuard[Event]:
    """Say whether a value from a log is an event or an alert, with keys of the right types."""
    return _CHECKER.isinstance_python(value)


def parse_event(line: str) -> Event | None:
    """Return the event on a line, or None if there is none. For speed, it may lack the keys that are not checked."""
    try:
        return cast(Event, _CHECKER.validate_json(line))
    except ValidationError:  # only Python's parser takes a file's name that is not valid text
        value = parse_line(line)
        return value if is_event(value) else None


def fault_of(line: str) -> str:
    """Return a sentence for a message that says why a log's first line is no event, or "" if it is far from one."""
    if re.match(r"\s*\[\s*(\{|$)", line):
        return " A log has one event on each line, and not one JSON list of them."
    try:
        _CHECKER.validate_json(line)
    except ValidationError as error:
        problems = error.errors()
        if all(problem["loc"] and problem["type"] != "missing" for problem in problems):
            key = problems[0]["loc"][0]
            return f" In its first line, `{key}` {problems[0]['msg'].removeprefix('Input ')}."
    return ""


def parse_period(line: bytes | str) -> WatchedPeriod | None:
    """Return the watched period on a line, or None if it is damaged. Raise `InputError` for a later format."""
    value = parse_line(line) or {}
    if isinstance(version := value.get("format"), int) and version > PERIOD_FORMAT:
        raise InputError(f"A period has format {version}, and this version knows {PERIOD_FORMAT}. Upgrade lookonce.")
    try:
        return WatchedPeriod.model_validate(value)
    except ValidationError:
        return None


def text_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a log that is plain or gzipped, in UTF-8 or in the UTF-16 that PowerShell writes."""
    with path.open("rb") as file:
        start = file.peek(len(_GZIP_MARK))
        content = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if start.startswith(_GZIP_MARK) else file
        is_utf16 = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        with io.TextIOWrapper(content, "utf-16" if is_utf16 else "utf-8-sig", "replace") as text:
            while line := text.readline(LONGEST_LINE):
                yield line
