"""Keeps files that are slow to make, called entries, each under a digest of everything that it was made from.

If the cache is full or cannot be written, the work goes on: new entries then go to a temporary folder of this process,
called a spare folder.
"""

import functools
import hashlib
import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from lookonce_engines.cache import holds, pruning, seals, source_code, spare
from lookonce_engines.cache.locking import build_once, file_lock
from lookonce_engines.core.concurrency import isolation
from lookonce_engines.core.errors import LookonceError
from lookonce_engines.core.files import sha256

log = logging.getLogger(__name__)

_COARSEST_FILE_TIME_SECONDS = 2  # FAT's
_SAMPLED_BYTES = 4096

_notes: list[set[Path]] = []  # one for each `noting_entries` that is open


class _NotStored(LookonceError):
    """Reports that a cache file was made but could not be written.

    Its arguments are the file's content and the `OSError`. They travel back from the child process that made the
    content, so that it can be stored in a temporary folder.
    """


def cache_folder() -> Path:
    """Return the cache's folder: the one that `LOOKONCE_CACHE` names, or else the platform's usual one."""
    return Path(os.environ.get("LOOKONCE_CACHE") or platformdirs.user_cache_dir("lookonce")).expanduser()


def downloads_folder() -> Path:
    """Return the cache's folder of downloads. They are never pruned, since their source may have gone."""
    return cache_folder() / pruning.DOWNLOADS


def digest(*ingredients: object) -> str:
    """Return a hash of the `ingredients` and of this package's code, as the name of a cache file made from them.

    A change to either gives a new name, so that a stale file is never used.
    """
    return hashlib.sha256(repr((_code_digest(), ingredients)).encode()).hexdigest()[:32]


def checksum(path: Path) -> str:
    """Return the SHA-256 of a large file, such as a model's weights. It is worked out once while the file is unchanged.

    A file counts as unchanged if it has the same place on the disk, size, times and last bytes. The bytes are for
    images of file systems that give all files one fixed time.
    """
    status = path.stat()
    if time.time() - max(status.st_mtime, status.st_ctime) < _COARSEST_FILE_TIME_SECONDS:
        return sha256(path)  # another write now might leave the times as they are
    with path.open("rb") as file:
        file.seek(max(0, status.st_size - _SAMPLED_BYTES))
        last_bytes = file.read()
    identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns, last_bytes)
    return remembered(f"{digest(*identity)}.sha256", lambda: sha256(path))


def cached(name: str, recipe: Callable[[], Callable[[], bytes]], notice: str = "") -> Path:
    """Return the path of the cache file `name`, which is built first if it is missing or damaged.

    Only for a build is `recipe` called and `notice` logged. `recipe` runs in this process and gathers the inputs, which
    may be cache files too. It returns a function that makes the file's content. That function must be picklable, since
    it runs in a child process.
    """

    def build(path: Path) -> None:
        make = recipe()
        if notice:
            log.info(notice)
        isolation.isolated(_make_and_store, path, make)

    path = _find(name) or _add(name, build)
    for used in _notes:
        used.add(path)
    return path


def keep(name: str, content: bytes) -> Path:
    """Store `content` as the cache file `name` unless that is there already, and return the file's path."""
    return _find(name) or _add(name, lambda path: _make_and_store(path, lambda: content))


def offer(name: str, content: bytes) -> None:
    """Store `content` as the cache file `name`, and ignore a failure to write: it can be made again when needed."""
    with suppress(OSError):
        seals.store(cache_folder() / name, content)


def remembered(name: str, work_out: Callable[[], str]) -> str:
    """Return the text of the cache file `name`. If that is missing, work the text out here and try to store it."""
    with suppress(OSError):
        if path := _find(name):
            return path.read_bytes().decode()
    text = work_out()
    offer(name, text.encode())
    return text


def changing_entry(name: str) -> Path:
    """Return the path of a cache file that the caller writes, rewrites and validates itself.

    The file has no checksum, but is pruned like the others when the cache is too large.
    """
    path = cache_folder() / name
    with suppress(OSError):
        seals.reserve(path)
    return path


def keep_set(name: str, entries: Mapping[str, bytes]) -> None:
    """Store several cache files that are of use only together, and list them under `name` for `kept_set`.

    `entries` maps each file's name to its content.
    """
    for entry_name, content in entries.items():
        keep(entry_name, content)
    keep(f"{name}.set", "\n".join(entries).encode())


def kept_set(name: str) -> dict[str, bytes]:
    """Return each file's content, by name, that `keep_set` stored under `name`, or {} if any file is missing."""
    listing = _find(f"{name}.set")
    if listing is None:
        return {}
    entries = {}
    for entry_name in listing.read_text().split():
        path = _find(entry_name)
        if path is None:
            return {}
        entries[entry_name] = path.read_bytes()
    return entries


def downloaded(names: Sequence[str], fetch: Callable[[Path], None]) -> Path:
    """Return a folder that holds all the files in `names`, downloading them first if need be.

    `fetch` is called with a folder, and downloads the files that it lacks. An `OSError` from `fetch` is taken to mean
    that the folder cannot be written, and a temporary folder is tried.
    """

    def find() -> Path | None:
        for folder in (downloads_folder(), *spare.folders()):
            if all(os.path.exists(folder / name) for name in names):  # noqa: PTH110, which raises if it may not look
                return folder
        return None

    def fetch_into(folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        fetch(folder)
        return folder

    def fetch_anywhere() -> Path:
        try:
            return fetch_into(downloads_folder())
        except OSError as error:
            return spare.write(fetch_into, cache_folder(), error)

    return find() or build_once(file_lock(downloads_folder() / names[0]), find, fetch_anywhere)


@contextmanager
def noting_entries() -> Iterator[set[Path]]:
    """Yield a set that collects the path of each cache file that `cached` returns while the block runs."""
    used: set[Path] = set()
    _notes.append(used)
    try:
        yield used
    finally:
        _notes.pop()


def _find(name: str) -> Path | None:
    """Return the path of the cache file `name`, or None if it is missing or damaged.

    The file is also marked as in use, so that no process prunes it.
    """
    for folder in (cache_folder(), *spare.folders()):
        path = folder / name
        if seals.is_intact(path) and holds.hold_entry(path):
            seals.mark_used(path)
            return path
    return None


def _add(name: str, write: Callable[[Path], None]) -> Path:
    """Have `write` make the cache file `name` unless another process does so first, and return the file's path.

    If the cache cannot be written, the file goes to a temporary folder. Afterwards the cache is pruned to its size.
    """

    def store() -> Path:
        path = cache_folder() / name
        try:
            write(path)
        except _NotStored as refusal:
            content, error = refusal.args
            path = spare.write(lambda folder: seals.store(folder / name, content), cache_folder(), error)
        holds.hold_entry(path)
        return path

    path = build_once(file_lock(cache_folder() / name), lambda: _find(name), store)
    for folder in (cache_folder(), *spare.folders()):
        pruning.prune(folder)
    return path


def _make_and_store(path: Path, make: Callable[[], bytes]) -> None:
    content = make()
    try:
        seals.store(path, content)
    except OSError as error:
        raise _NotStored(content, error) from None


@functools.cache
def _code_digest() -> str:
    """Return a hash of this package's code, which is part of every cache file's name.

    Comments and docstrings do not count. Parsing the source to leave them out takes too long for every start, so the
    hash is itself cached, under a hash of the raw text.
    """
    sources = source_code.read_sources()
    name = f"{hashlib.sha256(b''.join(sources)).hexdigest()[:32]}.code"
    return remembered(name, lambda: source_code.digest_of_meaning(sources))
