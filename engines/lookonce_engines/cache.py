"""Files that are slow to make, kept under a digest of everything that they were made from."""

import functools
import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from lookonce_engines import isolation
from lookonce_engines.errors import InputError
from lookonce_engines.files import sha256, write_atomically

log = logging.getLogger(__name__)

_notes: list[set[Path]] = []


def cache_folder() -> Path:
    return Path(os.environ.get("LOOKONCE_CACHE") or platformdirs.user_cache_dir("lookonce")).expanduser()


def digest(*ingredients: object) -> str:
    return hashlib.sha256(repr((_builder_digest(), ingredients)).encode()).hexdigest()[:32]


def cached(name: str, recipe: Callable[[], Callable[[], bytes]], notice: str = "") -> Path:
    """The entry `name`. If it is missing or damaged, `recipe` returns the picklable function that makes it."""
    path = cache_folder() / name
    for used in _notes:
        used.add(path)
    if _is_intact(path):
        return path
    with locked(path):
        if not _is_intact(path):  # another process may have made it while this one waited
            make = recipe()
            if notice:
                log.info(notice)
            isolation.isolated(_store, path, make)
    return path


def keep(name: str, content: bytes) -> Path:
    """An entry that was made elsewhere."""
    with locked(path := cache_folder() / name):
        if not _is_intact(path):
            _store(path, lambda: content)
    return path


def keep_set(name: str, entries: Mapping[str, bytes]) -> None:
    keep(f"{name}.set", "\n".join(keep(*entry).name for entry in entries.items()).encode())


def kept_set(name: str) -> dict[str, bytes]:
    """Empty unless all of it is there."""
    listing = cache_folder() / f"{name}.set"
    paths = [cache_folder() / line for line in listing.read_text().split()] if _is_intact(listing) else []
    return {path.name: path.read_bytes() for path in paths} if all(map(_is_intact, paths)) else {}


@contextmanager
def noting_entries() -> Iterator[set[Path]]:
    """Those that are asked for meanwhile."""
    _notes.append(used := set[Path]())
    try:
        yield used
    finally:
        _notes.pop()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout  # slow to import, and a warm start does without it

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{path}.lock")
        held = None
        while held is None:
            isolation.raise_if_cancelled()
            with suppress(Timeout):
                held = lock.acquire(timeout=isolation.POLL_SECONDS)
    except OSError as error:
        raise InputError(f"Cannot write to {path.parent}: {error.strerror}. Set LOOKONCE_CACHE to a folder.") from None
    with held:
        yield


def _store(path: Path, make: Callable[[], bytes]) -> None:
    content = make()
    write_atomically(path, content, sync=True)
    write_atomically(_seal_file(path), f"{hashlib.sha256(content).hexdigest()} {_stamp(path)}".encode())


def _is_intact(path: Path) -> bool:
    """An entry that has not been touched since it was written is spared the time to hash it."""
    try:
        checksum, _, stamp = _seal_file(path).read_text("ascii", "replace").partition(" ")
        return stamp == _stamp(path) or checksum == sha256(path)
    except OSError:
        return False


def _stamp(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _seal_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.seal")


@functools.cache
def _builder_digest() -> str:
    """This package's own source is an ingredient, so no entry outlives the code that made it."""
    return hashlib.sha256(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.rglob("*.py")))).hexdigest()
