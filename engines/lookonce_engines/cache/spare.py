"""Makes private folders that take new entries while the cache cannot. They are removed when the process ends."""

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
_OWNER = "in-use"  # a file that the folder's process holds

_folders: dict[Path, Path] = {}  # by the folder that each is in
_reported: set[str] = set()
_lock = threading.Lock()


def folders() -> list[Path]:
    """Return the spare folders that this process has made."""
    return list(_folders.values())


def write(write_into: Callable[[Path], Path], cache: Path, cause: OSError) -> Path:
    """Call `write_into` with one spare folder after another until it succeeds, and return its result."""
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
    """Say whether the folder is still there. The system may clean up its temporary folder during a long run."""
    return folder is not None and (folder / _OWNER).exists()


def _new_folder(parent: Path) -> Path:
    """Make a spare folder for this process, after removing those that killed processes left."""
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
