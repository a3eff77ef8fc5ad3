"""Reading the files that users name, with errors that they can act on."""

import hashlib
import os
from pathlib import Path

from lookonce_engines.errors import InputError

MEGABYTE = 1_000_000


def require_file(path: Path, limit_mb: int | None = None) -> None:
    if not os.path.isfile(path):  # noqa: PTH113  # Path.is_file raises for a name that is too long
        raise InputError(f"{path} is not an ordinary file." if os.path.lexists(path) else f"{path} does not exist.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} cannot be read: permission denied.")
    if limit_mb is not None and path.stat().st_size > limit_mb * MEGABYTE:
        raise InputError(f"{path} is larger than {limit_mb} MB, the limit for a file of its kind.")


def beside(path: Path, suffix: str) -> Path | None:
    return next((p for p in (path.with_suffix(suffix), path.with_suffix(suffix.upper())) if p.is_file()), None)


def read_text(path: Path, limit_mb: int, errors: str = "strict") -> str:
    require_file(path, limit_mb)
    try:
        text = path.read_text(encoding="utf-8-sig", errors=errors)
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_atomically(path: Path, content: bytes, sync: bool = False) -> None:
    """Readers see the old file or the whole new one, even after a kill or, with `sync`, a power cut."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
