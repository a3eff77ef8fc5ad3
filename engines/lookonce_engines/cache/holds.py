"""Marks files as in use, so that no process prunes them from the cache.

The mark, called a hold, is a shared lock on an open file, so it ends with the process, however that ends. Windows needs
no lock, since it does not delete a file that is open.
"""

import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

_MAX_HELD_ENTRIES = 64  # each takes a file descriptor, and a run needs about ten

_held_entries: dict[Path, int] = {}  # the least recently used comes first
_lock = threading.Lock()


def hold(path: Path) -> int:
    """Mark a file as in use, so that `remove_unless_held` spares it until the returned file descriptor is closed."""
    descriptor = os.open(path, os.O_RDONLY)
    if sys.platform != "win32":
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(descriptor, fcntl.LOCK_SH)
    return descriptor


def hold_entry(path: Path) -> bool:
    """Mark a cache file as in use by this process, so that it is not pruned, and say whether it still exists.

    Only the `_MAX_HELD_ENTRIES` most recently used files stay marked.
    """
    try:
        descriptor = hold(path)
    except OSError:
        return False
    with _lock:
        if path in _held_entries:
            os.close(_held_entries.pop(path))
        _held_entries[path] = descriptor
        if len(_held_entries) > _MAX_HELD_ENTRIES:
            os.close(_held_entries.pop(next(iter(_held_entries))))
    return path.exists()


def remove_unless_held(path: Path) -> bool:
    """Delete a file unless a process has locked it or marked it as in use, and say whether it is gone."""
    try:
        if sys.platform == "win32":
            path.unlink()
        else:
            with path.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True
