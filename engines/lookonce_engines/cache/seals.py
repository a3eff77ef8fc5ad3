"""Tells intact entries from damaged ones.

An entry's seal is a small file beside it. It holds the entry's checksum, and its time is that of the last use.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from lookonce_engines.core.files import sha256, write_atomically

SUFFIX = ".seal"


def seal_file(path: Path) -> Path:
    """Return the path of an entry's seal."""
    return path.with_name(path.name + SUFFIX)


def reserve(path: Path) -> None:
    """Give the entry a seal, if only an empty one. Pruning takes nothing without a seal, which may be a user's file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    seal_file(path).touch()


def store(path: Path, content: bytes) -> Path:
    """Write an entry and seal it."""
    reserve(path)
    write_atomically(path, content, sync=True)
    write_atomically(seal_file(path), f"{hashlib.sha256(content).hexdigest()} {_stamp(path)}".encode())
    return path


def is_intact(path: Path) -> bool:
    """Say whether the entry matches its seal. One that has not been touched is spared the time to hash it."""
    try:
        checksum, _, stamp = seal_file(path).read_text("ascii", "replace").partition(" ")
        return stamp == _stamp(path) or checksum == sha256(path)
    except OSError:
        return False


def mark_used(path: Path) -> None:
    """Note that the entry was used just now, so that pruning takes it last."""
    with suppress(OSError):  # a cache that is read-only is not pruned either
        os.utime(seal_file(path))


def _stamp(path: Path) -> str:
    """Return the file's size and times, which any write to it changes."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
