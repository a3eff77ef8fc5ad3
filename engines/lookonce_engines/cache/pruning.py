"""Keeps the cache within its size limit. It deletes only files whose names have the forms that the cache uses."""

import logging
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lookonce_engines.cache import seals
from lookonce_engines.cache.holds import remove_unless_held
from lookonce_engines.cache.locking import lock_file
from lookonce_engines.core.files import MEGABYTE

log = logging.getLogger(__name__)

DOWNLOADS = "weights"  # the name of the cache's sub-folder for downloads
MAX_BYTES = 5000 * MEGABYTE  # three times what the zoo's largest model needs

_ABANDONED_AFTER_SECONDS = 3600  # a draft that is being written changes all the time

# The names that the cache gives. A draft is a file that is still being written.
_ENTRY = r"[0-9a-f]{32}\.\w+"
_DOWNLOAD = rf"{DOWNLOADS}/[\w-]+\.(weights|tree|names|onnx|safetensors)"
_SEAL = re.compile(rf"{_ENTRY}\.seal")
_LOCK = re.compile(rf"({_ENTRY}|{_DOWNLOAD})\.lock")
_DRAFT = re.compile(rf"(\.{_ENTRY}(\.seal)?|{DOWNLOADS}/\.[\w-]+\.weights)\.\d+\.tmp|{_DOWNLOAD}\.part")


class _Entry(NamedTuple):
    used_at: float
    size: int
    path: Path


def prune(folder: Path) -> None:
    """Shrink a cache folder to `MAX_BYTES`, by deleting the least recently used files that are not in use.

    Lock files and half-written files that killed processes left behind are deleted too.
    """
    entries = []
    for path in _files_in(folder):
        name = path.relative_to(folder).as_posix()
        with suppress(OSError):  # another process may be pruning too
            if _LOCK.fullmatch(name):
                remove_unless_held(path)
            elif _DRAFT.fullmatch(name) and time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                path.unlink()
            elif _SEAL.fullmatch(name):
                entries.append(_entry_of(path))
    total = sum(entry.size for entry in entries)
    freed = 0
    for entry in sorted(entries):
        if total - freed > MAX_BYTES and _remove(entry.path):
            freed += entry.size
    if freed:
        log.info(f"Removed {freed / MEGABYTE:.0f} MB of the least recently used entries from {folder}")


def _files_in(folder: Path) -> list[Path]:
    files: list[Path] = []
    for each in (folder, folder / DOWNLOADS):
        with suppress(OSError):
            files += each.iterdir()
    return files


def _entry_of(seal: Path) -> _Entry:
    path = seal.with_suffix("")
    return _Entry(seal.stat().st_mtime, path.stat().st_size if path.exists() else 0, path)


def _remove(path: Path) -> bool:
    """Delete a cache file and its checksum file unless it is being made or used, and say whether it is gone."""
    if not (remove_unless_held(lock_file(path)) and remove_unless_held(path)):
        return False
    with suppress(OSError):
        seals.seal_file(path).unlink()
    return True
