"""Rewords messages for Python programs: each flag that a message names becomes the matching keyword."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from lookonce_engines.core.errors import LookonceError

# Each phrase that names a command, and what a Python caller gets in its place.
_INSTEAD_OF_COMMANDS = {
    "Use `lookonce classify`.": "Use `Classifier`.",
    "Use `lookonce run`.": "Use `Detector`.",
    "`lookonce info` lists its classes.": "`Detector(model).names` lists its classes.",
    "Measure the loss with `lookonce eval`.": 'Compare its results with those of precision="fp32".',
    "from `lookonce build` on a machine": "that was built on a machine",
    "written by `lookonce build`": "written by lookonce",
    ", or let `lookonce tree` write the file": "",
}
_SWITCHES = ("overwrite", "adaptive", "track", "tiles", "show")
_VALUES = r"auto|cpu|cuda(?::\d+)?|mps|copy|letterbox|int8|[bf][fp]\d\d|tensorrt|torch|yolo[\w-]+|[\w-]*detr|end-to-end"
# Either something in backticks, which is left alone, or a flag that is no part of a path, perhaps with its value.
_FLAG = re.compile(rf"`[^`]*`|(?<!\S)--(?P<name>[a-z][a-z-]*+)(?![\w/]|\.\w)(?: (?P<value>{_VALUES})\b| FILE)?")


def with_keywords(message: str) -> str:
    """Return the message with keywords for its flags, such as `device="cpu"` for `--device cpu`, and no commands."""
    for advice, replacement in _INSTEAD_OF_COMMANDS.items():
        message = message.replace(advice, replacement)
    return _FLAG.sub(_as_keyword, message)


@contextmanager
def errors_with_keywords() -> Iterator[None]:
    """Reword the message of any `LookonceError` that leaves the block. This also works as a decorator."""
    try:
        yield
    except LookonceError as error:
        error.args = tuple(with_keywords(part) if isinstance(part, str) else part for part in error.args)
        raise


def logger_with_keywords(name: str) -> logging.Logger:
    """Return a logger that rewords flags as keywords. `as_written` gives the command line the original message."""
    logger = logging.getLogger(name)
    logger.addFilter(_reword)
    return logger


def as_written(record: logging.LogRecord) -> str:
    """Return a log record's message as it was written, with flags and not keywords."""
    return getattr(record, "with_flags", None) or record.getMessage()


def _reword(record: logging.LogRecord) -> bool:
    record.with_flags = record.getMessage()
    record.msg = with_keywords(record.getMessage())
    record.args = ()
    return True


def _as_keyword(match: re.Match[str]) -> str:
    if not match["name"]:
        return match[0]
    keyword = match["name"].replace("-", "_")
    if match["value"]:
        return f'{keyword}="{match["value"]}"'
    if keyword.startswith("no_"):
        return f"{keyword.removeprefix('no_')}=False"
    return f"{keyword}=True" if keyword in _SWITCHES else f"`{keyword}`"
