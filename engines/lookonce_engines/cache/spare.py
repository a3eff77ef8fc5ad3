"""Makes spare folders, which take new cache files while the cache is full or cannot be written.

They are temporary folders, private to this process, and are removed when it ends.
"""

import atexit
import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from lookonce_engines.cache import holds
from lookonce_engines.core.errors import InputError

log = logging.getLogger(__name__)

_IN_MEMORY = Path("/dev/shm")  # on Linux; the temporary folder is often on the very disk that is full
_PREFIX = "lookonce-cache-"
_OWNER = "in-use"  # a file in each spare folder, which its process keeps locked

_folders: dict[Path, Path] = {}  # by the folder that each is in
_reported: set[str] = set()
_lock = threading.Lock()


def folders() -> list[Path]:
    """Return the temporary folders that this process has made for files that the cache could not take."""
    return list(_folders.values())


def write(write_into: Callable[[Path], Path], cache: Path, cause: OSError) -> Path:
    """Write a file that the cache could not take into a temporary folder, and return what `write_into` returns.

    `write_into` is called with one such folder after another until it succeeds; if it never does, `InputError` is
    raised. `cache` is the cache's folder and `cause` is the error that writing there gave, both for the messages.
    """
    problem = f"Cannot write to the cache, {cache}: {cause.strerror or cause}."
    with _lock:
        for parent in _parents():
            with suppress(OSError):
                if not _is_usable(_folders.get(parent)):
                    _folders[parent] = _new_folder(parent)
                written = write_into(_folders[parent])
                if problem not in _reported:
                    _reported.add(problem)
                    log.warning(f"{problem} What is built lasts for this run only. Make room, or set LOOKONCE_CACHE.")
                return written
    raise InputError(f"{problem} Nor is there room in a temporary folder. Set LOOKONCE_CACHE to a folder with room.")


def _parents() -> list[Path]:
    try:
        return [Path(tempfile.gettempdir()), _IN_MEMORY]
    except FileNotFoundError:  # none of the usual places can be written
        return [_IN_MEMORY]


def _is_usable(folder: Path | None) -> bool:
    """Say whether a temporary cache folder has been made and is still there.

    The system may clean up its temporary files during a long run.
    """
    return folder is not None and (folder / _OWNER).exists()


def _new_folder(parent: Path) -> Path:
    """Make a temporary cache folder for this process in `parent`, after removing any that killed processes left."""
    for marker in parent.glob(f"{_PREFIX}*/{_OWNER}"):
        if not marker.parent.is_symlink() and holds.remove_unless_held(marker):  # its process was killed
            shutil.rmtree(marker.parent, ignore_errors=True)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
    atexit.register(_remove, folder, os.getpid())
    (folder / _OWNER).touch()
    holds.hold(folder / _OWNER)
    return folder


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked child inherits the exit handlers
        shutil.rmtree(folder, ignore_errors=True)
