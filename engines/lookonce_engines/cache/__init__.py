"""Keeps files that are slow to make, each under a digest of everything that they were made from.

A cache that is full or cannot be written stops nothing: new entries then go to a spare folder of this process.
"""

import functools
import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from lookonce_engines.cache import holds, pruning, seals, source_code, spare
from lookonce_engines.cache.locking import build_once, file_lock
from lookonce_engines.core.concurrency import isolation
from lookonce_engines.core.errors import LookonceError

log = logging.getLogger(__name__)

_notes: list[set[Path]] = []  # one for each `noting_entries` that is open


class _NotStored(LookonceError):
    """Carries an entry back from the process that made it, with the `OSError` that kept it out of the cache."""


def cache_folder() -> Path:
    """Return the folder that `LOOKONCE_CACHE` names, or else the platform's usual one."""
    return Path(os.environ.get("LOOKONCE_CACHE") or platformdirs.user_cache_dir("lookonce")).expanduser()


def downloads_folder() -> Path:
    """Return the folder of downloads. It is never pruned, since a download may not be there to get again."""
    return cache_folder() / pruning.DOWNLOADS


def digest(*ingredients: object) -> str:
    """Return an entry's name for these ingredients and this package's code, so that no entry outlives either."""
    return hashlib.sha256(repr((_code_digest(), ingredients)).encode()).hexdigest()[:32]


def cached(name: str, recipe: Callable[[], Callable[[], bytes]], notice: str = "") -> Path:
    """Return the path of the entry `name`, which is built first if it is missing or damaged.

    Only then is `recipe` called and `notice` logged. The recipe gathers the ingredients, which may be entries too, and
    returns a function that makes the content. That function must be picklable, since it runs in a process of its own.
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
    """Store an entry that was made elsewhere, and return its path."""
    return _find(name) or _add(name, lambda path: _make_and_store(path, lambda: content))


def offer(name: str, content: bytes) -> None:
    """Store an entry if the cache takes it. Otherwise it is made again when it is needed."""
    with suppress(OSError):
        seals.store(cache_folder() / name, content)


def changing_entry(name: str) -> Path:
    """Return the path of an entry that its user writes and checks itself. It is pruned like the others."""
    path = cache_folder() / name
    with suppress(OSError):
        seals.reserve(path)
    return path


def keep_set(name: str, entries: Mapping[str, bytes]) -> None:
    """Store entries that are of use only together."""
    for entry_name, content in entries.items():
        keep(entry_name, content)
    keep(f"{name}.set", "\n".join(entries).encode())


def kept_set(name: str) -> dict[str, bytes]:
    """Return what `keep_set` stored, or nothing unless all of it is there."""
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
    """Return a folder with all these files. `fetch` adds those that a folder lacks; its `OSError` means no room."""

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
    """Yield a set that collects the path of each entry that `cached` returns meanwhile."""
    used: set[Path] = set()
    _notes.append(used)
    try:
        yield used
    finally:
        _notes.pop()


def _find(name: str) -> Path | None:
    """Return the entry if it is intact, and keep it from being pruned."""
    for folder in (cache_folder(), *spare.folders()):
        path = folder / name
        if seals.is_intact(path) and holds.hold_entry(path):
            seals.mark_used(path)
            return path
    return None


def _add(name: str, write: Callable[[Path], None]) -> Path:
    """Have `write` store the entry unless another process does so first, and then prune the cache."""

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
    """Return a digest of the code that makes entries.

    Parsing the source takes too long for every start, so the outcome is kept under a digest of its text.
    """
    sources = source_code.read_sources()
    name = f"{hashlib.sha256(b''.join(sources)).hexdigest()[:32]}.code"
    with suppress(OSError):
        if path := _find(name):
            return path.read_text()
    meaning = source_code.digest_of_meaning(sources)
    offer(name, meaning.encode())
    return meaning
