"""Gives each run a state file of its own, and lets it take over those of runs that have ended."""

import contextlib
import itertools
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from filelock import FileLock, Timeout


class Claim:
    """Holds a lock that gives this run sole use of one file, until `release` or the end of the process."""

    def __init__(self, path: Path) -> None:
        """Lock the file at `path`, without waiting. Raise `filelock.Timeout` if another run has locked it."""
        self.path = path
        self._lock_path = Path(f"{path}.lock")
        self._lock = FileLock(self._lock_path, thread_local=False)
        self._lock.acquire(blocking=False)
        self._lock_status = self._lock_path.stat()

    @property
    def is_intact(self) -> bool:
        """Say whether the lock file is still in place. Once its folder is removed, the lock keeps no other run out."""
        try:
            return os.path.samestat(self._lock_status, self._lock_path.stat())
        except OSError:
            return False

    def release(self) -> None:
        """Let another run have the file."""
        with contextlib.suppress(OSError):
            self._lock.release()


def claim_free(first: Path, leave_out: Collection[Path] = ()) -> Claim:
    """Lock the file `first`, or if another run has it, the first free one of `name.2.ext`, `name.3.ext` and so on.

    Paths in `leave_out` are skipped.
    """
    first.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    numbered = (first.with_suffix(f".{number}{first.suffix}") for number in itertools.count(2))
    for path in itertools.chain([first], numbered):
        if path not in leave_out:
            with contextlib.suppress(Timeout):
                return Claim(path)
    raise AssertionError("the numbers never end")


def claim_abandoned(first: Path, leave_out: Collection[Path]) -> Iterator[Claim]:
    """Yield a lock on each file that an ended run has left: `first`, and its numbered forms such as `name.2.ext`.

    Files that another run has locked, and those in `leave_out`, are skipped. Each lock is released before the next.
    """
    for path in sorted({*first.parent.glob(first.name), *first.parent.glob(f"{first.stem}.[0-9]*{first.suffix}")}):
        if path in leave_out:
            continue
        try:
            claim = Claim(path)
        except Timeout:
            continue
        try:
            if path.exists():  # another run may have taken it over meanwhile
                yield claim
        finally:
            claim.release()
