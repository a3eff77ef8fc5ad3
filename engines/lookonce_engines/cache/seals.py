"""Tells intact cache files from damaged ones.

Each cache file has a small file beside it, called its seal. The seal holds the file's checksum, size and times. The
seal's own modification time says when the cache file was last used.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from lookonce_engines.core.files import sha256, write_atomically

SUFFIX = ".seal"


def seal_file(path: Path) -> Path:
    """Return the path of a cache file's seal, the small file beside it that holds its checksum."""
    return path.with_name(path.name + SUFFIX)


def reserve(path: Path) -> None:
    """Mark `path` as belonging to the cache, by giving it a seal (a checksum file beside it), if only an empty one.

    Pruning never deletes a file without a seal, since that may be the user's own.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    seal_file(path).touch()


def store(path: Path, content: bytes) -> Path:
    """Write a cache file and its seal (the checksum file beside it), and return `path`."""
    reserve(path)
    write_atomically(path, content, sync=True)
    write_atomically(seal_file(path), f"{hashlib.sha256(content).hexdigest()} {_stamp(path)}".encode())
    return path


def is_intact(path: Path) -> bool:
    """Say whether a cache file exists and matches its seal, the checksum file beside it.

    To save time, the file is hashed only if its size or times have changed since it was written.
    """
    try:
        checksum, _, stamp = seal_file(path).read_text("ascii", "replace").partition(" ")
        return stamp == _stamp(path) or checksum == sha256(path)
    except OSError:
        return False


def mark_used(path: Path) -> None:
    """Note that a cache file was used just now, so that it is the last to be deleted when the cache is too large."""
    with suppress(OSError):  # a cache that is read-only is not pruned either
        os.utime(seal_file(path))


def _stamp(path: Path) -> str:
    """Return the file's size and times, which any write to it changes."""
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
