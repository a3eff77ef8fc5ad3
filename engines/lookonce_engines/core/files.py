"""Reads and writes files, with errors that a user can act on."""

import contextlib
import hashlib
import io
import os
import stat
from collections.abc import Iterator
from pathlib import Path

from lookonce_engines.core.errors import InputError

MEGABYTE = 1_000_000


def require_file(path: Path, limit_mb: int | None = None) -> None:
    """Raise `InputError` unless the path is an ordinary, readable file of at most `limit_mb` megabytes."""
    with _opened(path, limit_mb):
        pass


def read_bytes(path: Path, limit_mb: int) -> bytes:
    """Return a file's content. Raise `InputError` unless it is an ordinary, readable file within `limit_mb`."""
    with _opened(path, limit_mb) as file:
        return file.readall()


def _opened(path: Path, limit_mb: int | None) -> io.FileIO:
    """Open a file for reading, or raise `InputError` unless it is an ordinary, readable file within `limit_mb`.

    It makes few system calls, since a data set can have 100,000 files.
    """
    try:
        status = os.stat(path)  # noqa: PTH116
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path} is not an ordinary file.")
        if limit_mb is not None and status.st_size > limit_mb * MEGABYTE:
            raise InputError(f"{path} is larger than {limit_mb} MB, the limit for a file of its kind.")
        return io.FileIO(path)
    except PermissionError:
        raise InputError(f"{path} cannot be read: permission denied.") from None
    except InputError:
        raise
    except (OSError, ValueError) as error:
        is_absent = not os.path.lexists(path) or isinstance(error, FileNotFoundError)
        raise InputError(f"{path} does not exist." if is_absent else f"{path} cannot be read: {error}.") from None


def sibling_file(path: Path, suffix: str) -> Path | None:
    """Return the file with the same stem and this suffix, in lower or upper case, if there is one."""
    candidates = (path.with_suffix(suffix), path.with_suffix(suffix.upper()))
    return next(filter(Path.is_file, candidates), None)


def read_text(path: Path, limit_mb: int, errors: str = "strict") -> str:
    """Return a UTF-8 file's text, without a byte order mark and with each line ending in a plain newline.

    A file over `limit_mb` megabytes raises `InputError`. `errors` is as in `bytes.decode`.
    """
    try:
        text = io.StringIO(read_bytes(path, limit_mb).decode("utf-8-sig", errors), newline=None).read()
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def sha256(path: Path) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, content: bytes, sync: bool = False) -> None:
    """Write a file so that readers see either the old content or all of the new, even after a kill.

    With `sync`, that also holds after a power cut.
    """
    with draft_of(path) as draft, draft.open("wb") as file:
        file.write(content)
        if sync:
            file.flush()
            os.fsync(file.fileno())


@contextlib.contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Give the block a temporary file to write, which takes the place of `path` only if the block succeeds."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
