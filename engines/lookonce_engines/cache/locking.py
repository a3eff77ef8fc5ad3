"""Makes sure that something which is slow to build is built once, however many threads or processes want it."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from lookonce_engines.core.concurrency import isolation

T = TypeVar("T")


def build_once(lock: AbstractContextManager[object], find: Callable[[], T | None], build: Callable[[], T]) -> T:
    """Take the lock, and return what `find` finds, or else what `build` makes.

    `find` comes first because another thread or process may have done the build while this one waited for the lock.
    """
    with lock:
        found = find()
        return build() if found is None else found


def lock_file(path: Path) -> Path:
    """Return the path of the file that is locked while `path` is being made."""
    return path.with_name(f"{path.name}.lock")


@contextmanager
def file_lock(path: Path) -> Iterator[None]:
    """Let only one process at a time into the block that makes the file at `path`.

    Where the file system gives no lock, the block runs anyway. Each process then makes the file, which is only slower.
    """
    from filelock import FileLock, Timeout  # slow to import, and a warm start does without it

    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            path.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(lock_file(path))
            while not lock.is_locked:
                isolation.raise_if_cancelled()
                with suppress(Timeout):
                    stack.enter_context(lock.acquire(timeout=isolation.POLL_SECONDS))
        yield
